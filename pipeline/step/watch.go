package step

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/internal/partitioner"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// A machine watches the records of new steps for mistakes. That changes no outcome,
// and nothing of it is saved. A step that is taken again has been told of already.

// watcher is a machine's part in that.
type watcher struct {
	watch *advice.Watch
	// styles is those of the last turn.
	styles advice.Styles
	// watches is set during a new step. Compared is unset once the state has changed unwatched.
	watches, compared bool
	// watched is the record being looked at, and firstAhead the step's first whose time was replaced.
	watched, firstAhead *kgo.Record
}

// installWatch starts afresh, for new rules or a new encoder.
func (m *Machine) installWatch() {
	m.watcher = watcher{watch: advice.NewWatch(m.rules.Spec, codec.TimeOptions(m.setup.Times), m.watchedPlace)}
	m.watch.ExpectPlacement(m.placement, m.setup.InputPartitions)
	for _, source := range m.setup.Sources {
		if !source.Labels {
			m.watch.ExpectFields(m.rules.From[source.Topic])
			break
		}
	}
}

// ExpectKeys has new steps report the events that are not where the named
// kafka.partitioner puts the text of a field.
func (m *Machine) ExpectKeys(field, partitionerName string) {
	m.placement = advice.Placement{Field: field, Partitioner: partitioner.Named(partitionerName)}
	m.installWatch()
}

// compareWithState shows the watch the encoder's categories and ids.
func (m *Machine) compareWithState() {
	if !m.compared {
		m.Guard.Lock()
		defer m.Guard.Unlock()
		m.compared = true
		m.watch.Compare(m.encoder.Vocabularies(), advice.InState)
		m.watch.OpenEvents(m.encoder.OpenIDs)
	}
}

// doubtsSpellings reports whether the items' events may spell a category in a second way.
func (m *Machine) doubtsSpellings(items []*item) bool {
	m.compareWithState()
	m.styles.Set(m.eventsOf(items))
	return !m.watch.Knows(m.styles)
}

// watching returns the watch, aimed at a record.
func (m *Machine) watching(record *kgo.Record) *advice.Watch {
	m.watched = record
	return m.watch
}

// watchEncoded looks at an item's event, if the encoder has taken it.
func (m *Machine) watchEncoded(it *item, look func(*advice.Watch, *encoder.Event)) {
	if m.watches && it.encoded {
		w := m.watching(it.record)
		look(w, &it.event)
		w.Placed(&it.event, it.record.Partition)
	}
}

func (m *Machine) watchedPlace() string {
	if m.watched == nil {
		return "a label whose record is not kept"
	}
	return kafkarecord.Place(m.watched)
}

// takeEvidence ends a new step's watching.
func (m *Machine) takeEvidence() {
	t := m.tally
	t.evidence = m.watch.Take()
	m.noteAbsences()
	if t.Outliers > 0 {
		t.evidence.Note(advice.Outliers(int64(t.Outliers), t.LastOutlier))
	}
	if m.firstAhead != nil {
		t.evidence.Note(advice.Ahead(int64(t.Ahead-t.Outliers), kafkarecord.Place(m.firstAhead)))
	}
	m.watched = nil
}

// screenTimes looks at the times of an event that is about to be encoded, and keeps an impossible
// one from leaking its label. A journalled step does that only if its entry says that it did.
func (m *Machine) screenTimes(it *item) {
	if m.watches {
		w := m.watching(it.record)
		w.Times(&it.event)
		w.RepeatedHour(it.repeat)
		if it.isSnapshotRow {
			w.SnapshotRow()
		}
	}
	if advice.ForgetImpossible(&m.rules.Spec, &it.event, m.spared) {
		m.forgotKnownAt = true
	}
}

// watchLabel looks at one of a record's labels. Every shard reads them all, so only the first looks.
func (m *Machine) watchLabel(it *item, target int, a *encoder.Arrival) {
	if !m.watches || m.setup.Shard != 0 {
		return
	}
	w := m.watching(it.record)
	w.Label(target, a)
	w.RepeatedHour(it.repeat)
	it.repeat = codec.Repeat{} // the record counts once
}

// watchMiss counts an unmatched label by its cause. It may come amid the look at an event.
func (m *Machine) watchMiss(miss encoder.Miss, record *kgo.Record) {
	if !m.watches {
		return
	}
	event := m.watched
	m.watched = record
	m.watch.Unmatched(unmatchedOf(&miss))
	m.watched = event
}

// sparedBy returns the targets whose known times a journalled step took as they
// were. A known_at that only an override has was never taken so.
func (m *Machine) sparedBy(e *journal.Entry) (spared uint64) {
	for i, t := range m.rules.Spec.Targets {
		journalled := slices.ContainsFunc(m.setup.Spec.Targets, func(o encoder.Target) bool { return o.KnownAt == t.KnownAt })
		if journalled && !e.ImpossibleKnownAt {
			spared |= 1 << i
		}
	}
	return spared
}

// CompareSpellings returns what records of a source would show if they came now:
// the values that the state has under another spelling. It changes no state.
func (m *Machine) CompareSpellings(ctx context.Context, source journal.Source, records []*kgo.Record) (finding.List, error) {
	r, err := m.openReader(source)
	if err != nil || r == nil {
		return nil, err
	}
	m.compareWithState()
	for _, record := range records {
		it := item{record: record}
		if err := r.parse(ctx, &it); err != nil {
			return nil, err
		}
		if it.rejection != nil {
			continue
		}
		if it.isEvent {
			m.watching(record).Encoded(&it.event)
		}
		for i, l := range r.labels {
			if it.unwanted&(1<<i) == 0 {
				m.watching(record).Label(l.target, &it.arrivals[i])
			}
		}
	}
	evidence := m.watching(nil).Take()
	return slices.DeleteFunc(evidence.Findings(m.rules.Spec, 1), func(f finding.Finding) bool {
		return f.Kind != finding.SplitCategory && f.Kind != finding.SplitID
	}), nil
}
