package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// inputFlags adds the flags of a command that reads a table.
func inputFlags(cmd *cobra.Command, files *batch.Files) {
	flags := cmd.Flags()
	flags.StringVarP(&files.Input, "input", "i", "", "the `path` to read: a file, a folder, a glob, or - for standard input")
	formatFlags(cmd, &files.InputFormat, &files.CSV)
	cobra.CheckErr(cmd.MarkFlagRequired("input"))
}

// formatFlags adds the flags that say how an input's files are read.
func formatFlags(cmd *cobra.Command, format *table.Format, csv *table.CSV) {
	flags := cmd.Flags()
	flags.Var(format, "input-format", "csv, tsv, jsonl, avro or parquet, if the extension does not say")
	flags.BoolVar(&csv.NoHeader, "no-header", false, "the CSV input has no header; its columns are c1, c2 and so on")
	flags.StringVar(&csv.Columns, "columns", "", "the CSV input has no header; its columns have these `names`, with commas between")
	flags.BoolVar(&csv.BackslashQuotes, "backslash-quotes", false, `in CSV, read \" inside quotes as a quote, as Spark writes it`)
}

// labelsFlag adds --labels and --label-columns. The result reads them, given the config that names the targets.
// Labels that are on the events' topic are in the events' file, unless the flag says otherwise.
func labelsFlag(cmd *cobra.Command, input *string) func(*config.Config) []batch.Labels {
	columns := cmd.Flags().String("label-columns", "", "the CSV label files have no header; their columns have these `names`")
	texts := cmd.Flags().StringArray("labels", nil, "a label stream's records, as `[TARGET=]FILE`; may be repeated")
	return func(c *config.Config) (labels []batch.Labels) {
		for _, text := range *texts {
			file := batch.ParseLabels(text, c.Spec())
			file.Columns = *columns
			labels = append(labels, file)
		}
		spec := c.Spec()
		for i, t := range spec.Targets {
			isGiven := slices.ContainsFunc(labels, func(l batch.Labels) bool {
				target, err := l.TargetIn(spec)
				return err == nil && target == i
			})
			if c.LabelsAmongEvents(t.Name) && !isGiven {
				labels = append(labels, batch.Labels{Target: t.Name, Path: *input})
			}
		}
		return labels
	}
}

// loadForFiles loads a config that must suit files, and keeps the job from overwriting its files.
func loadForFiles(cmd *cobra.Command, path string, files *batch.Files) (*config.Config, error) {
	c, err := loadAndWarn(cmd, path)
	if err != nil {
		return nil, err
	}
	files.Keep = c.Files()
	return c, c.RequireFiles()
}

// fileFlags adds the flags of a command that reads a table and writes it back with features.
func fileFlags(cmd *cobra.Command, files *batch.Files) {
	inputFlags(cmd, files)
	flags := cmd.Flags()
	flags.StringVarP(&files.Output.Path, "output", "o", "", "the `file` to write, or - for standard output")
	flags.Var(&files.Output.Format, "output-format", "the same for the output; add .gz or .zst to compress text")
	flags.StringVar(&files.Rejects, "rejects", "", "put invalid rows, and any unmatched labels, in this `file`, and go on")
	strictFlag(cmd, &files.Strict)
	flags.BoolVar(&files.Output.ForSpreadsheet, "for-spreadsheet", false, "keep CSV cells that would run as formulas as text")
}

func strictFlag(cmd *cobra.Command, strict *bool) {
	cmd.Flags().BoolVar(strict, "strict", false, "fail, and write nothing, if the data shows a mistake")
}

// startFileJob connects a job to the terminal. The function that it returns takes
// the job's result, and prints the summary, which starts with verb.
func startFileJob(cmd *cobra.Command, files *batch.Files, verb string) func(batch.Summary, error) error {
	// If a reader such as head closes the pipe, the job must live to remove its temporary files.
	signal.Ignore(syscall.SIGPIPE)
	bar := stageBar{out: cmd.ErrOrStderr(), start: time.Now()}
	files.Stdin, files.Output.Stdout = cmd.InOrStdin(), cmd.OutOrStdout()
	if file, ok := bar.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		files.Progress = bar.show
	}
	if m, ok := messagesOf(cmd); ok {
		files.Progress = m.showProgress
	}
	var findings []batch.Finding
	files.Warn = func(f batch.Finding) { findings = append(findings, f) }
	return func(summary batch.Summary, err error) error {
		bar.clear()
		for _, f := range findings {
			printFinding(cmd, f)
		}
		switch {
		case errors.Is(err, context.Canceled):
			return errors.New("interrupted; nothing was written")
		case err != nil:
			return err
		}
		printSummary(cmd, describeFileJob(verb, summary, files, time.Since(bar.start)), summary)
		return nil
	}
}

func describeFileJob(verb string, s batch.Summary, files *batch.Files, took time.Duration) string {
	parts := []string{fmt.Sprintf("%s %s in %.1f s", verb, countOf(s.Rows, "row"), took.Seconds())}
	if path := files.Output.Path; path != "" && path != table.Stdio {
		parts[0] += ", to " + path
	}
	if s.Unsorted {
		parts = append(parts, "the input was not in order of time")
	}
	unmatched := " unmatched"
	if files.Rejects != "" {
		unmatched += ", in " + files.Rejects
	}
	for _, part := range []struct {
		count      int64
		noun, rest string
	}{
		{s.Labels, "label", " read"},
		{s.Unmatched, "label", unmatched},
		{s.FilteredRows, "row", " left out by event.where"},
		{s.FilteredLabels, "record", " left out by labels.where"},
		{s.Duplicates, "duplicate", " left out"},
		{s.AfterUntil, "row", " from --until on left out"},
		{s.Empty, "empty row", " skipped"},
		{s.Rejected, "invalid row", " in " + files.Rejects},
	} {
		if part.count > 0 {
			parts = append(parts, countOf(part.count, part.noun)+part.rest)
		}
	}
	return strings.Join(parts, "; ")
}

// countOf gives "1 row" and "1,234 rows".
func countOf[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// stageBar shows the stage that a job is in, once the job has proved long.
type stageBar struct {
	out   io.Writer
	start time.Time
	stage string
	bar   *progressbar.ProgressBar
}

func (b *stageBar) show(stage string, done, total int64) {
	const steps = 1000
	if time.Since(b.start) < time.Second/2 {
		return
	}
	if stage != b.stage {
		b.clear()
		b.stage, b.bar = stage, progressbar.NewOptions(steps, progressbar.OptionSetWriter(b.out),
			progressbar.OptionSetDescription(stage), progressbar.OptionThrottle(100*time.Millisecond))
	}
	_ = b.bar.Set(min(steps-1, int(float64(done)/float64(max(total, 1))*steps))) // a job does not fail for its bar
}

func (b *stageBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}
