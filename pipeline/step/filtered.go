package step

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// A record that event.where, labels.where or event.tombstones leaves out is counted
// as it is read, and never enters the merge: its time may be missing or mean something else, and
// must not move its partition's frontier. The journal does not list such records,
// since the setup's rules find them again.

// filtered stands in for the rejection of such a record. It reaches no sink.
var filtered = &Rejection{Err: codec.ErrFiltered}

func (it *item) isFiltered() bool { return it.rejection == filtered }

func (it *item) movesFrontier() bool { return !it.isFiltered() && !it.aside }

// isHarmless reports whether a record that is not accepted says nothing against the config.
func (it *item) isHarmless() bool { return it.isFiltered() || it.rejection.Reason == Tombstone }

func filters(spec encoder.Spec) bool {
	return spec.Where != "" || spec.SkipTombstones ||
		slices.ContainsFunc(spec.Targets, func(t encoder.Target) bool { return t.Stream != nil && t.Stream.Where != "" })
}

// readsOtherwise reports whether an override may make of a record something else than the live run did.
func (m *Machine) readsOtherwise() bool {
	now, live := &m.rules, &m.setup.Rules
	return !reflect.DeepEqual(now.Spec, live.Spec) || !reflect.DeepEqual(now.From, live.From) || !maps.Equal(now.LabelTopics, live.LabelTopics)
}

// placeAsLive holds a parsed record so that the merge goes as it did in the live
// run, although the override has another where. It reports false if the record
// needs nothing special.
func (m *Machine) placeAsLive(ctx context.Context, e *journal.Entry, source int, it *item) (done bool, err error) {
	live := item{record: it.record, ignoresStated: !e.StatedTimes}
	if err := m.readers[source].live.parseAccepted(ctx, &live); err != nil {
		return false, err
	}
	switch {
	case live.movesFrontier() && !it.movesFrontier():
		// It moves the frontier as it did then. When its turn comes it is dropped, or is a label.
		it.stamp = live.stamp
		it.timed = live.timed
		it.aside = false
		return false, nil
	case live.movesFrontier(), it.aside && it.timed:
		return false, nil
	case !it.timed:
		m.discard(m.readers[source], it)
		m.recycle(it)
		return true, nil
	}
	// It joins the order by its time, and moves no frontier.
	it.time, _ = m.timeOf(it, e.Now)
	m.merge.Put(merge.Mark{Key: max(it.time, m.merge.Floor(source).Key), Source: source, Offset: it.record.Offset}, it)
	m.heldBytes += int64(it.size)
	return true, nil
}
