package starter

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// draft is what has been decided of a config. It can be rendered once the target is known,
// so that the sample is read by the very settings that are written.
type draft struct {
	*survey
	options Options
	names   namer
	derived []encoder.Derived

	// time is nil if there is none, and so are id, labelAt and stream.
	time        *eventTime
	id, labelAt *column
	stream      *labelStream
	// label has no type if there is no target.
	label targetGuess
	// labelField is the target's column, or a field derived from it.
	labelField string
	features   selection

	text     strings.Builder
	warnings []string
}

// derive adds a derived field, and returns the name that it got.
func (d *draft) derive(name, source string) string {
	name = d.names.take(name)
	d.derived = append(d.derived, encoder.Derived{Name: name, Expr: source})
	return name
}

func stemOf(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return identifier(stem)
}

func (d *draft) pipelineName() string {
	return cmp.Or(strings.ReplaceAll(stemOf(d.path), "_", "-"), "events")
}

// render writes the text and the warnings afresh, and loads the result.
func (d *draft) render() (*config.Config, error) {
	d.text.Reset()
	d.warnings = nil
	file := choose(d.path == table.Stdio, "standard input", filepath.Base(d.path))
	read := choose(d.rows == 0, "types and names only", fmt.Sprintf("%d rows", d.rows))
	d.line("# Guessed by streamenc init from %q (%s). Check each guess.", file, read)
	if d.unreadable > 0 {
		d.warn("", "%d of the rows cannot be read, so file commands need --rejects FILE. The first is %q.", d.unreadable, d.firstFault)
	}
	name := d.pipelineName()
	d.line("name: %s", scalar(name))
	d.writeEvent()
	if len(d.derived) > 0 {
		d.line("\nfields:")
	}
	for _, field := range d.derived {
		d.line("  %s: %s", scalar(field.Name), expression(field.Expr))
	}
	d.writeTarget()
	d.writeFeatures()
	d.line("\n# Only the live commands use these. They are the addresses of `streamenc dev`.")
	d.line("kafka:\n  brokers: [%q]\n  schema_registry: http://%s", d.options.Kafka, d.options.Registry)
	d.line("  input: %s\n  output: %s-encoded", scalar(name), name)
	d.line("redis:\n  url: redis://%s", d.options.Redis)
	c, err := config.Parse("the config", []byte(d.text.String()))
	if err != nil {
		return nil, fmt.Errorf("cannot describe %s: %w; write a config by hand", d.path, err)
	}
	return c, nil
}
