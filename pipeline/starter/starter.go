// Package starter writes a first config for a data file or an Avro schema.
//
// Each guess is written beside the setting that it led to, and what was seen
// but not used is there as a comment, so that the config can be read and corrected.
package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/suggest"
)

// Options say what to write a config for.
type Options struct {
	// Input is an .avsc file, or a file, folder or glob of data, or "-" for Stdin.
	Input  string
	Format table.Format
	CSV    table.CSV
	Stdin  io.Reader
	// Target is the field that holds the label.
	Target string
	// Kafka, Registry and Redis are the servers' HOST:PORT.
	Kafka, Registry, Redis string
	// Progress, if set, is told how much of the input has been read.
	Progress func(stage string, done, total int64)
}

// Config is a starter config.
type Config struct {
	YAML string
	// Rows is 0 for a schema.
	Rows int64
	// Warnings are about the input's files, and then the comments in YAML that should not be missed.
	Warnings []string
}

// Write reads the whole input, and returns a config for it.
func Write(ctx context.Context, o Options) (Config, error) {
	if o.Target == "" {
		return Config{}, &table.UsageError{Problem: "--target is empty; name the field that holds the label"}
	}
	read := readData
	if strings.EqualFold(filepath.Ext(o.Input), ".avsc") {
		read = readSchema
	}
	s, err := read(ctx, o)
	if err != nil {
		return Config{}, err
	}
	d := &draft{survey: s, options: o}
	if err := d.compose(); err != nil {
		return Config{}, err
	}
	if _, err := config.Parse("the config", []byte(d.text.String())); err != nil {
		return Config{}, fmt.Errorf("cannot describe %s: %w; write a config by hand", o.Input, err)
	}
	return Config{YAML: d.text.String(), Rows: s.rows, Warnings: append(s.ofFiles, d.warnings...)}, nil
}

// survey is what is known of an input.
type survey struct {
	columns []*column
	target  *column
	labels  labelSet
	// ofFiles has the warnings about how the files are read.
	ofFiles []string
	// rows is 0 for a schema. Unreadable counts the rows apart from those.
	rows, unreadable int64
	firstFault       error
}

func newSurvey(fields []table.Field, o Options) (*survey, error) {
	s := &survey{}
	var names []string
	for _, f := range fields {
		s.columns = append(s.columns, newColumn(f, len(fields)))
		names = append(names, f.Name)
	}
	at := slices.Index(names, o.Target)
	if at < 0 {
		at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), o.Target) })
	}
	if at >= 0 {
		s.target = s.columns[at]
		return s, nil
	}
	cure := "name one that holds a single value"
	if near := suggest.Near(o.Target, names); len(near) > 0 {
		cure = fmt.Sprintf("did you mean %q?", near[0])
	}
	return nil, fmt.Errorf("%s: there is no field %q; %s", o.Input, o.Target, cure)
}

func readSchema(_ context.Context, o Options) (*survey, error) {
	file, err := os.Open(o.Input)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, table.MaxRecord+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(text) > table.MaxRecord {
		return nil, fmt.Errorf("%s: a schema may have at most %d MiB", o.Input, table.MaxRecord>>20)
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a self-contained Avro schema: %w", o.Input, err)
	}
	fields, err := table.SchemaFields(schema.JSON())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Input, err)
	}
	s, err := newSurvey(fields, o)
	if err != nil {
		return nil, err
	}
	for _, c := range s.columns {
		c.assumeFromType()
	}
	return s, nil
}

// readData reads every row: a class or a bad time that only the last one has
// would make the config fail.
func readData(ctx context.Context, o Options) (*survey, error) {
	in, err := table.Open(ctx, o.Input, table.Options{Format: o.Format, CSV: o.CSV, Stdin: o.Stdin, Fields: []string{o.Target}})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	fields, err := in.SelectAll(ctx)
	if err != nil {
		return nil, err
	}
	s, err := newSurvey(fields, o)
	if err != nil {
		return nil, err
	}
	target := slices.Index(s.columns, s.target)
	err = in.NewReader().Each(ctx, func(b *table.Batch) error {
		for i := range b.Len() {
			if b.Dropped(i) {
				s.unreadable++
				if s.firstFault == nil {
					s.firstFault = b.Err(i)
				}
				continue
			}
			s.rows++
			values := b.Values(i)
			labelled := s.labels.add(&values[target])
			for j, c := range s.columns {
				present := c.add(values[j : j+1])
				if labelled && !present {
					c.missingWithLabel++
				}
			}
		}
		if o.Progress != nil {
			o.Progress("reading", b.Progress, in.Size())
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case s.rows == 0 && s.firstFault != nil:
		return nil, s.firstFault
	case s.rows == 0:
		return nil, fmt.Errorf("%s has no rows to guess from; give a file with some, or an .avsc schema", o.Input)
	}
	for _, f := range in.Findings() {
		s.ofFiles = append(s.ofFiles, f.String())
	}
	return s, nil
}
