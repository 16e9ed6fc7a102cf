package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/history"
)

func init() { register(groupLive, newVerifyCommand) }

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify -c CONFIG",
		Short: "Prove that the output topic is what the input gives",
		Long: "Verify takes every journalled step again, under the config that it had, and compares the result\n" +
			"with the output topic bit for bit. It can run beside the pipeline. Exit status 1 names the first difference.",
		Example: "  streamenc verify -c risk.yaml\n" +
			"  streamenc verify -c risk.yaml --seed history.snap",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	seeds := cmd.Flags().StringArray("seed", nil, "a snapshot `file` or store URL that the pipeline was seeded with, or one to start from; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		servers, err := history.Connect(cmd.Context(), c, slog.Default())
		if err != nil {
			return err
		}
		defer servers.Close()
		report, err := servers.Verify(cmd.Context(), *seeds)
		printNotes(cmd, report)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "verified: %s in %s, bit for bit what the input gives\n", countOf(report.Events, "event"), c.Kafka.Output)
		return err
	}
	return cmd
}

func printNotes(cmd *cobra.Command, report history.Report) {
	for _, note := range report.Notes {
		cmd.PrintErrln("note:", note)
	}
}
