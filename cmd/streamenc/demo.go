package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/demo"
	"github.com/streamenc/streamenc/pipeline/feed"
)

func init() { register(groupTry, newDemoCommand) }

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [-c CONFIG -i FILE]",
		Short: "Watch the live pipeline at work, with nothing to install",
		Long: "Demo runs the real pipeline on an embedded Kafka, Schema Registry and Redis, verifies the result,\n" +
			"and ends. It uses generated payments, or your config and file; never the servers that a config names.",
		Example: "  streamenc demo\n" +
			"  streamenc demo -c risk.yaml -i payments.csv --labels chargebacks.csv",
		Args: cobra.NoArgs,
	}
	var events feed.PublishOptions
	flags := cmd.Flags()
	path := flags.StringP("config", "c", "", "the YAML config `file`")
	flags.StringVarP(&events.Input, "input", "i", "", "the `path` of the events: a file, a folder, a glob, or - for standard input")
	formatFlags(cmd, &events.Format, &events.CSV)
	labels := labelsFlag(cmd, &events.Input)
	cmd.MarkFlagsRequiredTogether("config", "input")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" && cmd.Flags().Changed("labels") {
			return usage(errors.New("--labels needs -c and -i"))
		}
		if *path == "" {
			return demo.Story(cmd.Context(), cmd.OutOrStdout())
		}
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		events.Stdin = cmd.InOrStdin()
		return demo.File(cmd.Context(), cmd.OutOrStdout(), c, events, labels(c))
	}
	return cmd
}
