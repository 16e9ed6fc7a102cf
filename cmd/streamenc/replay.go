package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/history"
)

func init() { register(groupLive, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay -c CONFIG (-o FILE | --topic TOPIC | --snapshot FILE)",
		Short: "Recompute history from Kafka, with the same or new features",
		Long: "Replay reads the input again in the order that the live run took, and computes this config's features.\n" +
			"With the live config it gives the live values bit for bit. It does not disturb the run.",
		Example: "  streamenc replay -c risk.yaml --with-labels -o training.parquet --from 2025-01-01\n" +
			"  streamenc replay -c candidate.yaml --topic payments-candidate\n" +
			"  streamenc replay -c candidate.yaml --snapshot warm.snap",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	var options history.ReplayOptions
	var output table.Output
	var topic, from, until string
	flags := cmd.Flags()
	flags.StringVarP(&output.Path, "output", "o", "", "write the events to this `file`, or - for standard output")
	flags.Var(&output.Format, "output-format", "the output's format, if not that of its extension")
	flags.BoolVar(&output.ForSpreadsheet, "for-spreadsheet", false, "keep CSV cells that would run as formulas as text")
	flags.StringVar(&topic, "topic", "", "produce the events to this `topic`")
	flags.StringVar(&from, "from", "", "give only events at or after this `time`; earlier ones still count")
	flags.StringVar(&until, "until", "", "give only events before this `time`")
	flags.StringVar(&options.Seed, "seed", "", "start from this snapshot `file` or store URL")
	flags.StringVar(&options.Snapshot, "snapshot", "", "save the state to this `file`, as a seed")
	flags.BoolVar(&options.Fresh, "fresh", false, "merge the input anew, ignoring the journal")
	flags.BoolVar(&options.WithLabels, "with-labels", false, "add TARGET_label and TARGET_mature to the file, for each label stream")
	cmd.MarkFlagsMutuallyExclusive("with-labels", "topic")
	cmd.MarkFlagsMutuallyExclusive("output", "topic")
	cmd.MarkFlagsOneRequired("output", "topic", "snapshot")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		if options.From, err = timeFlag(c, "from", from); err != nil {
			return err
		}
		if options.Until, err = timeFlag(c, "until", until); err != nil {
			return err
		}
		if options.From != nil && options.Until != nil && *options.From >= *options.Until {
			return usage(errors.New("--from must be before --until"))
		}
		if err := checkOutputs(c.Files(), output.Path, options.Snapshot); err != nil {
			return err
		}
		// A snapshot may replace the seed that it goes on from.
		if err := checkOutputs([]string{options.Seed}, output.Path); err != nil {
			return err
		}
		output.Stdout = cmd.OutOrStdout()
		return replay(cmd, c, options, output, topic)
	}
	return cmd
}

// timeFlag reads a time as the config's time fields are read. It returns nil for "".
func timeFlag(c *config.Config, name, text string) (*int64, error) {
	if text == "" {
		return nil, nil
	}
	t, err := codec.ParseTime(text, codec.TimeOptions(c.Times()))
	if err != nil {
		return nil, usage(fmt.Errorf("--%s: %w", name, err))
	}
	return &t, nil
}

func replay(cmd *cobra.Command, c *config.Config, options history.ReplayOptions, output table.Output, topic string) error {
	ctx := cmd.Context()
	servers, err := history.Connect(ctx, c, slog.Default())
	if err != nil {
		return err
	}
	defer servers.Close()
	commit := func(context.Context) error { return nil }
	if topic != "" {
		to, err := servers.NewToTopic(ctx, topic)
		if err != nil {
			return err
		}
		defer to.Close()
		options.To, commit = to, to.Commit
	} else if output.Path != "" {
		writer, err := table.NewRecordWriter(output)
		if err != nil {
			return err
		}
		defer writer.Abort()
		options.To, commit = &history.ToFile{RecordWriter: writer}, writer.Commit
	}
	report, err := servers.Replay(ctx, options)
	printNotes(cmd, report)
	if err == nil {
		err = commit(ctx)
	}
	if err == nil && options.To != nil {
		cmd.PrintErrln("replayed", countOf(report.Events, "event"))
	}
	if err == nil && options.Snapshot != "" {
		cmd.PrintErrf("saved the state to %s\n", options.Snapshot)
	}
	return err
}
