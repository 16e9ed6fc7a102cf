package session

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/step"
)

const (
	simEvents   = "events"
	simOutput   = "encoded"
	simRejected = "sim-rejected"
	simJournal  = "sim-journal"
	simMaxBytes = 4096
	simMaxAhead = time.Minute
	simShardKey = "a"
)

// simRecord is a record that a producer has written, or will.
type simRecord struct {
	reference.Record
	// bad is the reason for which it must be rejected as it is read, if any.
	bad string
	// newSchema means that it is invalid if read before its schema is registered.
	newSchema bool
	written   *kgo.Record
}

// simSchemas is the schemas of events and of labels. All is bare Avro.
type simSchemas struct{ events, labels *avro.Schema }

func newSimSchemas() (s simSchemas, err error) {
	parse := func(fields ...string) (*avro.Schema, error) {
		for i, field := range fields {
			name, kind, _ := strings.Cut(field, ":")
			fields[i] = fmt.Sprintf(`{"name": %q, "type": %s}`, name, kind)
		}
		return avro.Parse(`{"type": "record", "name": "r", "fields": [` + strings.Join(fields, ",") + `]}`)
	}
	fields := []string{`time:"long"`, `id:"string"`}
	for _, name := range reference.Fields {
		fields = append(fields, name+`:"string"`)
	}
	for i := range reference.MostTargets {
		name := fmt.Sprint("t", i)
		fields = append(fields, name+`:["null", "double"]`, name+`_weight:"double"`, name+`_known:["null", "long"]`)
	}
	if s.events, err = parse(fields...); err == nil {
		s.labels, err = parse(`time:"long"`, `id:"string"`, `value:["null", "double"]`)
	}
	return s, err
}

type simResolver struct {
	world  *simWorld
	schema *avro.Schema
}

func (r simResolver) Resolve(_ context.Context, value []byte, headers []kgo.RecordHeader) (*avro.Schema, []byte, error) {
	if n, _ := strconv.Atoi(string(headers[0].Value)); r.world.records[n].newSchema && !r.world.registered {
		return nil, nil, &avro.RecordError{Unknown: true, Problem: "no such schema"}
	}
	return r.schema, value, nil
}

//nolint:staticcheck // replay and verify go through the released names, which so stay tested
func (w *simWorld) catalog(topic string) (step.Schemas, error) {
	if topic == simEvents {
		return simResolver{w, w.schemas.events}, nil
	}
	return simResolver{w, w.schemas.labels}, nil
}

//nolint:staticcheck // as for catalog
func (w *simWorld) formats(topic string) (codec.Resolver, error) {
	return step.Catalog(w.catalog).Formats()(topic)
}

//nolint:staticcheck // as for catalog
func (w *simWorld) past(c *simConfig, shard int, seeds []string) *history.Shard {
	return &history.Shard{
		Config: c.Config, Index: shard, Log: w.kafka, Catalog: w.catalog, Checkpoint: w.newStore(shard).Load,
		SeedPaths: seeds, Logger: slog.New(slog.DiscardHandler),
	}
}

// keepIDsInOneShard gives events that share an id the same key, as a producer's retries have.
func (w *simWorld) keepIDsInOneShard() {
	keyOf := map[string]string{}
	for _, r := range w.records {
		if r.Event == nil || r.Event.ID == "" {
			continue
		}
		if key, repeated := keyOf[r.Event.ID]; repeated {
			r.Event.Fields[simShardKey] = key
		}
		keyOf[r.Event.ID] = r.Event.Fields[simShardKey]
	}
}

// simAvro is a record's body in the making.
type simAvro []byte

func (b simAvro) long(v int64) simAvro  { return binary.AppendVarint(b, v) }
func (b simAvro) text(s string) simAvro { return append(b.long(int64(len(s))), s...) }

func (b simAvro) double(v float64) simAvro {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
}

func (b simAvro) label(v float64) simAvro {
	if math.IsNaN(v) {
		return b.long(0)
	}
	return b.long(1).double(v)
}

func simBody(r reference.Record) simAvro {
	body := simAvro{}.long(r.Time())
	if r.Label != nil {
		return body.text(r.Label.ID).label(r.Label.Value)
	}
	body = body.text(r.Event.ID)
	for _, name := range reference.Fields {
		body = body.text(r.Event.Fields[name])
	}
	for i := range reference.MostTargets {
		label := r.Event.Labels[fmt.Sprint("t", i)]
		if body = body.label(label.Value).double(label.Weight); label.KnownAt == encoder.Never {
			body = body.long(0)
		} else {
			body = body.long(1).long(label.KnownAt)
		}
	}
	return body
}

// produce writes the next records: all of one time together, since the order of
// ties between partitions would otherwise depend on when they are read.
func (w *simWorld) produce() {
	if w.produced == len(w.records) {
		return
	}
	for at := w.records[w.produced].Time(); w.produced < len(w.records) && w.records[w.produced].Time() == at; w.produced++ {
		if stamp := time.UnixMicro(at); stamp.After(w.kafka.now) {
			w.kafka.now = stamp
		}
		w.write(w.produced)
	}
}

// write produces a record, with its number in its first header.
func (w *simWorld) write(n int) {
	r := &w.records[n]
	r.written = &kgo.Record{Topic: simEvents, Key: []byte("key"), Headers: []kgo.RecordHeader{{Key: "n", Value: strconv.AppendInt(nil, int64(n), 10)}}}
	if r.Label != nil {
		r.written.Topic = r.Label.Target
	}
	if !w.ordered && w.Chance(0.04) {
		w.count("a producer's clock a year ahead")
		const year = 365 * 24 * time.Hour
		if r.Event != nil {
			r.Event.Time += year.Microseconds()
		} else {
			r.Label.Time += year.Microseconds()
		}
		r.written.Timestamp = w.kafka.now.Add(reference.Pick(w.Generator, 0, year)).Truncate(time.Millisecond)
	}
	r.written.Partition, r.written.Value = w.Int32N(int32(len(w.kafka.topics[r.written.Topic]))), simBody(r.Record)
	if r.Event != nil && (w.shards > 1 || w.reshards) {
		r.written.Key = []byte(r.Event.Fields[simShardKey])
		r.written.Partition = int32(crc32.ChecksumIEEE([]byte(r.Event.Fields[simShardKey])) % uint32(len(w.kafka.topics[simEvents])))
	}
	switch fault := w.IntN(60); {
	case fault == 0:
		r.bad, r.written.Value = "tombstone", nil
	case fault == 1:
		r.bad, r.written.Value = "invalid", r.written.Value[:3]
	// Ordered input is compared with a fresh merge, which has no limit on size.
	case fault == 2 && r.Event != nil && !w.ordered:
		r.bad, r.written.Key = "too_large", bytes.Repeat([]byte("k"), simMaxBytes)
	// Shards could differ over a label that some read before its schema was known.
	case fault == 3 && !w.ordered && (r.Event != nil || w.shards == 1):
		r.newSchema = true
	case fault == 4:
		w.count("an aborted upstream transaction")
		aborted, copied := new(simTransaction), *r.written
		w.kafka.append(&copied, aborted)
		w.kafka.end(aborted, false)
	case fault == 5 && w.upstream == nil:
		w.upstream = new(simTransaction)
		w.kafka.append(r.written, w.upstream)
		return
	}
	w.kafka.append(r.written, nil)
}

func (w *simWorld) commitUpstream() {
	if w.upstream != nil {
		w.kafka.end(w.upstream, true)
		w.upstream = nil
	}
}

// simConfig is a config with the settings that it was written from.
type simConfig struct {
	*config.Config
	spec       encoder.Spec
	wait       time.Duration
	rejectLate bool
}

// simObject is a mapping of a config.
type simObject map[string]any

// with sets the key, unless the value is a zero one.
func (o simObject) with(key string, value any) simObject {
	if d, ok := value.(time.Duration); ok && d > 0 {
		value = fmt.Sprint(d.Milliseconds(), "ms")
	}
	if !slices.Contains([]any{"", time.Duration(0), (*float64)(nil), 0.0}, value) {
		o[key] = value
	}
	return o
}

func (w *simWorld) newConfig(spec encoder.Spec) *simConfig {
	c := &simConfig{spec: spec, wait: reference.Pick(w.Generator, 0, 0, 2*time.Second, 10*time.Second), rejectLate: w.Chance(0.3)}
	targets, features := simObject{}, []simObject{}
	for _, t := range spec.Targets {
		target := simObject{"field": t.Field, "type": t.Type}.with("start", t.Start).with("weight", t.Weight).with("delay", t.Delay).with("known_at", t.KnownAt)
		if targets[t.Name] = target; t.Classes != nil {
			target["classes"] = t.Classes
		}
		if s := t.Stream; s != nil {
			target["labels"] = simObject{"topic": t.Name, "time": s.Time, "schema_file": "labels.avsc", "early": "0s"}.
				with("horizon", s.Horizon).with("early", s.Early).with("default", s.Default).with("default_after", s.DefaultAfter)
		}
	}
	for _, f := range spec.Features {
		feature := simObject{"name": f.Name, "kind": f.Kind, "by": f.By}.with("of", f.Of).with("prior", f.Prior).with("prior", f.Parent).
			with("min_count", f.MinCount).with("window", f.Window).with("half_life", f.HalfLife).with("forget_after", f.ForgetAfter)
		if f.Auto {
			feature["smoothing"] = "auto"
		} else if f.Kind == encoder.Mean {
			feature["smoothing"] = f.Smoothing
		}
		features = append(features, feature)
	}
	order := simObject{"late": map[bool]string{false: "encode", true: "reject"}[c.rejectLate]}.with("wait", c.wait).with("max_ahead", simMaxAhead)
	limits := simObject{}
	order.with("max_stall", 1000*time.Hour)
	if !w.ordered {
		order.with("max_stall", 3*time.Second)
		limits.with("held", reference.Pick(w.Generator, fmt.Sprint(3*w.scale, "KiB"), "1GiB"))
	}
	all := simObject{
		"limits": limits, "redis": simObject{}.with("checkpoint_every", reference.Pick(w.Generator, time.Second, 5*time.Second)),
		"name": "sim", "targets": targets, "features": features, "order": order,
		"event": simObject{"time": spec.Time, "time_unit": "us", "id": spec.ID}.with("dedupe", spec.Dedupe),
		"kafka": simObject{"input": simEvents, "output": simOutput, "schema_file": "events.avsc"},
	}
	if w.shards > 1 || w.reshards {
		all["shards"], all["partitioned_by"] = w.shards, simShardKey
		all["kafka"].(simObject)["partitioner"] = "librdkafka"
	}
	if w.hasState {
		all["state"] = w.stateSection()
	}
	text, err := json.Marshal(all)
	var parseErr error
	c.Config, parseErr = config.Parse("sim.yaml", text)
	w.must(cmp.Or(err, parseErr))
	w.note("config %s", text)
	return c
}
