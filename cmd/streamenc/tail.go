package main

import (
	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/feed"
)

func init() { register(groupLive, newTailCommand) }

func newTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail -c CONFIG",
		Short: "Print a topic as JSON Lines",
		Long: "Prints a topic's committed records from its start, and waits for more. Dead letters are\n" +
			"shown with their reason and where they came from. It joins no group and stores no offsets.",
		Example: "  streamenc tail -c risk.yaml\n" +
			"  streamenc tail -c risk.yaml --until-end > encoded.jsonl\n" +
			"  streamenc tail -c risk.yaml --topic card-risk-rejected --metadata",
		Args: cobra.NoArgs,
	}
	var options feed.TailOptions
	path := configFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Topic, "topic", "", "the `topic` to read (default kafka.output)")
	flags.BoolVar(&options.UntilEnd, "until-end", false, "stop at the end offsets seen at the start")
	flags.BoolVar(&options.Metadata, "metadata", false, "add each record's key, partition, offset, timestamp and headers")
	flags.BoolVar(&options.Schemas, "schemas", false, "print the records' schemas instead, each once")
	cmd.MarkFlagsMutuallyExclusive("metadata", "schemas")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		return feed.Tail(cmd.Context(), cfg, options, cmd.OutOrStdout())
	}
	return cmd
}
