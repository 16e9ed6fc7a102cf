// Package batch runs the encoder over files: backfills, fits and transforms.
//
// A job's outputs appear whole or not at all, and never replace one of its inputs.
package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/outfile"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/internal/lookalike"
)

// Files says what a job reads and writes.
type Files struct {
	// Input is a file, a folder, a glob, or "-" for Stdin.
	Input       string
	InputFormat table.Format
	// CSV says how to read an Input of that format.
	CSV   table.CSV
	Stdin io.Reader
	// Output gets the rows and their features. With no Path, none are written.
	Output table.Output
	// Rejects, if set, gets the invalid rows, which otherwise fail the job.
	Rejects string
	// Keep lists other files that no output may replace, such as the config.
	Keep []string
	// Reserve lists files that the caller will write. They are checked as outputs are.
	Reserve []string
	// Progress, if set, is told how far each stage has got. Calls never overlap.
	Progress func(stage string, done, total int64)
	// Warn, if set, is told of each mistake that the data shows, once all of it has been read.
	Warn func(Finding)
	// Strict makes such a mistake fail the job.
	Strict bool
	// Unseen, if set, is told by [Transform] how many rows had a category that the model lacks, for each feature.
	Unseen func(feature string, rows int64)
}

// Finding is a mistake that the data shows, with a count, an example and the cure.
type Finding = finding.Finding

// Summary counts what a job did.
type Summary struct {
	// Rows counts the input rows that got features.
	Rows int64
	// Rejected counts the invalid rows of events and labels. Empty counts the input rows with nothing in them,
	// such as tombstones.
	Rejected, Empty int64
	// Duplicates and AfterUntil count the input rows left out for those reasons.
	Duplicates, AfterUntil int64
	// Labels counts the label records used, and Unmatched those that found no event.
	Labels, Unmatched int64
	// FilteredRows and FilteredLabels count the records that event.where and labels.where left out.
	FilteredRows, FilteredLabels int64
	// Unsorted is true if the input was not in order of time.
	Unsorted bool
}

func usagef(format string, args ...any) error {
	return &table.UsageError{Problem: fmt.Sprintf(format, args...)}
}

// job is what the kinds of job share: an input whose rows become events, and the outputs.
type job struct {
	Files
	in      *table.Input
	spec    encoder.Spec
	binder  rowBinder
	columns []table.Column
	// skipTombstones leaves out the rows that are null, of events and of labels.
	skipTombstones bool

	writer  *table.Writer
	rejects *table.RejectWriter
	summary Summary
	// found has the mistakes that this attempt has seen. No stage of a pass may add to it.
	found finding.List
	// watch looks for most of them, in one stage at a time. It is looking at the row at.
	watch  *advice.Watch
	at     cursor
	places places
	// lookalikes looks at the rows as they are bound.
	lookalikes *lookalike.Watch
}

// fieldLister is any of codec's binders.
type fieldLister interface {
	Fields() []string
	TextFields() []string
}

// rowBinder is a [codec.Binder] or a [codec.ReadBinder].
type rowBinder interface {
	fieldLister
	Derived() []string
	TextFields() []string
	ComparedWith(field string) []string
	Bind(values []codec.Value, ev *encoder.Event, scratch []byte) ([]byte, error)
}

func featureColumns(spec encoder.Spec) (columns []table.Column) {
	nullable := spec.Nullable()
	for i, name := range spec.Columns() {
		columns = append(columns, table.Column{Name: name, Nullable: nullable[i]})
	}
	return columns
}

// openJob opens the input for reading the fields of a spec. The caller must close the job.
func openJob(ctx context.Context, files Files, spec encoder.Spec, times codec.TimeOptions, columns []table.Column) (*job, error) {
	binder, err := codec.NewBinder(spec, times)
	if err != nil {
		return nil, err
	}
	return openJobWith(ctx, files, spec, binder, columns)
}

func openJobWith(ctx context.Context, files Files, spec encoder.Spec, binder rowBinder, columns []table.Column) (*job, error) {
	options := table.Options{Format: files.InputFormat, CSV: files.CSV, Stdin: files.Stdin, Fields: binder.Fields(), Derived: binder.Derived()}
	options.Numbers = numberFields(binder)
	for _, c := range columns {
		if files.Output.Path != "" {
			options.Adds = append(options.Adds, c.Name)
		}
	}
	in, err := table.Open(ctx, files.Input, options)
	if err != nil {
		return nil, err
	}
	if files.Progress == nil {
		files.Progress = func(string, int64, int64) {}
	}
	return &job{Files: files, in: in, binder: binder, columns: columns, skipTombstones: spec.SkipTombstones}, nil
}

// numberFields lists the fields that a binder reads, but not for their spelling.
func numberFields(binder fieldLister) []string {
	spelled := binder.TextFields()
	return slices.DeleteFunc(binder.Fields(), func(name string) bool { return slices.Contains(spelled, name) })
}

// checkOutputs refuses outputs that would replace an input or each other.
func (j *job) checkOutputs(inputs []outfile.Input, others ...string) error {
	outputs := slices.Concat(others, j.Reserve, []string{j.Output.Path, j.Rejects})
	if err := outfile.Check(outputs, append(inputs, j.in, outfile.Paths(j.Keep))...); err != nil {
		return usagef("%v", err)
	}
	return nil
}

// SameFile says whether two paths name one file, which need not exist yet.
//
// Deprecated: jobs check their own outputs. List other files in [Files.Keep].
func SameFile(a, b string) bool { return outfile.Same(a, b) }

// begin starts the outputs, the counts and the watch afresh.
func (j *job) begin(ctx context.Context, spec encoder.Spec, times codec.TimeOptions) (err error) {
	j.abort()
	j.summary = Summary{}
	j.found = nil
	j.watch = advice.NewWatch(spec, times, j.at.String)
	j.lookalikes = lookalike.NewForEvents(j.binder, spec)
	j.spec = spec
	j.places = places{}
	if j.Output.Path != "" {
		j.writer, err = j.in.NewWriter(ctx, j.Output, j.columns)
		if err != nil {
			return err
		}
	}
	if j.Rejects != "" {
		j.rejects, err = table.NewRejectWriter(table.Output{Path: j.Rejects, Stdout: j.Output.Stdout, ForSpreadsheet: j.Output.ForSpreadsheet})
	}
	return err
}

// watching returns the watch, aimed at a row of the input.
func (j *job) watching(row int64) *advice.Watch {
	j.at = cursor{&j.places, row}
	return j.watch
}

// warn tells of the mistakes found, and fails if there are any and the job is strict.
func (j *job) warn() error {
	evidence := j.watch.Take()
	j.found.Add(evidence.Findings(j.spec, 1)...)
	if s := j.summary; s.FilteredRows > 0 && s.Rows+s.Rejected+s.AfterUntil == 0 {
		j.found.Add(advice.AllFiltered("event.where", s.FilteredRows))
	}
	j.found.Add(j.lookalikes.Findings()...)
	j.found.Add(j.in.Findings()...)
	for _, f := range j.found {
		if j.Warn != nil {
			j.Warn(f)
		}
	}
	if j.Strict {
		return j.found.Refusal()
	}
	return nil
}

func (j *job) commit() error {
	if err := j.warn(); err != nil {
		return err
	}
	if j.writer != nil {
		if err := j.writer.Commit(); err != nil {
			return err
		}
	}
	if j.rejects != nil {
		return j.rejects.Commit()
	}
	return nil
}

func (j *job) abort() {
	if j.writer != nil {
		j.writer.Abort()
	}
	if j.rejects != nil {
		j.rejects.Abort()
	}
	j.writer = nil
	j.rejects = nil
}

// close discards whatever was not committed.
func (j *job) close() {
	j.abort()
	_ = j.in.Close() // at worst a temporary file stays
}

// reject deals with a row that could not be read, or that binding failed for.
func (j *job) reject(b *table.Batch, i int, bindErr error) error {
	if fault := new(codec.FieldError); errors.As(bindErr, &fault) {
		b.Reject(i, fault.Field, fault.Problem)
	} else if bindErr != nil {
		return bindErr
	}
	if j.rejects == nil {
		return fmt.Errorf("%w (to set bad rows aside and go on, add --rejects FILE)", b.Err(i))
	}
	j.summary.Rejected++
	return j.rejects.Write(b, i)
}
