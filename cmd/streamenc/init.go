package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/starter"
)

func init() { register(groupTry, newInitCommand) }

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init -i FILE [--target FIELD] [--labels FILE]",
		Short: "Print a first config for a data file or an Avro schema",
		Long: "Finds the time, the id and the target's type, tries features on a sample, and prints a config with\n" +
			"those that add something, and the evidence. It works on files as it is, and live on the servers of streamenc dev.",
		Example: "  streamenc init -i payments.csv --target is_fraud --delay 7d > risk.yaml\n" +
			"  streamenc init -i payments.csv --labels chargebacks.csv --target fraud > risk.yaml\n" +
			"  streamenc init -i payment.avsc --target declined > risk.yaml",
		Args: cobra.NoArgs,
	}
	var files batch.Files
	inputFlags(cmd, &files)
	flags := cmd.Flags()
	target := flags.String("target", "", "the `field` that holds the label; with --labels that have none, the target's name")
	labels := flags.String("labels", "", "labels that come apart from the events, each with an id and a time, as `[TARGET=]FILE`")
	labelColumns := flags.String("label-columns", "", "the CSV label file has no header; its columns have these `names`")
	delay := flags.String("delay", "", "the label in --target is known this `long` after its event, such as 7d")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := starter.Options{
			Input: files.Input, Format: files.InputFormat, CSV: files.CSV, Target: *target, Labels: *labels, LabelColumns: *labelColumns,
			Kafka: devKafka, Registry: devRegistry, Redis: devRedis,
		}
		if flags.Changed("target") && *target == "" {
			return usage(errors.New("--target is empty; name the field that holds the label"))
		}
		// A path such as day=1/labels.csv stays a path.
		if name, path, found := strings.Cut(*labels, "="); found && (name == *target || *target == "" && matchesNoFile(*labels)) {
			options.Target = name
			options.Labels = path
		}
		if flags.Changed("delay") {
			if err := (*config.Duration)(&options.Delay).UnmarshalText([]byte(*delay)); err != nil {
				return usage(fmt.Errorf("--delay: %w", err))
			}
		}
		finish := startFileJob(cmd, &files, "Read")
		options.Stdin = files.Stdin
		options.Progress = files.Progress
		c, err := starter.Write(cmd.Context(), options)
		if err != nil || c.Rows > 0 {
			if err := finish(batch.Summary{Rows: c.Rows}, err); err != nil {
				return err
			}
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), c.YAML); err != nil {
			return err
		}
		printWarnings(cmd, c.Warnings)
		return nil
	}
	return cmd
}

func matchesNoFile(pattern string) bool {
	matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	return len(matches) == 0
}
