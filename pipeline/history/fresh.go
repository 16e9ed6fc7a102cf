package history

import (
	"context"
	"math"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

// mergeAfresh does what a first run with --until-end would do, except that
// it reads a record and its redriven copies as one.
func (r *replay) mergeAfresh(ctx context.Context, first *journal.Entry, override *step.Override) (*replica.Replica, error) {
	begun, err := r.shard.Begin(ctx, first)
	if err != nil {
		return nil, err
	}
	m := begun.Machine()
	m.Override = override

	in := merge.NewInbox(first.Read, 0)
	for i, source := range first.Setup.Sources {
		in.EndAt(i, r.shard.EndOf(source))
		if first.Read[i] > 0 && first.Setup.Origin.Seed == "" {
			r.report.note("retention has taken the records of %v before offset %d, so the features lack them", source, first.Read[i])
		}
	}
	limits := layout.StepLimits(r.shard.Config, math.MaxInt)
	copies := make([]copyFilter, len(first.Setup.Sources))
	for {
		if err := r.refill(ctx, in, first.Setup.Sources, copies); err != nil {
			return nil, err
		}
		if _, _, err := m.Step(ctx, in, time.Now().UnixMicro(), limits, r); err != nil {
			return nil, err
		}
		more, err := r.afterStep(ctx, m)
		held, _ := m.Held()
		if !more || err != nil || (held == 0 && in.Ended()) {
			r.noteCopies(first.Setup.Sources, copies)
			return begun, err
		}
	}
}

func (r *replay) noteCopies(sources []journal.Source, copies []copyFilter) {
	for i, source := range sources {
		// Every shard reads all labels, so only the first speaks of them.
		if copies[i].passedOver > 0 && (!source.Labels || r.shard.Index == 0) {
			r.report.note("%v has redriven copies of records that were already read: passed over %d", source, copies[i].passedOver)
		}
	}
}

// refill reads from each source that has no record waiting.
func (r *replay) refill(ctx context.Context, in *merge.Inbox, sources []journal.Source, copies []copyFilter) error {
	for i, source := range sources {
		waiting, _ := in.Buffered(i)
		from, ended := in.Fetched(i)
		if waiting > 0 || ended {
			continue
		}
		records, next, err := r.shard.Log.Read(ctx, layout.PartitionOf(source), from, r.shard.EndOf(source))
		if err != nil {
			return err
		}
		in.Deliver(i, copies[i].filter(records), next, 0)
	}
	return nil
}
