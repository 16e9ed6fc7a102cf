package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// walk is a machine on its way through the journal. Under an override it keeps
// its own state throughout. Otherwise it follows the live run in everything,
// including the seeds that that adopted.
type walk struct {
	*book
	machine *step.Machine
	// at is the journal offset after the last entry applied.
	at int64
	// from is the history that the walk began with, if any.
	from *seed.Seed
	// lenient accepts missing and changed input.
	lenient bool
	// covered lists the sources whose lost records are all in from.
	covered []journal.Source
	tally   step.Tally
}

// startFrom returns a walk from a checkpoint or a seed, or from nothing if that is nil.
func (b *book) startFrom(ctx context.Context, from *seed.Seed, override *step.Override) (w *walk, err error) {
	w = &walk{book: b}
	if from == nil {
		w.machine = step.New(b.shard.Catalog, nil)
		w.machine.Override = override
		return w, nil
	}
	if made := from.Meta.Partitions; made > 0 {
		input, err := b.shard.topic(ctx, b.shard.Config.Kafka.Input)
		if err != nil {
			return nil, err
		}
		if len(input.High) != made {
			return nil, &unsuitedError{from.Path, fmt.Sprintf("its shards split the keys of %d partitions, and the input has %d", made, len(input.High))}
		}
	}
	if w.machine, err = step.Restore(ctx, b.shard.Catalog, from.Meta.Progress, from.Segments, override); err != nil {
		return nil, explainChange(from, err)
	}
	if from.Meta.Progress != nil {
		w.at = from.Meta.NextAt
	} else if w.from = from; override != nil {
		override.SkipBefore = from.Meta.Until
	}
	return w, nil
}

// startAt returns a walk from an origin.
func (b *book) startAt(ctx context.Context, origin entry) (*walk, error) {
	m, err := b.rebuild(ctx, origin, nil)
	return &walk{book: b, machine: m, at: origin.offset + 1}, err
}

// unsuitedError means that saved state lacks totals that the config needs.
type unsuitedError struct{ path, problem string }

func (e *unsuitedError) Error() string {
	return fmt.Sprintf("%s does not suit this config: %s; make a snapshot with this config (backfill --until --snapshot), and give it with --seed", e.path, e.problem)
}

// explainChange names the saved state in an error that came of using it.
func explainChange(from *seed.Seed, err error) error {
	if from == nil || err == nil {
		return err
	}
	if change, ok := errors.AsType[*encoder.ChangeError](err); ok {
		return &unsuitedError{from.Path, change.Problem}
	}
	if errors.Is(err, encoder.ErrDamaged) {
		return fmt.Errorf("%s: %w", from.Path, err)
	}
	return err
}

// startOwn returns a walk under an override that has reached the first entry
// that matters to it, given the journal up to end. Extra lists label partitions
// that the journal does not cover, with their ends.
func (b *book) startOwn(ctx context.Context, from *seed.Seed, override *step.Override, end int64, extra *journal.Entry, lenient bool) (*walk, error) {
	if from != nil && from.Meta.Progress != nil && from.Meta.Journal != b.id {
		return nil, fmt.Errorf("%s was not made from journal %s, so it can only start a new pipeline; for this one, make a snapshot with --until",
			from.Path, b.partition.Topic)
	}
	w, err := b.startFrom(ctx, from, override)
	if err != nil {
		return nil, err
	}
	if w.lenient = lenient; from == nil || from.Meta.Progress == nil {
		first, err := w.entryPoint(ctx, end, extra.Setup.MaxAhead)
		if err != nil {
			return nil, err
		}
		if err := w.machine.Configure(ctx, first.Entry); err != nil {
			return nil, explainChange(from, err)
		}
		w.at = first.offset + 1
		if first.Number == 1 && w.from != nil && first.Setup.Origin.Seed != from.Digest {
			if err := w.checkStarts(ctx, first.Entry); err != nil {
				return nil, err
			}
		}
	}
	return w, w.preload(ctx, extra)
}

// entryPoint returns a setup that stands for the last entry that can have read
// nothing newer than the walk's history, and nothing that is still held; or
// else the first entry.
func (w *walk) entryPoint(ctx context.Context, end int64, maxAhead time.Duration) (entry, error) {
	if w.from != nil {
		tail, err := w.last(ctx, end)
		if err != nil {
			return entry{}, err
		}
		passed := *w.from.Meta.Until
		if tail.Entry != nil && tail.Clock != nil {
			passed = min(passed, *tail.Clock)
		}
		newer, err := w.shard.Log.OffsetAt(ctx, w.partition, time.UnixMicro(passed).Add(-maxAhead).Add(-time.Minute))
		if err != nil {
			return entry{}, err
		}
		if newer < 0 || newer > end {
			newer = end
		}
		last, err := w.last(ctx, newer)
		if err != nil {
			return entry{}, err
		}
		if last.Entry != nil {
			setup, err := w.setupOf(ctx, last)
			if err == nil {
				last.Setup = setup.Setup
			}
			return last, err
		}
	}
	if !w.lenient {
		return w.opening(ctx)
	}
	for e, err := range w.entries(ctx, w.start, end) {
		if err != nil || e.Setup != nil {
			return e, err
		}
	}
	return entry{}, w.trimmed()
}

// opening returns the journal's first entry.
func (b *book) opening(ctx context.Context) (entry, error) {
	first, err := b.first(ctx, b.start)
	if err == nil && (first.Entry == nil || first.Number != 1 || first.Setup == nil) {
		err = b.trimmed()
	}
	return first, err
}

func (w *walk) preload(ctx context.Context, extra *journal.Entry) error {
	for i, source := range extra.Setup.Sources {
		t, err := w.shard.topic(ctx, source.Topic)
		if err != nil {
			return err
		}
		from, err := w.readable(ctx, source, t.ID, 0, extra.Read[i])
		for err == nil && from < extra.Read[i] {
			records, next, readErr := w.shard.Log.Read(ctx, PartitionOf(source), from, extra.Read[i])
			if from, err = next, readErr; err == nil {
				err = w.machine.Preload(ctx, source, records, extra.Now)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run applies the entries up to end without output.
func (w *walk) run(ctx context.Context, end int64) error {
	for e, err := range w.entries(ctx, w.at, end) {
		if err == nil {
			err = w.apply(ctx, e, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply takes one entry again.
func (w *walk) apply(ctx context.Context, e entry, sink step.Sink) (err error) {
	m := w.machine
	switch {
	case e.Number != m.Number()+1:
		return gap("journal %v has entry %d at offset %d, where entry %d should be", w.partition, e.Number, e.offset, m.Number()+1)
	case e.isOrigin() && m.Override == nil:
		w.machine, err = w.rebuild(ctx, e, nil)
	case e.Setup != nil:
		// From where the live run adopted our seed, its skips are the right ones.
		if w.from != nil && m.Override != nil && e.Setup.Origin.Seed == w.from.Digest {
			m.Override.SkipBefore = nil
		}
		err = m.Configure(ctx, e.Entry)
	default:
		err = w.redo(ctx, e, sink)
	}
	w.at = e.offset + 1
	return err
}

func (w *walk) redo(ctx context.Context, e entry, sink step.Sink) error {
	sources, read := w.machine.Setup().Sources, w.machine.Read()
	if len(e.Read) != len(sources) {
		return gap("journal entry %d has %d positions for %d partitions", e.Number, len(e.Read), len(sources))
	}
	inputs := make([]step.Input, len(sources))
	for i, source := range sources {
		if inputs[i].Partial = !w.machine.Uses(i); inputs[i].Partial || read[i] == e.Read[i] {
			continue
		}
		from, err := w.readable(ctx, source, source.TopicID, read[i], e.Read[i])
		if err != nil {
			return err
		}
		inputs[i].Partial = from > read[i]
		if inputs[i].Records, err = w.shard.readAll(ctx, PartitionOf(source), from, e.Read[i]); err != nil {
			return err
		}
	}
	tally, err := w.machine.Redo(ctx, e.Entry, inputs, w.lenient, sink)
	w.tally.Add(tally)
	if diverged, ok := errors.AsType[*step.DivergedError](err); ok {
		return &GapError{Problem: diverged.Error(), Changed: true}
	}
	return err
}

// readable returns the offset from which Kafka still has a source's records in
// [from, end), or an error if the walk cannot do without the others.
func (w *walk) readable(ctx context.Context, source journal.Source, id string, from, end int64) (int64, error) {
	t, err := w.shard.topic(ctx, source.Topic)
	if err != nil {
		return 0, err
	}
	if t.ID != id || int(source.Partition) >= len(t.High) || t.High[source.Partition] < end {
		if w.lenient {
			return end, nil
		}
		return 0, gap("%v no longer has the records that were read from it: the topic was deleted, recreated or cut short", source)
	}
	start := t.Start[source.Partition]
	switch {
	case start <= from || w.lenient:
	case w.from != nil:
		err = w.checkCovered(ctx, source, start)
	default:
		err = gap("retention has taken offsets %d to %d of %v", from, start-1, source)
	}
	return min(max(from, start), end), err
}

// checkStarts makes sure that the records that were gone before a pipeline
// began, and so are in no entry, are in the walk's history.
func (w *walk) checkStarts(ctx context.Context, first *journal.Entry) error {
	for i, source := range first.Setup.Sources {
		if first.Read[i] > 0 && w.machine.Uses(i) {
			if err := w.checkCovered(ctx, source, first.Read[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkCovered makes sure that the source's records before start are in the
// walk's history, by the first one after them being in it too.
func (w *walk) checkCovered(ctx context.Context, source journal.Source, start int64) error {
	t, err := w.shard.topic(ctx, source.Topic)
	if err != nil || slices.Contains(w.covered, source) || w.lenient {
		return err
	}
	until, end := *w.from.Meta.Until, int64(0)
	if t.ID == source.TopicID {
		start, end = max(start, t.Start[source.Partition]), t.Stable[source.Partition]
	}
	lost := fmt.Sprintf("%s covers what is stamped before %s, but %v has lost its records before offset %d", w.from.Path, timeText(until), source, start)
	for start < end {
		records, next, err := w.shard.Log.Read(ctx, PartitionOf(source), start, end)
		if start = next; err != nil {
			return err
		}
		for _, r := range records {
			switch stamp, ok, err := w.machine.Stamp(ctx, source, r); {
			case err != nil:
				return err
			case ok && stamp >= until:
				return gap("%s, and the oldest left is stamped %s; make a snapshot with a later --until", lost, timeText(stamp))
			case ok:
				w.covered = append(w.covered, source)
				return nil
			}
		}
	}
	return gap("%s, and none is left to show that they were older", lost)
}

// rebuild returns the state at a setup that is an origin. Salvage is what a
// state that was lost is made from; without it, such an origin is a gap.
func (b *book) rebuild(ctx context.Context, e entry, salvage *salvage) (*step.Machine, error) {
	origin := e.Setup.Origin
	var from *seed.Seed
	if origin.Seed != "" {
		at := slices.IndexFunc(b.shard.seeds, func(s *seed.Seed) bool { return s.Digest == origin.Seed })
		if at < 0 {
			return nil, &SeedError{e.Number, origin.Seed}
		}
		from = b.shard.seeds[at]
	}
	if origin.Lost && salvage == nil {
		return nil, gap("at journal entry %d the pipeline went on with --accept-state-loss, which cannot be repeated", e.Number)
	}
	if from == nil && salvage != nil {
		from = salvage.from
	}
	var w *walk
	var err error
	if e.Number == 1 {
		w, err = b.startFrom(ctx, from, nil)
	} else {
		w, err = b.catchUp(ctx, e, from)
	}
	if err != nil {
		return nil, err
	}
	w.machine.Override = nil
	return w.machine, explainChange(from, w.machine.Configure(ctx, e.Entry))
}

type salvage struct{ from *seed.Seed }

// catchUp brings a seed up to a setup, under that setup's rules and without output.
func (b *book) catchUp(ctx context.Context, e entry, from *seed.Seed) (*walk, error) {
	before, err := b.setupBefore(ctx, e)
	if err != nil {
		return nil, err
	}
	extra := uncovered(e.Entry, before.Setup)
	if from == nil || from.Meta.Until == nil {
		extra.Setup.Sources = nil
	}
	w, err := b.startOwn(ctx, from, &step.Override{Rules: e.Setup.Rules}, e.offset, extra, e.Setup.Origin.Lost)
	if err != nil {
		return nil, err
	}
	return w, w.run(ctx, e.offset)
}

// uncovered returns the part of a setup entry whose label topics another setup lacks.
func uncovered(e *journal.Entry, other *journal.Setup) *journal.Entry {
	part := &journal.Entry{Now: e.Now, Setup: &journal.Setup{MaxAhead: e.Setup.MaxAhead}}
	for i, source := range e.Setup.Sources {
		if source.Labels && !other.Reads(source.Topic) {
			part.Setup.Sources, part.Read = append(part.Setup.Sources, source), append(part.Read, e.Read[i])
		}
	}
	return part
}
