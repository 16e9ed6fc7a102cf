package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/internal/suggest"
)

// Past its first closeRows, a column that is no id, time or label is looked at in one row of every stride.
// The stride is prime, so that it seldom keeps step with a pattern in the rows.
const closeRows, stride = 30_000, 13

// survey is what is known of an input, of events or of labels.
type survey struct {
	path string
	// in is nil for a schema.
	in       *table.Input
	progress func(stage string, done, total int64)
	columns  []*column
	// changes is nil unless the records are a table's changes.
	changes *changes
	// target is nil if the input has no labels.
	target *column
	labels labelSet
	// rows is 0 for a schema. Unreadable counts the rows apart from those.
	rows, unreadable int64
	firstFault       error
}

func surveyEvents(ctx context.Context, o Options) (*survey, error) {
	options := table.Options{Format: o.Format, CSV: o.CSV, Stdin: o.Stdin}
	hasLabels := o.Labels == "" && o.Target != ""
	if hasLabels {
		options.Fields = []string{o.Target}
	}
	s, err := openSurvey(ctx, o.Input, options, o.Progress)
	if err != nil {
		return nil, err
	}
	s.changes = changesIn(s.names(), newRowOps)
	s.target = s.find(o.Target)
	if hasLabels && s.target == nil {
		cure := "name one that holds a single value"
		if near := suggest.Near(o.Target, s.names()); len(near) > 0 {
			cure = fmt.Sprintf("did you mean %q?", near[0])
		}
		err = fmt.Errorf("%s: there is no field %q; %s", o.Input, o.Target, cure)
	} else {
		err = s.read(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// openSurvey finds an input's columns. The result must be closed.
func openSurvey(ctx context.Context, path string, options table.Options, progress func(string, int64, int64)) (_ *survey, err error) {
	s := &survey{path: path, progress: progress}
	var fields []table.Field
	if isSchema(path) {
		fields, err = schemaFields(path)
	} else {
		s.in, err = table.Open(ctx, path, options)
		if err != nil {
			return nil, err
		}
		fields, err = s.in.SelectAll(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	for _, f := range fields {
		s.columns = append(s.columns, newColumn(f, len(fields)))
	}
	return s, nil
}

func schemaFields(path string) ([]table.Field, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, table.MaxRecord+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(text) > table.MaxRecord {
		return nil, fmt.Errorf("%s: a schema may have at most %d MiB", path, table.MaxRecord>>20)
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a self-contained Avro schema: %w", path, err)
	}
	fields, err := table.SchemaFields(schema.JSON())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fields, nil
}

func (s *survey) close() {
	if s.in != nil {
		_ = s.in.Close() // at worst a temporary file stays
	}
}

func (s *survey) findings() (warnings []string) {
	if s.in != nil {
		for _, f := range s.in.Findings() {
			warnings = append(warnings, f.String())
		}
	}
	return warnings
}

func (s *survey) names() (names []string) {
	for _, c := range s.columns {
		names = append(names, c.Name)
	}
	return names
}

// find returns the column with a name, if need be in another letter case, or nil.
func (s *survey) find(name string) *column {
	at := slices.Index(s.names(), name)
	if at < 0 {
		at = slices.IndexFunc(s.columns, func(c *column) bool { return strings.EqualFold(strings.TrimSpace(c.Name), name) })
	}
	if at < 0 || name == "" {
		return nil
	}
	return s.columns[at]
}

// usable lists the columns, but for the target, that describe the event and that a config can name.
func (s *survey) usable() []*column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c *column) bool {
		return c == s.target || !writable(c.Name) || s.changes != nil && !s.changes.isInRow(c.Name)
	})
}

// read looks at every row: a class or a bad time that only the last one has would make the config fail.
func (s *survey) read(ctx context.Context) error {
	if s.in == nil {
		for _, c := range s.columns {
			c.assumeFromType()
		}
		return nil
	}
	target := slices.Index(s.columns, s.target)
	err := s.each(ctx, "reading", func(_ int64, values []codec.Value) {
		s.rows++
		var labelled, positive bool
		if target >= 0 {
			labelled, positive = s.labels.add(&values[target])
		}
		looksAtAll := s.rows <= closeRows || s.rows%stride == 0
		for j, c := range s.columns {
			if (looksAtAll || c.needsEveryRow()) && !c.add(values[j:j+1]) && labelled {
				c.missingWithLabel++
				c.missingWithPositive += choose[int64](positive, 1, 0)
			}
		}
	})
	switch {
	case err != nil || s.rows > 0:
		return err
	case s.firstFault != nil:
		return s.firstFault
	case s.changes != nil:
		return fmt.Errorf("%s has no new rows among its changes; give a file with some inserts, or an .avsc schema", s.path)
	}
	return fmt.Errorf("%s has no rows to guess from; give a file with some, or an .avsc schema", s.path)
}

// each gives the rows that can be read, numbered from 0, with a value for each column. It counts the others.
func (s *survey) each(ctx context.Context, stage string, do func(row int64, values []codec.Value)) error {
	var row int64
	s.unreadable = 0
	return s.in.NewReader().Each(ctx, func(b *table.Batch) error {
		for i := range b.Len() {
			switch {
			case s.changes != nil && b.IsNull(i):
			case b.Dropped(i):
				s.unreadable++
				if s.firstFault == nil {
					s.firstFault = b.Err(i)
				}
			case s.changes == nil || s.changes.takes(b.Values(i)):
				do(row, b.Values(i))
				row++
			}
		}
		s.progress(stage, b.Progress, s.in.Size())
		return nil
	})
}

// picker returns a function that picks some fields out of a row, as a binder takes them. It reuses its result.
func (s *survey) picker(fields []string) func([]codec.Value) []codec.Value {
	names := s.names()
	places := make([]int, len(fields))
	for i, name := range fields {
		places[i] = slices.Index(names, name)
	}
	picked := make([]codec.Value, len(fields))
	return func(values []codec.Value) []codec.Value {
		for i, place := range places {
			picked[i] = values[place]
		}
		return picked
	}
}
