package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// OverrideOptions describes a replica that computes its own features over the
// live run's records.
type OverrideOptions struct {
	// From is the state to start from, or nil for none.
	From     *Saved
	Override *step.Override
	// End is the journal offset that it will follow up to.
	End int64
	// MaxAhead is the config's order.max_ahead.
	MaxAhead time.Duration
	// Labels is loaded before the first entry.
	Labels NewLabels

	acceptLoss bool
}

// NewLabels is the label partitions that a config reads, and the journal does not cover.
type NewLabels struct {
	Sources []journal.Source
	// Ends is where reading each of them stops.
	Ends []int64
	// Now is the wall time for the rule on times that are ahead.
	Now int64
}

// NewLabelsOf returns a setup entry's label partitions whose topics an earlier
// setup lacks. Each ends at the entry's position in it.
func NewLabelsOf(e *journal.Entry, earlier *journal.Setup) NewLabels {
	labels := NewLabels{Now: e.Now}
	for i, source := range e.Setup.Sources {
		if source.Labels && !earlier.Reads(source.Topic) {
			labels.Sources = append(labels.Sources, source)
			labels.Ends = append(labels.Ends, e.Read[i])
		}
	}
	return labels
}

// StartOverridden returns a replica that stands before the first entry that matters to it.
func (j *Journal) StartOverridden(ctx context.Context, o OverrideOptions) (*Replica, error) {
	if o.From.HasProgress() && !j.HasID(o.From.Meta.Journal) {
		return nil, fmt.Errorf("%s was not made from journal %s, so it can only start a new pipeline; for this one, make a snapshot with --until",
			o.From.Name, j.Partition.Topic)
	}
	r, err := j.load(ctx, o.From, o.Override)
	if err != nil {
		return nil, err
	}
	r.acceptLoss = o.acceptLoss
	r.overridden = &o
	if !o.From.HasProgress() {
		if err := r.enterJournal(ctx, o); err != nil {
			return nil, err
		}
	}
	return r, r.preload(ctx, o.Labels)
}

// enterJournal gives positions to a state that has none.
func (r *Replica) enterJournal(ctx context.Context, o OverrideOptions) error {
	first, err := r.entryPoint(ctx, o)
	if IsGap(err) && r.history != nil {
		return r.enterAtCut(ctx, o)
	}
	if err != nil {
		return err
	}
	if err := r.checkLayout(first.Setup); err != nil {
		return err
	}
	if err := r.configure(ctx, first.Entry); err != nil {
		return o.From.explain(err)
	}
	r.nextAt = first.Offset + 1
	if first.Number == 1 && r.history != nil && first.Setup.Origin.Seed != r.history.Digest {
		return r.checkStarts(ctx, first.Entry)
	}
	return nil
}

// entryPoint returns the setup to start at: as late as the replica's history
// allows, or else the first.
func (r *Replica) entryPoint(ctx context.Context, o OverrideOptions) (Entry, error) {
	j := r.journal
	if r.history != nil {
		last, err := r.lastWithinHistory(ctx, o)
		if err != nil {
			return Entry{}, err
		}
		if last.Exists() {
			// It stands in for a setup, with its own positions.
			setup, err := j.SetupOf(ctx, last)
			if err != nil {
				return Entry{}, err
			}
			last.Setup = setup.Setup
			return last, nil
		}
	}
	if !r.acceptLoss {
		return j.First(ctx)
	}
	for e, err := range j.Entries(ctx, j.Start, o.End) {
		if err != nil || e.Setup != nil {
			return e, err
		}
	}
	return Entry{}, j.trimmed()
}

// lastWithinHistory returns the last entry that can have read nothing newer than
// the replica's history, and nothing that is still held, if there is one.
func (r *Replica) lastWithinHistory(ctx context.Context, o OverrideOptions) (Entry, error) {
	// skew allows for a broker's clock that differs from the owner's.
	const skew = time.Minute
	j := r.journal
	tail, err := j.LastBefore(ctx, o.End)
	if err != nil {
		return Entry{}, err
	}
	passed := *r.history.Meta.Until
	if tail.Exists() && tail.Clock != nil {
		passed = min(passed, *tail.Clock)
	}
	newer, err := j.shard.Log.OffsetAt(ctx, j.Partition, time.UnixMicro(passed).Add(-o.MaxAhead).Add(-skew))
	if err != nil {
		return Entry{}, err
	}
	if newer < 0 || newer > o.End {
		newer = o.End
	}
	return j.LastBefore(ctx, newer)
}

func (r *Replica) preload(ctx context.Context, labels NewLabels) error {
	shard := r.journal.shard
	for i, source := range labels.Sources {
		// The topic is read as it is now, whichever one the setup met.
		t, err := shard.Topic(ctx, source.Topic)
		if err != nil {
			return err
		}
		source.TopicID = t.ID
		end := labels.Ends[i]
		from, err := r.readableFrom(ctx, source, 0, end)
		if err != nil {
			return err
		}
		for from < end {
			records, next, err := shard.Log.Read(ctx, layout.PartitionOf(source), from, end)
			if err != nil {
				return err
			}
			if err := r.machine.Preload(ctx, source, records, labels.Now); err != nil {
				return err
			}
			from = next
		}
	}
	return nil
}
