package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// reader parses the records of one topic.
type reader struct {
	topic    string
	resolver codec.RetryingResolver
	// fields names all that is read from a record, and values has the last record's.
	fields []string
	values []codec.Value
	// parts is nil if all of them are in the record's value.
	parts          *parts
	skipTombstones bool
	// lastPlan saves a look in plans, while records have the same schema.
	plans     map[codec.Schema]*plan
	lastPlan  *plan
	onMissing string
	// anyCase finds a field in any letter case.
	anyCase  bool
	failures failures
	// live reads by the journalled rules. It is set only if [Machine.readsOtherwise].
	live *reader
	// copies has readers for tasks, and is nil if the resolver does not suit those.
	// A copy reads only the schemas of the settled plans, which are the original's.
	copies  *sync.Pool
	isCopy  bool
	settled []*plan

	// events is nil for a topic of only labels. Its eventFields come first in fields.
	events      *codec.Binder
	stated      codec.StatedTimes
	eventFields int
	// timed means that an event's time is a field, and not its Kafka timestamp.
	timed bool
	// key is nil unless the output has a key of its own.
	key            *codec.KeyReader
	features       codec.Features
	maxOutputBytes int
	repeats        *codec.Repeats
	snapshotRows   advice.SnapshotRows

	// labels has one for each target that reads the topic.
	labels []labelReader
}

type labelReader struct {
	target  int
	timed   bool
	binder  *codec.LabelBinder
	stated  codec.StatedTimes
	repeats *codec.Repeats
	// places says where each of the binder's fields is in the reader's.
	places []int
	values []codec.Value
}

// newReader returns one with no resolver yet, or nil for a label topic that no target uses.
func newReader(rules journal.Rules, setup *journal.Setup, source journal.Source) (*reader, error) {
	r := &reader{topic: source.Topic, plans: map[codec.Schema]*plan{}, onMissing: rules.OnMissingField}
	// Under the other policies a record that lacked a field was never accepted, so
	// no journalled step changes.
	r.anyCase = setup.AnyCase || rules.OnMissingField != "missing"
	r.skipTombstones = rules.Spec.SkipTombstones
	if !source.Labels {
		if err := r.prepareEvents(rules, setup); err != nil {
			return nil, err
		}
	}
	err := r.prepareLabels(rules, setup, source.Topic)
	if err != nil || (r.events == nil && r.labels == nil) {
		return nil, err
	}
	r.values = make([]codec.Value, len(r.fields))
	r.parts, err = newParts(r.fields, rules.From[source.Topic])
	return r, err
}

// inValue lists the fields that a record's value must have.
func (r *reader) inValue() []string {
	if r.parts != nil {
		return r.parts.inValue
	}
	return r.fields
}

func (r *reader) prepareEvents(rules journal.Rules, setup *journal.Setup) (err error) {
	if r.events, err = codec.NewBinder(rules.Spec, codec.TimeOptions(setup.Times)); err != nil {
		return err
	}
	r.fields = slices.Clone(r.events.Fields())
	r.eventFields = len(r.fields)
	r.stated = r.events.StatedTimes()
	r.timed = rules.Spec.Time != ""
	if rules.OutputKey != "" {
		r.key, err = codec.NewKeyReader(rules.Spec, rules.OutputKey, codec.TimeOptions(setup.Times), r.need)
		if err != nil {
			return err
		}
	}
	r.features = codec.Features{Columns: rules.Spec.Columns(), Nullable: rules.Spec.Nullable(), Prefix: rules.FieldPrefix}
	r.repeats = r.events.NewRepeats()
	r.snapshotRows = advice.SnapshotRowsIn(r.events.Fields())
	r.maxOutputBytes = setup.Output.MaxBytes
	return nil
}

func (r *reader) prepareLabels(rules journal.Rules, setup *journal.Setup, topic string) error {
	for i, target := range rules.Spec.Targets {
		if target.Stream == nil || rules.LabelTopics[target.Name] != topic {
			continue
		}
		binder, err := codec.NewLabelBinder(target, codec.TimeOptions(setup.Times))
		if err != nil {
			return err
		}
		l := labelReader{target: i, timed: target.Stream.Time != "", binder: binder, stated: binder.StatedTimes(), repeats: binder.NewRepeats()}
		for _, field := range binder.Fields() {
			l.places = append(l.places, r.need(field))
		}
		l.values = make([]codec.Value, len(l.places))
		r.labels = append(r.labels, l)
	}
	return nil
}

// need returns a field's place in r.fields, adding it if it is new.
func (r *reader) need(field string) int {
	if !slices.Contains(r.fields, field) {
		r.fields = append(r.fields, field)
	}
	return slices.Index(r.fields, field)
}

var errTombstone = errors.New("the record has no value; to pass over such records, set event.tombstones: skip")

// parse fills the item from its record. A fault of the record becomes the
// item's rejection, and an error means that the run cannot go past it.
func (r *reader) parse(ctx context.Context, it *item) error {
	return r.parseWith(ctx, it, codec.RetryingResolver.Resolve)
}

// parseAccepted is parse for a record that a journalled step has accepted, whose
// schema therefore exists whatever the registry says.
func (r *reader) parseAccepted(ctx context.Context, it *item) error {
	return r.parseWith(ctx, it, codec.RetryingResolver.ResolveAccepted)
}

type resolveMethod func(codec.RetryingResolver, context.Context, []byte, []codec.Header) (codec.Schema, []byte, error)

func (r *reader) parseWith(ctx context.Context, it *item, resolve resolveMethod) error {
	record := it.record
	it.size = merge.Size(record)
	if record.Value == nil && r.skipTombstones {
		it.rejection = filtered
		return nil
	}
	if record.Value == nil {
		it.reject(Tombstone, errTombstone)
		return nil
	}
	schema, body, err := resolve(r.resolver, ctx, record.Value, record.Headers)
	if err == nil {
		it.plan, err = r.planFor(schema)
	}
	it.scratch = it.scratch[:0]
	if err == nil && r.parts != nil {
		err = r.readParts(ctx, it, resolve)
	}
	if err != nil && !errors.Is(err, codec.ErrBadRecord) {
		return fmt.Errorf("record %s: %w", kafkarecord.Place(record), err)
	}
	if err == nil {
		it.body = body
		err = r.bind(it)
	}
	if errors.Is(err, codec.ErrFiltered) {
		it.rejection = filtered
	} else if err != nil {
		it.reject(Invalid, err)
	}
	return nil
}

// bind picks the fields out of the item's body. An error is the record's fault.
func (r *reader) bind(it *item) (err error) {
	if it.plan.unusable != nil {
		return it.plan.unusable
	}
	if err := r.scan(it); err != nil {
		return err
	}
	if r.events != nil {
		err = r.bindEvent(it)
	}
	if r.labels != nil && err == nil {
		err = r.bindLabels(it)
	}
	if err == nil && !it.isEvent && !it.isLabel {
		return codec.ErrFiltered
	}
	it.aside = r.events != nil && it.isLabel && !it.isEvent
	return err
}

// scan fills in r.values all that is in the record's value.
func (r *reader) scan(it *item) (err error) {
	if r.parts == nil {
		it.scratch, err = it.plan.fields.Scan(it.body, r.values, it.scratch)
		return err
	}
	it.scratch, err = it.plan.fields.Scan(it.body, r.parts.values, it.scratch)
	for i, place := range r.parts.valuePlaces {
		r.values[place] = r.parts.values[i]
	}
	return err
}

// bindEvent gives the item its time even if it is otherwise invalid: under an
// override, it must still take the place in the merge that it had live.
func (r *reader) bindEvent(it *item) error {
	var err, timeErr, keyErr error
	values := r.values[:r.eventFields]
	it.statesTime = r.stated.In(values, it.ignoresStated)
	it.scratch, err = r.events.Bind(values, &it.event, it.scratch)
	switch {
	case errors.Is(err, codec.ErrFiltered):
		return nil
	case !r.timed:
		it.event.Time, timeErr = timestampOf(it.record)
	case err != nil:
		it.event.Time, timeErr = r.events.Time(values)
	}
	if err == nil {
		it.repeat = r.repeats.InEvent(values, &it.event)
	}
	it.isEvent = true
	it.isSnapshotRow = r.snapshotRows.Has(values)
	it.stamp = it.event.Time
	it.timed = timeErr == nil
	it.outputKey = it.record.Key
	if r.key != nil {
		start := len(it.scratch)
		it.scratch, keyErr = r.key.Append(it.scratch, r.values)
		it.outputKey = it.scratch[start:]
	}
	return cmp.Or(timeErr, err, keyErr)
}

// bindLabels gives an item that is no event the time of its first label that is not left out.
func (r *reader) bindLabels(it *item) error {
	it.arrivals = slices.Grow(it.arrivals[:0], len(r.labels))[:len(r.labels)]
	it.unwanted = 0
	for i := range r.labels {
		l := &r.labels[i]
		for at, place := range l.places {
			l.values[at] = r.values[place]
		}
		it.statesTime = l.stated.In(l.values, it.ignoresStated) || it.statesTime
		a := &it.arrivals[i]
		var err, timeErr error
		it.scratch, err = l.binder.Bind(l.values, a, it.scratch)
		switch {
		case errors.Is(err, codec.ErrFiltered):
			it.unwanted |= 1 << i
			continue
		case !l.timed:
			a.Time, timeErr = timestampOf(it.record)
		case err != nil:
			a.Time, timeErr = l.binder.Time(l.values)
		}
		if err == nil && it.repeat.Zone == nil {
			it.repeat = l.repeats.InLabel(l.values, a)
		}
		if !it.isLabel {
			it.isLabel = true
			it.labelStamp = a.Time
		}
		if timeErr == nil && !it.timed {
			it.stamp = a.Time
			it.timed = true
		}
		if err := cmp.Or(timeErr, err); err != nil {
			return err
		}
	}
	return nil
}
