package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/starter"
)

func init() { register(groupTry, newInitCommand) }

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init -i FILE --target FIELD",
		Short: "Print a first config for a data file or an Avro schema",
		Long: "Guesses the time, the id, the target's type and the categories, and prints a config with\n" +
			"each guess explained. It works on files as it is, and live on the servers of streamenc dev.",
		Example: "  streamenc init -i payments.csv --target is_fraud > risk.yaml\n" +
			"  streamenc init -i payment.avsc --target declined > risk.yaml",
		Args: cobra.NoArgs,
	}
	var files batch.Files
	inputFlags(cmd, &files)
	target := cmd.Flags().String("target", "", "the `field` that holds the label")
	cobra.CheckErr(cmd.MarkFlagRequired("target"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		finish := startFileJob(cmd, &files, "Read")
		c, err := starter.Write(cmd.Context(), starter.Options{
			Input: files.Input, Format: files.InputFormat, CSV: files.CSV, Stdin: files.Stdin, Progress: files.Progress,
			Target: *target, Kafka: devKafka, Registry: devRegistry, Redis: devRedis,
		})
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
