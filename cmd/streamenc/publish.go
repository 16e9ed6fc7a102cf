package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/pipeline/feed"
)

func init() { register(groupLive, newPublishCommand) }

func newPublishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish -c CONFIG -i FILE",
		Short: "Put the rows of a file on a topic, in its format",
		Long: "Writes each row as a record, in the topic's schema if it has one, and otherwise in one\n" +
			"inferred from the file. Nothing is sent unless every row fits. The topic is created if need be.",
		Example: "  streamenc publish -c risk.yaml -i payments.csv\n" +
			"  streamenc publish -c risk.yaml -i payments/ --key card --partitions 6\n" +
			"  streamenc publish -c risk.yaml -i chargebacks.jsonl --topic chargebacks",
		Args: cobra.NoArgs,
	}
	var options feed.PublishOptions
	path := configFlag(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&options.Input, "input", "i", "", "the `path` to read: a file, a folder, a glob, or - for standard input")
	formatFlags(cmd, &options.Format, &options.CSV)
	flags.StringVar(&options.Topic, "topic", "", "the `topic` to write (default kafka.input)")
	flags.IntVar(&options.Partitions, "partitions", 1, "the `number` of partitions, if the topic is created")
	flags.StringVar(&options.Key, "key", "", "key and partition the records by this `field` (default: the one that the config takes from the key, or partitioned_by)")
	flags.BoolVar(&options.NewSchema, "new-schema", false, "register the file's own schema, even if the subject has one")
	flags.BoolVar(&options.Sort, "sort", false, "send the rows in order of time")
	strictFlag(cmd, &options.Strict)
	cobra.CheckErr(cmd.MarkFlagRequired("input"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Partitions < 1 || options.Partitions > 10_000 {
			return usage(fmt.Errorf("--partitions is %d; give a number from 1 to 10000", options.Partitions))
		}
		cfg, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		start := time.Now()
		options.Stdin = cmd.InOrStdin()
		options.Warner = warningPrinter{cmd}
		done, err := feed.Publish(cmd.Context(), cfg, options)
		if errors.As(err, new(*table.UsageError)) {
			return usage(err)
		}
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "Published %s in %.1f s, to %s with %s\n",
			countOf(done.Records, "record"), time.Since(start).Seconds(), done.Topic, done.Schema)
		return nil
	}
	return cmd
}

type warningPrinter struct{ cmd *cobra.Command }

func (w warningPrinter) Warn(f feed.Finding) { printFinding(w.cmd, f) }
