package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/batch"
)

// messageFormat is the value of --messages. It takes effect as it is parsed, so that it covers a mistake in a later flag.
type messageFormat struct{ root *cobra.Command }

func (messageFormat) Type() string { return "string" }

func (f messageFormat) String() string {
	if _, ok := messagesOf(f.root); ok {
		return "json"
	}
	return "text"
}

func (f messageFormat) Set(format string) error {
	switch format {
	case f.String():
	case "json":
		stderr := f.root.ErrOrStderr()
		f.root.SetErr(&jsonMessages{Logger: slog.New(slog.NewJSONHandler(stderr, nil)), stderr: stderr})
	default:
		return errors.New("use text or json, and only one")
	}
	return nil
}

// jsonMessages takes the place of standard error under --messages json. Whatever a command
// says there is then one JSON object on one line, in the form of the log's.
type jsonMessages struct {
	*slog.Logger
	stderr io.Writer

	stage    string
	progress time.Time // when it was last told
}

func messagesOf(cmd *cobra.Command) (*jsonMessages, bool) {
	m, ok := cmd.ErrOrStderr().(*jsonMessages)
	return m, ok
}

// Write makes a message of text that has no form of its own.
func (m *jsonMessages) Write(text []byte) (int, error) {
	m.Info(strings.TrimSuffix(string(text), "\n"))
	return len(text), nil
}

// showProgress tells of each stage as it starts, and then ten times a second at most.
func (m *jsonMessages) showProgress(stage string, done, total int64) {
	if stage == m.stage && time.Since(m.progress) < time.Second/10 {
		return
	}
	m.stage = stage
	m.progress = time.Now()
	m.Info("progress", "stage", stage, "done", done, "total", total)
}

func printFinding(cmd *cobra.Command, f batch.Finding) {
	if m, ok := messagesOf(cmd); ok {
		m.Warn(f.String(), "kind", f.Kind)
		return
	}
	printWarnings(cmd, []string{f.String()})
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	m, isJSON := messagesOf(cmd)
	for _, warning := range warnings {
		if isJSON {
			m.Warn(warning)
		} else {
			cmd.PrintErrln("Warning:", warning)
		}
	}
}

// printSummary ends a file job.
func printSummary(cmd *cobra.Command, text string, s batch.Summary) {
	if m, ok := messagesOf(cmd); ok {
		m.Info(text, "rows", s.Rows, "left_out", s.FilteredRows+s.Duplicates+s.AfterUntil+s.Empty, "rejected", s.Rejected)
		return
	}
	cmd.PrintErrln(text)
}

// printError ends a command that has failed.
func printError(cmd *cobra.Command, err error, status int) {
	if m, ok := messagesOf(cmd); ok {
		m.Error(err.Error(), "status", status)
		return
	}
	cmd.PrintErrln("streamenc:", err)
}

// startLog sends the log to standard error.
func startLog(cmd *cobra.Command, format string, level slog.Level) error {
	if format != "text" && format != "json" {
		return fmt.Errorf("--log-format is %q; use text or json", format)
	}
	options := &slog.HandlerOptions{Level: level}
	m, isJSON := messagesOf(cmd)
	switch {
	case isJSON:
		slog.SetDefault(slog.New(slog.NewJSONHandler(m.stderr, options)))
	case format == "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)))
	default:
		slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)))
	}
	return nil
}
