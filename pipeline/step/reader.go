package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/suggest"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// item is a record with the fields that the encoder needs picked out.
type item struct {
	record *kgo.Record
	seen   merge.Moment
	// stamp is the time that the record says it has, if timed; time is the one used.
	stamp, time int64
	timed       bool
	// rejection, if set, is why the record is not to be encoded.
	rejection *Rejection

	plan *plan
	body []byte
	// An event has event and outputKey, and a label record an arrival for
	// each target that reads its topic.
	event     encoder.Event
	outputKey []byte
	arrivals  []encoder.Arrival
	scratch   []byte
}

func (m *Machine) newItem(record *kgo.Record) *item {
	if len(m.free) == 0 {
		return &item{record: record}
	}
	it := m.free[len(m.free)-1]
	m.free = m.free[:len(m.free)-1]
	it.record = record
	return it
}

// recycle keeps the item's slices for the next record, and lets go of this one's bytes.
func (m *Machine) recycle(it *item) {
	const mostKept = 1 << 17
	if len(m.free) < mostKept {
		clear(it.event.Fields)
		clear(it.arrivals)
		it.record, it.rejection, it.body, it.outputKey, it.event.ID, it.timed = nil, nil, nil, nil, nil, false
		m.free = append(m.free, it)
	}
}

// plan is how to read, and for events how to write, one writer schema.
type plan struct {
	*avro.Plan
	enriched *avro.Schema
	// unusable says why records of this schema cannot be read under the config.
	unusable error
}

// reader parses the records of one topic.
type reader struct {
	schemas Schemas
	fields  []string
	values  []codec.Value
	plans   map[*avro.Schema]*plan

	onMissing string
	// events is nil for a label topic. Its fields come first.
	events      *codec.Binder
	eventFields int
	timed       bool
	// keyAt is the output key's place in fields, or -1.
	keyAt  int
	output avro.Output
	// room is the most that an event's key, body and headers may take, or 0.
	room   int
	labels []labelReader
}

type labelReader struct {
	target int
	timed  bool
	binder *codec.LabelBinder
	// places says where each of the binder's fields is in the reader's.
	places []int
	values []codec.Value
}

// Overheads that a produced record has beyond its key, value and headers, at most.
const (
	batchOverhead  = 128
	headerOverhead = 10
	frameOverhead  = 5
)

func wireSize(key, value []byte, headers []kgo.RecordHeader) int {
	size := len(key) + len(value)
	for _, h := range headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

// newReader returns nil for a label topic that no target uses.
func (m *Machine) newReader(source journal.Source) (*reader, error) {
	spec, times := m.rules.Spec, codec.TimeOptions(m.setup.Times)
	r := &reader{plans: map[*avro.Schema]*plan{}, onMissing: m.rules.OnMissingField, keyAt: -1}
	var err error
	if !source.Labels {
		if r.events, err = codec.NewBinder(spec, times); err != nil {
			return nil, err
		}
		r.fields, r.timed = slices.Clone(r.events.Fields()), spec.Time != ""
		r.eventFields = len(r.fields)
		if m.rules.OutputKey != "" {
			r.keyAt = r.need(m.rules.OutputKey)
		}
		r.output = avro.Output{Columns: spec.Columns(), Prefix: m.rules.FieldPrefix}
		if most := m.setup.Output.MaxBytes; most > 0 {
			r.room = max(1, most-batchOverhead-frameOverhead-avro.FeaturesSize(len(r.output.Columns)))
		}
	}
	for i, target := range spec.Targets {
		if !source.Labels || m.rules.LabelTopics[target.Name] != source.Topic {
			continue
		}
		l := labelReader{target: i, timed: target.Stream.Time != ""}
		if l.binder, err = codec.NewLabelBinder(target, times); err != nil {
			return nil, err
		}
		for _, field := range l.binder.Fields() {
			l.places = append(l.places, r.need(field))
		}
		l.values = make([]codec.Value, len(l.places))
		r.labels = append(r.labels, l)
	}
	if r.events == nil && r.labels == nil {
		return nil, nil
	}
	r.values = make([]codec.Value, len(r.fields))
	r.schemas, err = m.catalog(source.Topic)
	return r, err
}

func (r *reader) need(field string) int {
	if !slices.Contains(r.fields, field) {
		r.fields = append(r.fields, field)
	}
	return slices.Index(r.fields, field)
}

// planFor returns an error if the schema's records must stop the run.
func (r *reader) planFor(schema *avro.Schema) (*plan, error) {
	if p := r.plans[schema]; p != nil {
		return p, nil
	}
	p := new(plan)
	cure := "to send such records to the dead-letter topic, set kafka.on_missing_field: reject"
	if p.Plan, p.unusable = schema.Plan(r.fields); p.unusable == nil && len(p.Missing) > 0 && r.onMissing != "missing" {
		p.unusable = fmt.Errorf("%v has no field %s", schema, p.Missing[0])
		if near := suggest.Near(p.Missing[0], schema.FieldNames()); len(near) > 0 {
			p.unusable = fmt.Errorf("%w (it has %s)", p.unusable, strings.Join(near, ", "))
		}
		cure = "correct the config; or, if the field was renamed, give it its old name as an Avro alias; or set kafka.on_missing_field to reject or missing"
	}
	if p.unusable != nil && r.onMissing != "reject" {
		return nil, fmt.Errorf("%w; %s", p.unusable, cure)
	}
	if p.unusable == nil && r.events != nil {
		var err error
		if p.enriched, err = schema.Enriched(r.output); err != nil {
			return nil, err
		}
	}
	r.plans[schema] = p
	return p, nil
}

// parse fills the item from its record. A fault of the record becomes the
// item's rejection, and an error means that the run cannot go past it.
func (r *reader) parse(ctx context.Context, it *item, checkSize bool) error {
	record := it.record
	if record.Value == nil {
		it.reject(Tombstone, errors.New("the record has no value"))
		return nil
	}
	schema, body, err := r.schemas.Resolve(ctx, record.Value, record.Headers)
	if err == nil {
		it.plan, err = r.planFor(schema)
	}
	if err != nil {
		if !errors.As(err, new(*avro.RecordError)) {
			return fmt.Errorf("record %s/%d@%d: %w", record.Topic, record.Partition, record.Offset, err)
		}
		it.reject(Invalid, err)
		return nil
	}
	if it.body = body; it.plan.unusable != nil {
		it.reject(Invalid, it.plan.unusable)
		return nil
	}
	if it.scratch, err = it.plan.Scan(body, r.values, it.scratch[:0]); err == nil && r.events != nil {
		err = r.bindEvent(it)
	} else if err == nil {
		err = r.bindLabels(it)
	}
	if err != nil {
		it.reject(Invalid, err)
	} else if size := wireSize(it.outputKey, body, record.Headers); checkSize && r.room > 0 && size > r.room {
		it.reject(TooLarge, fmt.Errorf("with its features the record is about %d bytes over the output topic's max.message.bytes", size-r.room))
	}
	return nil
}

func (it *item) reject(reason Reason, err error) {
	it.rejection = &Rejection{Record: it.record, Reason: reason, Err: err}
}

var errNoTimestamp = errors.New("the record has no Kafka timestamp; name a time field in the config")

// timestampOf returns the record's Kafka timestamp, if it has a usable one.
func timestampOf(record *kgo.Record) (int64, error) {
	millis := record.Timestamp.UnixMilli()
	if millis < 0 {
		return 0, errNoTimestamp
	}
	return min(millis, encoder.MaxTime/1000) * 1000, nil
}

// bindEvent gives the item its time even if it is otherwise invalid: under an
// override, it must still take the place in the merge that it had live.
func (r *reader) bindEvent(it *item) error {
	var err, timeErr error
	values := r.values[:r.eventFields]
	it.scratch, err = r.events.Bind(values, &it.event, it.scratch)
	switch {
	case !r.timed:
		it.event.Time, timeErr = timestampOf(it.record)
	case err != nil:
		it.event.Time, timeErr = r.events.Time(values)
	}
	it.stamp, it.timed, it.outputKey = it.event.Time, timeErr == nil, it.record.Key
	if r.keyAt >= 0 {
		start := len(it.scratch)
		it.scratch = r.values[r.keyAt].AppendText(it.scratch)
		it.outputKey = it.scratch[start:]
	}
	return cmp.Or(timeErr, err)
}

// bindLabels gives the item the time of its first target's label.
func (r *reader) bindLabels(it *item) (err error) {
	it.arrivals = slices.Grow(it.arrivals[:0], len(r.labels))[:len(r.labels)]
	for i, l := range r.labels {
		for at, place := range l.places {
			l.values[at] = r.values[place]
		}
		a := &it.arrivals[i]
		if l.timed {
			a.Time, err = l.binder.Time(l.values)
		} else {
			a.Time, err = timestampOf(it.record)
		}
		if err != nil {
			return err
		}
		it.stamp, it.timed = it.arrivals[0].Time, true
		if it.scratch, err = l.binder.Bind(l.values, a, it.scratch); err != nil {
			return err
		}
	}
	return nil
}
