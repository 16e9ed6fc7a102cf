// Package starter writes a first config for a data file or an Avro schema.
//
// It guesses the time, the id and the target from names and values. It then measures
// features on a sample, with the encoder itself, and keeps those that add something.
// Each reason is written beside the setting that it led to, and what was seen but not
// used is there as a comment, so that the config can be read and corrected.
// The same input always gives the same config.
package starter

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec/table"
)

// Options say what to write a config for.
type Options struct {
	// Input is an .avsc file, or a file, folder or glob of data, or "-" for Stdin.
	Input  string
	Format table.Format
	CSV    table.CSV
	Stdin  io.Reader
	// Target is the field that holds the label. With Labels it is one of theirs,
	// or else only the target's name. With neither, the config has no target.
	Target string
	// Labels is a file, folder or glob of labels that come apart from their events, each with an id and a time.
	Labels string
	// LabelColumns names their columns, with commas between, if they are CSV with no header.
	LabelColumns string
	// Delay is how long after its event a label in Target is known. Zero leaves that to be guessed.
	Delay time.Duration
	// Kafka, Registry and Redis are the servers' HOST:PORT.
	Kafka, Registry, Redis string
	// Progress, if set, is told how far each stage has got.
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
	if err := o.check(); err != nil {
		return Config{}, err
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	events, err := surveyEvents(ctx, o)
	if err != nil {
		return Config{}, err
	}
	defer events.close()
	d := &draft{survey: events, options: o}
	defer func() { d.stream.close() }()
	for _, step := range []func(context.Context) error{d.findEvent, d.findTarget, d.findFeatures} {
		if err := step(ctx); err != nil {
			return Config{}, err
		}
	}
	if _, err := d.render(); err != nil {
		return Config{}, err
	}
	warnings := events.findings()
	if d.stream != nil && !d.stream.amongEvents {
		warnings = append(warnings, d.stream.findings()...)
	}
	return Config{YAML: d.text.String(), Rows: events.rows, Warnings: slices.Concat(warnings, d.warnings)}, nil
}

func (o Options) check() error {
	var problem string
	switch {
	case o.Delay != 0 && (o.Labels != "" || o.Target == ""):
		problem = "--delay is for a label in the events' own rows; give it with --target, and without --labels"
	case o.Labels == table.Stdio && o.Input == table.Stdio:
		problem = "only one of the inputs can be standard input"
	case o.LabelColumns != "" && o.Labels == "":
		problem = "--label-columns needs --labels FILE"
	default:
		return nil
	}
	return &table.UsageError{Problem: problem}
}

func isSchema(path string) bool { return strings.EqualFold(filepath.Ext(path), ".avsc") }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
