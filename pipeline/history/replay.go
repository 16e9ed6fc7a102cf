package history

import (
	"context"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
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
	// Seed is a snapshot to start from.
	Seed string
	// Snapshot is a file to write the state to: of all stamped before Until, or
	// with no Until as of the end.
	Snapshot string
	// Fresh merges the input anew even if there is a journal.
	Fresh bool
	// WithLabels adds TARGET_label and TARGET_mature for each label stream, as a backfill does. To must be a [*ToFile].
	WithLabels bool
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
	states := make([]statestore.Source, s.Config.Shards)
	keys := newKeyShards(s.Config)
	partitions, err := s.partitionsToReplay(ctx, o)
	if err != nil {
		return report, err
	}
	labels, err := newLabelling(s.Config, o)
	if err != nil {
		return report, err
	}
	defer labels.close()
	splits := new(replica.Splits)
	defer splits.Close()
	for index := range partitions {
		var ended finalState
		err := s.inner().WithShard(index, seedPaths, func(shard *replica.Shard) (err error) {
			shard.Splits = splits
			r := &replay{shard: shard, options: o, report: &report, labels: labels}
			if index >= len(states) {
				return r.runFormer(ctx)
			}
			r.keys = keys
			ended, err = r.run(ctx)
			return err
		})
		if err != nil {
			return report, exported(err)
		}
		defer ended.close()
		if index < len(states) {
			states[index] = ended.Source
		}
	}
	if labels != nil {
		err = s.label(ctx, labels, &report)
	}
	if err == nil && o.Snapshot != "" {
		err = statestore.SaveSnapshot(ctx, o.Snapshot, states)
	}
	return report, err
}

// replay is that of one shard. It is the [step.Sink] of its steps.
type replay struct {
	shard   *replica.Shard
	journal *replica.Journal
	options ReplayOptions
	report  *Report
	// last is the journal's last entry. There is none if the input is merged afresh.
	last replica.Entry
	// These are shared by the replays of all shards. Labels is nil unless they are wanted.
	keys   *keyShards
	labels *labelling
}

// finalState is a shard's part of a snapshot. Its Source is nil if none was asked for.
type finalState struct {
	statestore.Source
	// files has its sealed rows until the snapshot is written. It may be nil.
	files *logstore.Files
}

func (s finalState) close() { _ = s.files.Close() } // at worst a temporary folder stays

// run starts from the last of the shard's seeds, if it has any. It
// returns the state if the options ask for a snapshot.
func (r *replay) run(ctx context.Context) (finalState, error) {
	o := r.options
	if err := r.open(ctx); err != nil {
		return finalState{}, err
	}
	if o.To == nil && o.Until != nil {
		return r.stateAtUntil(ctx)
	}
	replayed, err := r.pass(ctx, nil)
	switch {
	case err != nil || o.Snapshot == "":
		return finalState{}, err
	case o.Until == nil:
		return r.keep(replayed, func(m *step.Machine) (statestore.Source, error) {
			return m.CaptureAll().Pack(r.journal.ID, replayed.nextAt)
		})
	}
	// A state that ends at Until must not see later events, though the live
	// run may have seen them before a late one. So it has a pass of its own.
	r.options.To = nil
	r.labels = nil
	r.report = new(Report)
	return r.stateAtUntil(ctx)
}

func (r *replay) open(ctx context.Context) (err error) {
	if !r.options.Fresh {
		if r.journal, err = r.shard.OpenJournal(ctx); err != nil {
			return err
		}
		if r.last, err = r.journal.Last(ctx); err != nil {
			return err
		}
	}
	if !r.last.Exists() {
		r.journal = r.shard.EmptyJournal()
	}
	return r.shard.OpenSeeds(ctx)
}

// stateAtUntil returns the state of all that is stamped before Until.
func (r *replay) stateAtUntil(ctx context.Context) (finalState, error) {
	until := *r.options.Until
	if r.last.Exists() && (r.last.Clock == nil || *r.last.Clock < until) {
		return finalState{}, fmt.Errorf("the live run has not reached %s, so a snapshot could lack events before it; give an earlier --until, or none", replica.TimeText(until))
	}
	replayed, err := r.pass(ctx, &until)
	if err != nil {
		return finalState{}, err
	}
	m := replayed.replica.Machine()
	if clock := m.Clock(); clock != nil && *clock >= until {
		return finalState{}, fmt.Errorf("the oldest usable state already has events up to %s; give a later --until", replica.TimeText(*clock))
	}
	partitions := 0
	if r.shard.Config.Shards > 1 {
		partitions = m.Setup().InputPartitions
	}
	return r.keep(replayed, func(m *step.Machine) (statestore.Source, error) { return seed.History(m.Encoder(), until, partitions) })
}

// keep packs the state at the end of a pass. A config with no state section gets
// one with no files, which every release can read.
func (r *replay) keep(end passEnd, pack func(*step.Machine) (statestore.Source, error)) (finalState, error) {
	m := end.replica.Machine()
	if !r.shard.Config.HasState() {
		if err := m.Encoder().Unseal(); err != nil {
			return finalState{}, err
		}
	}
	state, err := pack(m)
	if err != nil || m.Encoder().Stats().Files.Count == 0 {
		return finalState{Source: state}, err
	}
	end.replica.Detach()
	files := end.replica.Files()
	return finalState{statestore.WithContents(state, seed.ContentsOf(files)), files}, nil
}

func (r *replay) Reject(*step.Rejection) {}

func (r *replay) Output(output *step.Output) error {
	if !r.last.Exists() {
		if err := r.keys.note(output, r.shard.Index); err != nil {
			return err
		}
	}
	o := &r.options
	wanted := o.To != nil && (o.From == nil || output.AsOf >= *o.From) && (o.Until == nil || output.AsOf < *o.Until)
	if r.labels != nil {
		if err := r.labels.event(output, wanted); err != nil {
			return err
		}
	}
	if !wanted {
		return nil
	}
	r.report.Events++
	return o.To.Output(output)
}

// afterStep flushes, and reports whether there is any point in going on.
func (r *replay) afterStep(ctx context.Context, m *step.Machine) (more bool, err error) {
	o := &r.options
	if o.To == nil {
		return true, ctx.Err()
	}
	clock := m.Clock()
	return o.Until == nil || clock == nil || *clock < *o.Until, o.To.Flush(ctx)
}

// passEnd is where a pass has left its state.
type passEnd struct {
	replica *replica.Replica
	// nextAt is the journal offset after the last entry taken.
	nextAt int64
}

// pass goes through the input once. SkipFrom is as in [step.Override].
func (r *replay) pass(ctx context.Context, skipFrom *int64) (passEnd, error) {
	described, err := r.shard.Describe(ctx, time.Now())
	if err != nil {
		return passEnd{}, err
	}
	override := &step.Override{Rules: described.Setup.Rules, SkipFrom: skipFrom}
	if !r.last.Exists() {
		merged, err := r.mergeAfresh(ctx, described, override)
		return passEnd{replica: merged}, err
	}
	follower, err := r.start(ctx, described, override)
	if err != nil {
		return passEnd{}, err
	}
	err = r.follow(ctx, follower)
	if replica.IsGap(err) {
		err = fmt.Errorf("%w; start from a newer snapshot with --seed, or merge what is left with --fresh", err)
	}
	return passEnd{follower, follower.NextAt()}, err
}

func (r *replay) follow(ctx context.Context, follower *replica.Replica) error {
	for e, err := range r.journal.Entries(ctx, follower.NextAt(), r.journal.End) {
		if err != nil {
			return err
		}
		if err := follower.Apply(ctx, e, r); err != nil {
			return err
		}
		if more, err := r.afterStep(ctx, follower.Machine()); !more || err != nil {
			return err
		}
	}
	return nil
}

// start returns a replica at the oldest state that is usable.
func (r *replay) start(ctx context.Context, described *journal.Entry, override *step.Override) (*replica.Replica, error) {
	live, err := r.journal.SetupOf(ctx, r.last)
	if err != nil {
		return nil, err
	}
	if err := layout.CheckLayout(r.shard.Config, live.Setup); err != nil {
		return nil, err
	}
	if err := layout.CheckChange(r.shard.Config, live.Setup, described.Setup); err != nil {
		return nil, err
	}
	if err := layout.CheckFormats(r.shard.Config, live.Setup, r.last.Entry); err != nil {
		return nil, err
	}
	o := replica.OverrideOptions{Override: override, End: r.journal.End, MaxAhead: described.Setup.MaxAhead}
	o.Labels = replica.NewLabelsOf(described, live.Setup)
	for i, source := range o.Labels.Sources {
		if r.options.Snapshot != "" && r.options.Until == nil {
			return nil, fmt.Errorf("the live run does not read %s, so a snapshot with its labels needs --until", source.Topic)
		}
		o.Labels.Ends[i] = r.shard.EndOf(source)
	}
	seeds, err := r.shard.Seeds(ctx)
	if err != nil {
		return nil, err
	}
	if len(seeds) > 0 {
		o.From = seeds[len(seeds)-1]
		if err := o.From.CheckNotRegroupedSince(live.Setup); err != nil {
			return nil, err
		}
		return r.journal.StartOverridden(ctx, o)
	}
	err = r.checkBeginning(ctx, live.Setup)
	if replica.IsGap(err) {
		return r.startLater(ctx, o, live.Setup, err)
	}
	if err != nil {
		return nil, err
	}
	return r.journal.StartOverridden(ctx, o)
}
