package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/avroname"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/feed"
)

// shownRows is how many of a file's events are printed.
const shownRows = 5

// File runs a config on a file of events and any files of labels, whatever
// servers the config names, and shows the last few events.
func File(ctx context.Context, w io.Writer, c *config.Config, events feed.PublishOptions, labels []batch.Labels) error {
	spec := c.Spec()
	events.Key, events.Partitions = c.PartitionedBy, c.Shards
	files := []feed.PublishOptions{events}
	for _, file := range labels {
		target, err := file.TargetIn(spec)
		if err != nil {
			return err
		}
		if file.Path == events.Input && c.LabelsAmongEvents(spec.Targets[target].Name) {
			continue
		}
		files = append(files, feed.PublishOptions{Input: file.Path, CSV: events.CSV.WithColumns(file.Columns), Topic: spec.Targets[target].Name})
	}
	var last []record
	o, err := perform(ctx, c, files, func(r record) { last = append(last[max(0, len(last)+1-shownRows):], r) })
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "The last events through an embedded Kafka, with their categories and features:\n\n  %s\n",
		strings.Join(append(spec.Fields(), spec.Columns()...), "\t"))
	for _, r := range last {
		var cells []string
		for _, field := range spec.Fields() {
			cells = append(cells, r.cell(field))
		}
		for _, column := range avroname.TakeAll(spec.Columns(), map[string]bool{}) {
			cells = append(cells, fmt.Sprintf("%.4g", r.number(column)))
		}
		_, _ = fmt.Fprintf(table, "  %s\n", strings.Join(cells, "\t"))
	}
	_, _ = fmt.Fprintln(table)
	o.describe(table, "events", "labels")
	if o.Late > 0 {
		_, _ = fmt.Fprintf(table, "%d events were late, since the file is not in order of time. backfill would sort it.\n", o.Late)
	}
	if spec.Time == "" {
		_, _ = fmt.Fprintln(table, "The config has no event.time, so an event's time was when it was published, and many tie.")
	}
	return table.Flush()
}
