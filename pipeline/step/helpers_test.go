package step_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

var roomy = step.Limits{Records: 1000, Bytes: 1 << 20, Held: 1 << 20}

// bare resolves every record to one schema.
type bare struct{ schema *avro.Schema }

func (b bare) Resolve(_ context.Context, value []byte, _ []kgo.RecordHeader) (*avro.Schema, []byte, error) {
	return b.schema, value, nil
}

func catalog(string) (step.Schemas, error) {
	schema, err := avro.Parse(`{"type": "record", "name": "payment", "fields": [
		{"name": "time", "type": "long"}, {"name": "shop", "type": "string"}, {"name": "fraud", "type": "long"}]}`)
	return bare{schema}, err
}

// payment is stamped, and reached Kafka, at the second given.
func payment(second int64, shop string, fraud int64) *kgo.Record {
	value := binary.AppendVarint(binary.AppendVarint(nil, second), int64(len(shop)))
	return &kgo.Record{Topic: "in", Timestamp: time.Unix(second, 0), Value: binary.AppendVarint(append(value, shop...), fraud)}
}

// setupOf gives each payment its shop's number of earlier frauds.
func setupOf(partitions int) *journal.Setup {
	setup := &journal.Setup{
		Rules: journal.Rules{OnMissingField: "stop", FieldPrefix: "streamenc", Spec: encoder.Spec{
			Time:     "time",
			Targets:  []encoder.Target{{Name: "fraud", Field: "fraud"}},
			Features: []encoder.Feature{{Name: "frauds", Kind: encoder.Sum, By: []string{"shop"}}},
		}},
		Times: journal.Times{Unit: "s"}, MaxAhead: time.Second, Shards: 1, InputPartitions: partitions,
		Output: journal.Output{Topic: "out", Partitions: partitions, MaxBytes: 1000}, Origin: journal.Origin{Entry: 1},
	}
	for p := range int32(partitions) {
		setup.Sources = append(setup.Sources, journal.Source{Topic: "in", Partition: p})
	}
	return setup
}

// transcript is a sink that notes each event as SECOND=VALUE, and each rejection by its reason.
type transcript []string

func (s *transcript) Output(o *step.Output) error {
	line := fmt.Sprintf("%d=%g", o.AsOf/1e6, o.Values[0])
	if o.Late {
		line += " late"
	}
	*s = append(*s, line)
	return nil
}

func (s *transcript) Reject(r *step.Rejection) { *s = append(*s, r.Reason.String()) }

// rig is a machine with partitions that are all fetched, and all there is.
type rig struct {
	*step.Machine
	t          *testing.T
	inbox      *merge.Inbox
	partitions [][]*kgo.Record
	// now is the wall time, in seconds.
	now     int64
	entries []*journal.Entry
	said    transcript
	tally   step.Tally
}

func configured(t *testing.T, setup *journal.Setup) *step.Machine {
	t.Helper()
	m := step.New(catalog, nil)
	must(t, m.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setup, Read: make([]int64, len(setup.Sources))}))
	return m
}

func newRig(t *testing.T, setup *journal.Setup, partitions ...[]*kgo.Record) *rig {
	t.Helper()
	r := &rig{Machine: configured(t, setup), t: t, partitions: partitions, now: 1e9}
	for p, records := range partitions {
		for offset, record := range records {
			record.Partition, record.Offset = int32(p), int64(offset)
		}
	}
	r.fetch()
	return r
}

func (r *rig) fetch() {
	r.inbox = merge.NewInbox(r.Read(), math.MaxInt64)
	for p, records := range r.partitions {
		r.inbox.EndAt(p, int64(len(records)))
		r.inbox.Deliver(p, records[r.Read()[p]:], int64(len(records)), 0)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step reports whether there was anything to do.
func (r *rig) step(limits step.Limits) bool {
	r.t.Helper()
	entry, tally, err := r.Step(r.t.Context(), r.inbox, r.now*1e6, limits, &r.said)
	if must(r.t, err); entry != nil {
		r.entries = append(r.entries, entry)
	}
	r.tally.Add(tally)
	return entry != nil
}

func (r *rig) finish(limits step.Limits) transcript {
	r.t.Helper()
	for more := true; more; {
		more = r.step(limits)
	}
	return r.said
}

func (r *rig) want(lines ...string) {
	r.t.Helper()
	if got := r.finish(roomy); !slices.Equal(got, lines) {
		r.t.Errorf("got %q, want %q", got, lines)
	}
}

// redo takes the rig's steps again on another machine.
func (r *rig) redo(m *step.Machine) (said transcript, err error) {
	for _, e := range r.entries {
		inputs := make([]step.Input, len(r.partitions))
		for p, from := range m.Read() {
			inputs[p].Records = r.partitions[p][from:e.Read[p]]
		}
		if _, err := m.Redo(r.t.Context(), e, inputs, false, &said); err != nil {
			return said, err
		}
	}
	return said, nil
}
