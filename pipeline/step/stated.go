package step

import (
	"context"

	"github.com/streamenc/streamenc/pipeline/journal"
)

// readAsJournalled parses an item again if it has a time that states how it is
// read, and its step was taken by a build that ignored that; see [codec.StatedTimes].
func (m *Machine) readAsJournalled(ctx context.Context, e *journal.Entry, r *reader, it *item) error {
	if !it.statesTime || it.ignoresStated || e.StatedTimes {
		return nil
	}
	old := item{record: it.record, time: it.time, ignoresStated: true}
	if r.live == nil {
		*it = old
		return r.parseAccepted(ctx, it)
	}
	// Another config reads its times rightly, but must keep the live run's order.
	err := r.live.parseAccepted(ctx, &old)
	if old.statesTime && old.timed {
		it.stamp = old.stamp
	}
	return err
}
