package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/outfile"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/internal/finallabel"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Backfill gives each row of a table the features that a live run would have
// given it. Rows may be in any order of time, and keep that order.
type Backfill struct {
	Files
	Spec   encoder.Spec
	Times  codec.TimeOptions
	Labels []Labels
	// WithLabels adds TARGET_label and TARGET_mature for each label stream.
	WithLabels bool
	// Until, if set, leaves out the events and labels from that time on.
	Until *int64
	// Snapshot, if set, gets the state at Until, to seed a live run.
	Snapshot string
	// Model, if set, gets the totals as of the last event, for [Transform].
	// It is a file, or "-" for Output.Stdout.
	Model string
	// Noise is the scale of the [encoder.Noise] added to means.
	Noise      float64
	RandomSeed uint64
	// Visit, if set, gets every row that has features, in the input's order. It must not keep the Row.
	Visit func(*Row) error
	// SortMemory is the bytes that each sort holds in memory; 0 means 16 MiB.
	SortMemory int
	// Sealing says when open events, windows, delayed labels and ids move to files
	// in TMPDIR. The zero value means [encoder.DefaultSealing].
	Sealing encoder.Sealing
	// SnapshotFiles puts those files in the snapshot as they are. Without it, they are
	// first read back into memory, and the snapshot has the format that every release reads.
	SnapshotFiles bool
}

// Row is one row of a backfill's result.
type Row struct {
	// Number counts the input's rows from 0, those left out included.
	Number int64
	Event  *encoder.Event
	// Values has an entry for each of the spec's columns, and Support the n behind each.
	Values, Support []float64
	// Labels has each target's last standing label, or NaN. Mature is false
	// where a stream's horizon has not passed, so that the label might yet change.
	Labels []float64
	Mature []bool
}

var errUnsorted = errors.New("the input is not in order of time")

// Run does the backfill. A request that cannot work fails with a [*table.UsageError].
func (b Backfill) Run(ctx context.Context) (Summary, error) {
	if err := b.check(); err != nil {
		return Summary{}, err
	}
	sources, err := b.labelSources()
	if err != nil {
		return Summary{}, err
	}
	j, err := openJob(ctx, b.Files, b.Spec, b.Times, b.columns())
	if err != nil {
		return Summary{}, err
	}
	defer j.close()
	var inputs []outfile.Input
	for i := range sources {
		if err := sources[i].open(ctx, j); err != nil {
			return Summary{}, err
		}
		defer func() { _ = sources[i].in.Close() }() // at worst a temporary file stays
		inputs = append(inputs, sources[i].in)
	}
	if err := j.checkOutputs(inputs, b.Snapshot, b.Model); err != nil {
		return Summary{}, err
	}
	// Most inputs are sorted, and the only way to know is to read them. So the
	// one-pass way is tried first, and given up at the first row out of order.
	// It cannot wait for final labels, nor take back a visit.
	if !b.wantsFinalLabels() {
		if err := b.attempt(ctx, j, sources, (*backfillRun).stream); !errors.Is(err, errUnsorted) {
			return j.summary, err
		}
	}
	err = b.attempt(ctx, j, sources, (*backfillRun).sortAndJoin)
	return j.summary, err
}

func (b *Backfill) wantsFinalLabels() bool { return b.WithLabels || b.Visit != nil }

func (b *Backfill) check() error {
	switch err := encoder.CheckNoise(b.Noise); {
	case err != nil:
		return usagef("--noise: %v", err)
	case b.Snapshot != "" && b.Until == nil:
		return usagef("--snapshot needs --until, the time at which the live run takes over")
	case b.Snapshot == table.Stdio:
		return usagef("--snapshot needs a file, not standard output")
	case b.Until != nil && b.Spec.Time == "":
		return usagef("--until needs event.time in the config")
	}
	if b.WithLabels {
		if err := finallabel.Check(b.Spec); err != nil {
			return err
		}
	}
	return b.Spec.Validate()
}

func (b *Backfill) columns() []table.Column {
	columns := featureColumns(b.Spec)
	if b.WithLabels {
		columns = append(columns, finallabel.Columns(b.Spec)...)
	}
	return columns
}

// noLimit is later than any event or label.
const noLimit = math.MaxInt64

// backfillRun is one attempt at a backfill.
type backfillRun struct {
	*job
	options *Backfill
	sources []labelSource
	enc     *encoder.Encoder
	sealed  *logstore.Files
	noise   *encoder.Noise
	labels  *spill.Sorter
	// width is the number of the spec's columns.
	width int
	// shape is an event whose slices are as long as those of any other.
	shape *encoder.Event
	// until is the first time left out, or noLimit.
	until int64
	// latest is the time of the last event or label used.
	latest int64
	// holdsClock keeps labels from moving the encoder's clock.
	holdsClock bool
	// snapshot is where the snapshot waits until the other outputs are whole.
	snapshot *outfile.File
	model    *modelFile

	met          advice.MetConditions
	repeats      *codec.Repeats
	snapshotRows advice.SnapshotRows
	stragglers   advice.Stragglers
	labelPlaces  places
	// unmatched is nil if no target has a label stream.
	unmatched *unmatchedLabels
}

// attempt does the backfill from the start. What it has not committed, the next attempt or the job's close discards.
func (b *Backfill) attempt(ctx context.Context, j *job, sources []labelSource, encodeAll func(*backfillRun, context.Context) error) (err error) {
	r := &backfillRun{
		job: j, options: b, sources: sources, noise: encoder.NewNoise(b.Spec, b.Noise, b.RandomSeed),
		labels: spill.NewSorter(b.SortMemory), until: noLimit, latest: encoder.MinTime, width: len(b.Spec.Columns()),
		repeats: j.binder.(*codec.Binder).NewRepeats(), snapshotRows: advice.SnapshotRowsIn(j.binder.Fields()),
	}
	defer r.labels.Close()
	if b.Until != nil {
		r.until = *b.Until
	}
	if b.Snapshot != "" {
		// Find out now, not after the work, that the folder cannot be written.
		r.snapshot, err = outfile.Create(b.Snapshot)
		if err != nil {
			return b.snapshotError(err)
		}
		defer r.snapshot.Abort()
	}
	r.model, err = createModel(b.Model, b.Output.Stdout)
	if err != nil {
		return err
	}
	defer r.model.abort()
	r.enc, err = encoder.New(b.Spec)
	if err != nil {
		return err
	}
	r.sealed = logstore.Temp(ctx)
	defer r.sealed.Close()
	r.enc.UseFiles(r.sealed)
	if err := r.enc.StartSealing(cmp.Or(b.Sealing, encoder.DefaultSealing)); err != nil {
		return err
	}
	r.enc.Hooks.Unmatched = func(int, []byte) { j.summary.Unmatched++ }
	if len(sources) > 0 {
		r.unmatched = newUnmatchedLabels(len(b.Spec.Targets), b.SortMemory)
		defer r.unmatched.close()
		r.enc.Hooks.Missed = r.unmatched.noteMiss
	}
	if err := j.begin(ctx, b.Spec, b.Times); err != nil {
		return err
	}
	j.watch.Compare(r.enc.Vocabularies(), advice.InEarlierRows)
	j.watch.ExpectEveryField()
	if err := r.sortLabels(ctx); err != nil {
		return err
	}
	if err := encodeAll(r, ctx); err != nil {
		return err
	}
	for _, s := range sources {
		if !s.amongEvents {
			j.found.Add(s.in.Findings()...)
		}
	}
	if err := r.explainUnmatched(ctx); err != nil {
		return err
	}
	if b.Until == nil && b.wantsFinalLabels() {
		j.found.Add(r.stragglers.Findings(b.Spec)...)
	}
	j.found.Add(r.met.Findings(b.Spec)...)
	if err := j.commit(); err != nil {
		return err
	}
	if err := r.model.commit(); err != nil {
		return err
	}
	if b.Snapshot == "" {
		return nil
	}
	return b.snapshotError(r.snapshot.Commit())
}

func (b *Backfill) snapshotError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", b.Snapshot, err)
}

// finish saves the snapshot and the model, applies the labels after the last event, and
// closes the open events. It returns the time before which everything is known.
func (r *backfillRun) finish(ctx context.Context) (end int64, err error) {
	if r.snapshot != nil {
		if err := r.writeSnapshot(ctx); err != nil {
			return 0, err
		}
	}
	if err := r.model.freeze(r.enc); err != nil {
		return 0, err
	}
	if err := r.feedLabels(encoder.MaxTime); err != nil {
		return 0, err
	}
	end = r.latest + 1
	if r.options.Until != nil {
		end = r.until
	}
	r.enc.Finish(end)
	return end, r.enc.Err()
}

// writeSnapshot leaves the clock at the last event, as a live run does. Later labels wait in the state.
func (r *backfillRun) writeSnapshot(ctx context.Context) error {
	r.holdsClock = true
	if err := r.feedLabels(encoder.MaxTime); err != nil {
		return err
	}
	if !r.options.SnapshotFiles {
		if err := r.enc.Unseal(); err != nil {
			return err
		}
	}
	state, err := seed.HistoryWithFiles(r.enc, r.sealed, r.until, 0)
	if err != nil {
		return err
	}
	return r.options.snapshotError(statestore.StreamSnapshot(ctx, r.snapshot, []statestore.Source{state}))
}
