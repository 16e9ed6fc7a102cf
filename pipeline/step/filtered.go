package step

import (
	"context"
	"reflect"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// A record that event.where or labels.where leaves out is counted as it is read,
// and never enters the merge: its time may be missing or mean something else, and
// must not move its partition's frontier. The journal does not list such records,
// since the setup's rules find them again.

// filtered stands in for the rejection of such a record. It reaches no sink.
var filtered = &Rejection{Err: codec.ErrFiltered}

func (it *item) isFiltered() bool { return it.rejection == filtered }

// isHarmless reports whether a record that is not accepted says nothing against the config.
func (it *item) isHarmless() bool { return it.isFiltered() || it.rejection.Reason == Tombstone }

func filters(spec encoder.Spec) bool {
	return spec.Where != "" || slices.ContainsFunc(spec.Targets, func(t encoder.Target) bool { return t.Stream != nil && t.Stream.Where != "" })
}

// mayFilterOtherwise reports whether an override may leave out other records than the live run did.
func (m *Machine) mayFilterOtherwise() bool {
	return (filters(m.rules.Spec) || filters(m.setup.Spec)) && !reflect.DeepEqual(m.rules.Spec, m.setup.Spec)
}

// placeAsLive holds a parsed record so that the merge goes as it did in the live
// run, although the override has another where. It reports false if the record
// needs nothing special.
func (m *Machine) placeAsLive(ctx context.Context, e *journal.Entry, source int, it *item) (done bool, err error) {
	live := item{record: it.record}
	if err := m.readers[source].live.parseAccepted(ctx, &live); err != nil {
		return false, err
	}
	switch {
	case !live.isFiltered() && it.isFiltered():
		// It moves the frontier as it did then, and is dropped when its turn comes.
		it.stamp = live.stamp
		it.timed = live.timed
		return false, nil
	case !live.isFiltered():
		return false, nil
	case !it.timed:
		m.discard(m.readers[source], it)
		m.recycle(it)
		return true, nil
	}
	// It joins the order by its time, and moves no frontier.
	it.time, _ = m.timeOf(it, e.Now)
	m.merge.Put(merge.Mark{Key: max(it.time, m.merge.Floor(source).Key), Source: source, Offset: it.record.Offset}, it)
	m.heldBytes += int64(merge.Size(it.record))
	return true, nil
}
