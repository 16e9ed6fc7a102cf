// Package demo runs the real pipeline, over sockets, on servers that live in
// this process, and says what happened in words that need no background.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"unicode"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/avroname"
	"github.com/streamenc/streamenc/internal/embedded"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/feed"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/live"
	"github.com/streamenc/streamenc/pipeline/step"
)

// outcome is what a pipeline made of its input.
type outcome struct {
	live.Summary
	verified int
}

// record is an output record. Numbers keep their text.
type record map[string]any

// fileWarner logs a file's mistakes. It leaves out disorder, of which the demo tells by its late events.
type fileWarner struct{}

func (fileWarner) Warn(f feed.Finding) {
	if f.Kind != finding.Unsorted {
		slog.Warn(f.String())
	}
}

// perform publishes the files, runs the config to their end, verifies the
// output, and gives each of its records to see.
func perform(ctx context.Context, c *config.Config, files []feed.PublishOptions, see func(record)) (o outcome, err error) {
	servers, err := embedded.Start(embedded.Options{})
	if err != nil {
		return o, err
	}
	defer servers.Close()
	c.UseServers(servers.Kafka, servers.Registry, servers.Redis)
	c.HTTP.Listen = ""
	quiet := slog.New(slog.DiscardHandler)
	connected, err := history.Connect(ctx, c, quiet)
	if err != nil {
		return o, err
	}
	defer connected.Close()

	for _, file := range files {
		// The file's Topic names its target, since the config may not name topics.
		file.Topic = c.LabelTopic(file.Topic)
		file.Warner = fileWarner{}
		if _, err := feed.Publish(ctx, c, file); err != nil {
			return o, err
		}
	}
	for _, topic := range history.InputsOf(c) {
		if _, err := connected.Cluster.Ensure(ctx, topic, 1, nil, nil); err != nil {
			return o, err
		}
	}
	if o.Summary, err = live.Run(ctx, c, live.Options{UntilEnd: true, Logger: quiet}); err != nil {
		return o, err
	}
	report, err := connected.Verify(ctx, nil)
	o.verified = report.Events
	if err != nil {
		return o, err
	}
	return o, readOutput(ctx, c, see)
}

func readOutput(ctx context.Context, c *config.Config, see func(record)) error {
	lines, into := io.Pipe()
	defer func() { _ = lines.Close() }()
	go func() { into.CloseWithError(feed.Tail(ctx, c, feed.TailOptions{UntilEnd: true}, into)) }()
	decoder := json.NewDecoder(lines)
	decoder.UseNumber()
	for {
		var r record
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		see(r)
	}
}

// cell returns a field as a table shows it. A dotted name reaches into nested records.
func (r record) cell(name string) string {
	value, found := r[name]
	if !found {
		value, found = r[avroname.Safe(name)]
	}
	if outer, inner, dotted := strings.Cut(name, "."); !found && dotted {
		nested, _ := r[outer].(map[string]any)
		return record(nested).cell(inner)
	}
	switch text := fmt.Sprint(value); {
	case value == nil:
		return "-"
	case strings.ContainsFunc(text, unicode.IsControl):
		return strconv.Quote(text)
	default:
		return text
	}
}

func (r record) number(name string) float64 {
	n, _ := strconv.ParseFloat(r.cell(name), 64)
	return n
}

func (o outcome) describe(w io.Writer, events, labels string) {
	_, _ = fmt.Fprintf(w, "%d %s", o.Events, events)
	if o.Labels > 0 {
		_, _ = fmt.Fprintf(w, " and %d %s", o.Labels, labels)
	}
	_, _ = fmt.Fprintf(w, " went in, and %d %s came out with features, once each.\n", o.Encoded, events)
	for reason, n := range o.Rejected {
		if n > 0 {
			_, _ = fmt.Fprintf(w, "%d records went to the dead-letter topic as %v.\n", n, step.Reason(reason))
		}
	}
	_, _ = fmt.Fprintf(w, "verify recomputed all %d from Kafka and got the same bits.\n", o.verified)
}
