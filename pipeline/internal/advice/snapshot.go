package advice

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/debezium"
	"github.com/streamenc/streamenc/internal/finding"
)

// SnapshotRows tells the rows of a Debezium snapshot from other records. The zero value finds none.
type SnapshotRows struct {
	op      int
	readsOp bool
}

// SnapshotRowsIn returns the finder for records that have values for some fields.
func SnapshotRowsIn(fields []string) SnapshotRows {
	op := debezium.OpIn(fields)
	return SnapshotRows{op: op, readsOp: op >= 0}
}

// Has reports whether a record is one.
func (s SnapshotRows) Has(values []codec.Value) bool {
	return s.readsOp && string(values[s.op].Text) == debezium.SnapshotRead
}

// SnapshotRow counts an event that is one of [SnapshotRows].
func (w *Watch) SnapshotRow() {
	w.see(&w.snapshot, 1, func() finding.Finding {
		f := finding.Finding{
			Kind: finding.SnapshotRows, Noun: "event", Example: w.place(), MayBeMeant: true,
			Problem: "a snapshot's rows already show their later updates, so a feature that reads a column which changes sees its future",
			Cure:    `read only columns that never change, and let labels.where take "r" too if updates are the labels; or leave "r" out of event.where`,
		}
		// A continuous label, such as an amount, may well be in the row from the start.
		leaks := func(t encoder.Target) bool {
			return t.Stream == nil && t.KnownAt == "" && t.Delay == 0 && t.Type != encoder.Continuous
		}
		if at := slices.IndexFunc(w.spec.Targets, leaks); at >= 0 {
			f.MayBeMeant = false
			f.Problem = fmt.Sprintf("a snapshot's rows already show their later updates, so target %s learns labels before they were known", w.spec.Targets[at].Name)
			f.Cure = `give the target labels or known_at, with the time of the row's last update; or leave "r" out of event.where`
		}
		return f
	})
}
