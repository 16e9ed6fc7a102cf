package batch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/internal/lookalike"
)

// Labels is a file, folder or glob of a label stream's records, in any order. It
// may be the events' own, if a where tells the two apart.
type Labels struct {
	// Target may be empty if only one target has a stream.
	Target string
	Path   string
	// Columns names the columns of CSV that has no header, with commas between.
	Columns string
}

// ParseLabels reads [TARGET=]FILE. A path such as day=1/labels.csv stays a
// path, unless a target has that name.
func ParseLabels(text string, spec encoder.Spec) Labels {
	name, path, found := strings.Cut(text, "=")
	if found && slices.ContainsFunc(spec.Targets, func(t encoder.Target) bool { return t.Name == name }) {
		return Labels{Target: name, Path: path}
	}
	return Labels{Path: text}
}

// TargetIn returns the index of the target that the labels are for.
func (l Labels) TargetIn(spec encoder.Spec) (int, error) {
	streams := streamsOf(spec)
	at := slices.IndexFunc(streams, func(i int) bool { return l.Target == spec.Targets[i].Name })
	switch {
	case len(streams) == 0:
		return 0, usagef("--labels %s: no target has labels: in the config; add that, or leave out --labels", l.Path)
	case l.Target == "" && len(streams) == 1:
		at = 0
	case at < 0:
		return 0, usagef("--labels %s: name a target that has labels:, as in --labels %s=FILE", l.Path, spec.Targets[streams[0]].Name)
	}
	return streams[at], nil
}

// labelSource is one input of a target's labels. In is nil until it is opened.
type labelSource struct {
	target  int
	path    string
	columns string
	// amongEvents means that the input is the events' too.
	amongEvents bool
	binder      *codec.LabelBinder
	in          *table.Input
}

// streamsOf returns the indexes of the targets whose labels come apart from their events.
func streamsOf(spec encoder.Spec) (streams []int) {
	for i, t := range spec.Targets {
		if t.Stream != nil {
			streams = append(streams, i)
		}
	}
	return streams
}

// labelSources gives each file its target, and checks that every stream has one.
func (b *Backfill) labelSources() ([]labelSource, error) {
	var sources []labelSource
	for _, l := range b.Labels {
		target, err := l.TargetIn(b.Spec)
		if err != nil {
			return nil, err
		}
		amongEvents := l.Path == b.Input && b.Spec.Where != ""
		isTaken := b.Input == l.Path || slices.ContainsFunc(sources, func(s labelSource) bool { return s.path == l.Path })
		if l.Path == table.Stdio && isTaken && !amongEvents {
			return nil, usagef("only one of the inputs can be standard input")
		}
		binder, err := codec.NewLabelBinder(b.Spec.Targets[target], b.Times)
		if err != nil {
			return nil, err
		}
		sources = append(sources, labelSource{target: target, path: l.Path, columns: l.Columns, amongEvents: amongEvents, binder: binder})
	}
	for _, i := range streamsOf(b.Spec) {
		if name := b.Spec.Targets[i].Name; !slices.ContainsFunc(sources, func(s labelSource) bool { return s.target == i }) {
			return nil, usagef("the labels of target %s come apart from the events; give their file with --labels %s=FILE, "+
				"which may be the input itself", name, name)
		}
	}
	return sources, nil
}

func (s *labelSource) open(ctx context.Context, j *job) (err error) {
	// A label file's own extension goes before the format given for the events.
	options := table.Options{Fallback: j.InputFormat, Stdin: j.Stdin, Fields: s.binder.Fields(), Derived: s.binder.Derived()}
	options.CSV = j.CSV.WithColumns(s.columns)
	options.Numbers = numberFields(s.binder)
	if s.amongEvents {
		s.in, err = j.in.Reopen(ctx, s.path, options)
	} else {
		s.in, err = table.Open(ctx, s.path, options)
	}
	return expr.InLabels(err)
}

// sortLabels reads every label before r.until into r.labels.
func (r *backfillRun) sortLabels(ctx context.Context) error {
	var first int64
	for _, s := range r.sources {
		records, err := r.readLabels(ctx, s, first)
		if err != nil {
			return expr.InLabels(err)
		}
		first += records
	}
	r.summary.Labels = r.labels.Count()
	return r.labels.Finish()
}

// readLabels numbers a source's records from first on, and returns how many it has.
func (r *backfillRun) readLabels(ctx context.Context, s labelSource, first int64) (records int64, err error) {
	var (
		arrival    encoder.Arrival
		scratch    []byte
		record     spill.Record
		sieve      lookalike.Sieve
		filtered   int64
		passedOver int64
	)
	repeats := s.binder.NewRepeats()
	lookalikes := lookalike.New(s.binder)
	err = s.in.NewReader().Each(ctx, func(b *table.Batch) (err error) {
		r.labelPlaces.note(b, first+records)
		for i := range b.Len() {
			var bindErr error
			if !b.Dropped(i) {
				scratch, bindErr = s.binder.Bind(b.Values(i), &arrival, scratch[:0])
			}
			if b.Dropped(i) && r.passesOver(s, b, i) {
				passedOver++
			} else if errors.Is(bindErr, codec.ErrFiltered) {
				filtered++
			} else if b.Dropped(i) || bindErr != nil {
				err = r.reject(b, i, bindErr)
			} else if arrival.Time < r.until {
				r.at = cursor{&r.labelPlaces, first + records}
				r.watch.Label(s.target, &arrival)
				r.watch.RepeatedHour(repeats.InLabel(b.Values(i), &arrival))
				r.unmatched.expect(arrival.ID)
				record = numberedLabel{first + records, arrival.Time, s.target, arrival.ID}.appendTo(record[:0])
				record.PutFloat(arrival.Value)
				err = r.labels.Add(arrival.Time, record)
			}
			if err != nil {
				return err
			}
			records++
		}
		lookalikes.Sift(b, nil, &sieve)
		lookalikes.LookAt(b, nil, &sieve)
		r.Progress("reading labels", b.Progress, s.in.Size())
		return nil
	})
	if !s.amongEvents {
		r.summary.FilteredLabels += filtered
	}
	if filtered > 0 && filtered == records-passedOver {
		r.found.Add(advice.AllFiltered(fmt.Sprintf("in %s, targets.%s.labels.where", s.path, r.spec.Targets[s.target].Name), filtered))
	}
	if records == 0 && err == nil {
		slog.Warn("the labels have no rows", "path", s.path)
	}
	for _, mistake := range lookalikes.Findings() {
		if r.found.Find(mistake) == nil { // targets may share a file
			r.found.Add(mistake)
		}
	}
	return records, err
}

// passesOver reports whether a row that cannot be read is no fault of the labels.
// One that is among the events is set aside once, with them.
func (r *backfillRun) passesOver(s labelSource, b *table.Batch, i int) bool {
	fault, ok := errors.AsType[*table.RowError](b.Err(i))
	return ok && fault.Field == "" && (s.amongEvents || r.skipTombstones && b.IsNull(i))
}

// feedLabels gives the encoder the labels up to a time, that one included.
func (r *backfillRun) feedLabels(upTo int64) error {
	for r.labels.Key() <= upTo {
		record := r.labels.Record()
		label := readNumberedLabel(&record)
		arrival := encoder.Arrival{Time: label.time, Value: record.Float(), ID: label.id}
		r.at = cursor{&r.labelPlaces, label.number}
		r.stragglers.Note(label.time, r.at.String)
		if err := r.unmatched.noteLabel(label); err != nil {
			return err
		}
		// No event comes before this label. Moving the clock keeps a long run of
		// labels with no event among them from piling up in memory.
		if !r.holdsClock {
			r.enc.Advance(arrival.Time)
		}
		r.latest = max(r.latest, arrival.Time)
		if err := r.enc.Arrive(label.target, arrival); err != nil {
			return err
		}
		if err := r.labels.Advance(); err != nil {
			return err
		}
	}
	return nil
}
