package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Destination takes a replay's events.
type Destination interface {
	Output(*step.Output) error
	// Flush is called between steps.
	Flush(ctx context.Context) error
}

// ReplayOptions says what to replay, and where to.
type ReplayOptions struct {
	// To takes the events whose time used is in [From, Until). It may be nil.
	To          Destination
	From, Until *int64
	// Seed is a snapshot file to start from.
	Seed string
	// Snapshot is a file to write the state to: of all stamped before Until, or
	// with no Until as of the end.
	Snapshot string
	// Fresh merges the input anew even if there is a journal.
	Fresh bool
}

// Report says what a replay or a verification covered.
type Report struct {
	// Events counts those written or compared.
	Events int
	// Notes says what was left out, and why.
	Notes []string
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Replay recomputes the config's features from Kafka, in the order that the
// live run took. It writes nothing that the live run reads.
func (s *Servers) Replay(ctx context.Context, o ReplayOptions) (report Report, err error) {
	var seedPaths []string
	if o.Seed != "" {
		seedPaths = []string{o.Seed}
	}
	states := make([]statestore.Checkpoint, s.Config.Shards)
	for index := range states {
		err := s.WithShard(index, seedPaths, func(shard *Shard) (err error) {
			states[index], err = shard.Replay(ctx, o, &report)
			return err
		})
		if err != nil {
			return report, err
		}
	}
	if o.Snapshot != "" {
		err = statestore.WriteSnapshot(o.Snapshot, states)
	}
	return report, err
}

// Replay replays one shard, from the last of its seeds if it has any. It
// returns the state if o asks for a snapshot.
func (s *Shard) Replay(ctx context.Context, o ReplayOptions, report *Report) (statestore.Checkpoint, error) {
	b, err := s.openBook(ctx, false)
	if err == nil {
		err = s.loadSeeds()
	}
	if err != nil {
		return statestore.Checkpoint{}, err
	}
	r := &replay{book: b, ReplayOptions: o, report: report}
	if r.tail, err = b.last(ctx, b.end); err != nil {
		return statestore.Checkpoint{}, err
	}
	if o.Fresh || r.tail.Entry == nil {
		r.book, r.tail = &book{shard: s}, entry{}
	}
	// A state that ends at Until must not see later events, though the live
	// run may have seen them before a late one. So it has a pass of its own.
	var w *walk
	if o.To != nil || o.Until == nil {
		if w, err = r.pass(ctx, nil); err != nil || o.Snapshot == "" {
			return statestore.Checkpoint{}, err
		}
	}
	if o.Until == nil {
		update, err := w.machine.Capture(true).Pack(r.id, w.at)
		return statestore.Checkpoint{Meta: update.Meta, Segments: [][]byte{update.Segment}}, err
	}
	if r.tail.Entry != nil && (r.tail.Clock == nil || *r.tail.Clock < *o.Until) {
		return statestore.Checkpoint{}, fmt.Errorf("the live run has not reached %s, so a snapshot could lack events before it; give an earlier --until, or none", timeText(*o.Until))
	}
	if r.To != nil {
		r.To, r.report = nil, new(Report)
	}
	if w, err = r.pass(ctx, o.Until); err != nil {
		return statestore.Checkpoint{}, err
	}
	if clock := w.machine.Clock(); clock != nil && *clock >= *o.Until {
		return statestore.Checkpoint{}, fmt.Errorf("the oldest usable state already has events up to %s; give a later --until", timeText(*clock))
	}
	partitions := 0
	if s.Config.Shards > 1 {
		partitions = w.machine.Setup().InputPartitions
	}
	return seed.FromHistory(w.machine.Encoder(), *o.Until, partitions)
}

type replay struct {
	*book
	ReplayOptions
	report *Report
	// tail is the journal's last entry, unless the input is merged afresh.
	tail entry
}

func (r *replay) Reject(*step.Rejection) {}

func (r *replay) Output(o *step.Output) error {
	if r.To == nil || (r.From != nil && o.AsOf < *r.From) || (r.Until != nil && o.AsOf >= *r.Until) {
		return nil
	}
	r.report.Events++
	return r.To.Output(o)
}

// stepped flushes, and reports whether there is any point in going on.
func (r *replay) stepped(ctx context.Context, m *step.Machine) (bool, error) {
	if r.To == nil {
		return true, ctx.Err()
	}
	clock := m.Clock()
	return r.Until == nil || clock == nil || *clock < *r.Until, r.To.Flush(ctx)
}

// pass goes through the input once.
func (r *replay) pass(ctx context.Context, skipFrom *int64) (*walk, error) {
	described, err := r.shard.Describe(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	override := &step.Override{Rules: described.Setup.Rules, SkipFrom: skipFrom}
	if r.tail.Entry == nil {
		return r.mergeAfresh(ctx, described, override)
	}
	w, err := r.start(ctx, described, override)
	if err != nil {
		return nil, err
	}
	for e, err := range r.entries(ctx, w.at, r.end) {
		if err == nil {
			err = w.apply(ctx, e, r)
		}
		if errors.As(err, new(*GapError)) {
			err = fmt.Errorf("%w; start from a newer snapshot with --seed, or merge what is left with --fresh", err)
		}
		if err != nil {
			return nil, err
		}
		if more, err := r.stepped(ctx, w.machine); !more || err != nil {
			return w, err
		}
	}
	return w, nil
}

// start returns a walk from the oldest state that is usable.
func (r *replay) start(ctx context.Context, described *journal.Entry, override *step.Override) (*walk, error) {
	live, err := r.setupOf(ctx, r.tail)
	if err != nil {
		return nil, err
	}
	if err := checkLayout(r.shard.Config, live.Setup, described.Setup); err != nil {
		return nil, err
	}
	extra := uncovered(described, live.Setup)
	for i, source := range extra.Setup.Sources {
		if r.Snapshot != "" && r.Until == nil {
			return nil, fmt.Errorf("the live run does not read %s, so a snapshot with its labels needs --until", source.Topic)
		}
		extra.Read[i] = r.shard.topics[source.Topic].Stable[source.Partition]
	}
	if seeds := r.shard.seeds; len(seeds) > 0 {
		return r.startOwn(ctx, seeds[len(seeds)-1], override, r.end, extra, false)
	}
	lost := r.checkBeginning(ctx)
	if lost == nil {
		return r.startOwn(ctx, nil, override, r.end, extra, false)
	}
	if !errors.As(lost, new(*GapError)) {
		return nil, lost
	}
	saved, err := r.shard.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	const cure = "give an older snapshot with --seed, or merge what is left with --fresh"
	if saved == nil {
		return nil, fmt.Errorf("%w, and there is no checkpoint; %s", lost, cure)
	}
	w, err := r.startOwn(ctx, saved, override, r.end, extra, false)
	if err != nil {
		return nil, fmt.Errorf("%w, and %w", lost, err)
	}
	clock := w.machine.Clock()
	if r.To == nil || clock == nil || (r.From != nil && *r.From > *clock) {
		return w, nil
	}
	if r.From != nil || saved.Meta.Entry >= r.tail.Number {
		return nil, fmt.Errorf("%w, and the checkpoint can give only events after %s; %s", lost, timeText(*clock), cure)
	}
	r.report.note("%v, so the replay starts at the checkpoint and has only events from %s on", lost, timeText(*clock))
	return w, nil
}

// checkBeginning makes sure that the pipeline began with nothing, and that
// Kafka still has the first records that it read.
func (r *replay) checkBeginning(ctx context.Context) error {
	first, err := r.opening(ctx)
	if err != nil {
		return err
	}
	if digest := first.Setup.Origin.Seed; digest != "" {
		return &SeedError{first.Number, digest}
	}
	w := &walk{book: r.book}
	for i, source := range first.Setup.Sources {
		if _, err := w.readable(ctx, source, source.TopicID, first.Read[i], first.Read[i]); err != nil {
			return err
		}
	}
	return nil
}

// mergeAfresh does what a first run with --until-end would do.
func (r *replay) mergeAfresh(ctx context.Context, first *journal.Entry, override *step.Override) (*walk, error) {
	begun := &recovery{book: r.book, next: entry{Entry: first}}
	if err := begun.begin(ctx); err != nil {
		return nil, err
	}
	m := begun.machine
	m.Override = override
	in := merge.NewInbox(first.Read, 0)
	ends := make([]int64, len(first.Read))
	for i, source := range first.Setup.Sources {
		ends[i] = r.shard.topics[source.Topic].Stable[source.Partition]
		if in.EndAt(i, ends[i]); first.Read[i] > 0 && first.Setup.Origin.Seed == "" {
			r.report.note("retention has taken the records of %v before offset %d, so the features lack them", source, first.Read[i])
		}
	}
	limits := step.Limits{Records: r.shard.Config.Limits.StepRecords, Bytes: math.MaxInt, Held: int64(r.shard.Config.Limits.Held)}
	for {
		for i, source := range first.Setup.Sources {
			if waiting, _ := in.Buffered(i); waiting > 0 {
				continue
			}
			if from, ended := in.Fetched(i); !ended {
				records, next, err := r.shard.Log.Read(ctx, PartitionOf(source), from, ends[i])
				if err != nil {
					return nil, err
				}
				in.Deliver(i, records, next, 0)
			}
		}
		if _, _, err := m.Step(ctx, in, time.Now().UnixMicro(), limits, r); err != nil {
			return nil, err
		}
		more, err := r.stepped(ctx, m)
		if held, _ := m.Held(); !more || err != nil || (held == 0 && in.Ended()) {
			return &walk{machine: m}, err
		}
	}
}
