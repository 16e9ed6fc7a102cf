// Package resharding changes how a pipeline's keys are divided among shards, from the
// pipeline's own state. It goes through one shard:
//
//  1. Level: each shard is taken over, and brought to the latest of their clocks.
//  2. Merge: shard 0 gets a setup whose state is all of theirs.
//  3. Run as one, until no record is left that was placed by another count of partitions.
//  4. Split: each new shard gets a setup whose state is its part of that.
//
// What always holds: each shard's journal describes its state, and every setup written
// on the way says that a resharding is unfinished. An instance refuses to go on from
// such a setup. A merge, a split and the end are each one transaction over all of the
// journal's partitions. So after a crash the journal has a whole layout, old, merged
// or new, and the next attempt starts from that as from any other.
package resharding

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// DefaultSettle is how long Java's and librdkafka's producers go without asking for a topic's partitions.
const DefaultSettle = 5 * time.Minute

// Options are the choices of one resharding.
type Options struct {
	// Settle is how long to run as one shard, for producers to learn of added partitions.
	// If it is nil, that is [DefaultSettle] where partitions have been added, and otherwise no time.
	Settle *time.Duration
	// Seeds and AcceptStateLoss are as for a run, and serve to recover the present shards.
	Seeds           []string
	AcceptStateLoss bool
	// DryRun makes the checks, and changes nothing. Instances may be running.
	DryRun bool
	// Logger defaults to slog's.
	Logger *slog.Logger
}

// Report says what a resharding did.
type Report struct {
	From, To journal.Layout
	// Needed is false if the pipeline already had the config's layout.
	Needed bool
	// Encoded counts the events that were produced on the way, and Late those of them that were late.
	Encoded, Late int
}

// attempt is one call of [Run].
type attempt struct {
	World
	options Options
	report  Report
	topics  layout.Written
	// writers and tails have one for each partition of the journal.
	writers []Writer
	tails   []replica.Tail
}

// Run gives the pipeline the config's count of shards, over all of the input's
// partitions. After an error, or if it is killed, it must be run again.
func Run(ctx context.Context, w World, o Options) (Report, error) {
	r := &attempt{World: w, options: o}
	defer r.closeWriters()
	if err := r.plan(ctx); err != nil || !r.report.Needed || o.DryRun {
		return r.report, err
	}
	if err := r.checkStopped(ctx); err != nil {
		return r.report, err
	}
	if err := r.run(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		return r.report, fmt.Errorf("%w; the resharding is unfinished and nothing is lost: run streamenc reshard again", err)
	}
	return r.report, nil
}

func (r *attempt) run(ctx context.Context) error {
	if err := r.fence(ctx); err != nil {
		return err
	}
	for _, stage := range []func(context.Context) error{r.merge, r.runAsOne, r.split} {
		if r.layout() == r.report.To {
			break
		}
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return r.finish(ctx)
}

// layout returns the journal's. Shard 0 is there in every one.
func (r *attempt) layout() journal.Layout { return r.tails[0].Setup.Setup.Layout() }

// finish gives each shard a checkpoint, and then lets instances run again.
func (r *attempt) finish(ctx context.Context) error {
	to := r.report.To
	// Until a shard has its own checkpoint it is made from shard 0's, so that is replaced last.
	for shard := to.Shards - 1; shard >= 0; shard-- {
		if err := r.withOwner(ctx, shard, to, func(*owner) error { return nil }); err != nil {
			return err
		}
	}
	if err := r.claimSpares(ctx, to.Shards); err != nil {
		return err
	}
	setups := make([]*journal.Entry, len(r.tails))
	for shard, tail := range r.tails {
		setups[shard] = r.next(shard, new(*tail.Setup.Setup), tail.Last.Read, tail.Last.Clock)
		setups[shard].Setup.Resharding = nil
		if shard >= to.Shards {
			store, err := r.Store(ctx, shard)
			if err != nil {
				return err
			}
			if err := store.Clear(ctx, tail.Last.Number); err != nil {
				return err
			}
		}
	}
	if err := r.commitSetups(ctx, setups); err != nil {
		return err
	}
	// A commit's markers come after its reply. An instance that started before them would still be refused.
	return r.readTails(ctx)
}
