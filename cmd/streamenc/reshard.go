package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/internal/heappace"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/reshard"
)

func init() { register(groupLive, newReshardCommand) }

func newReshardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reshard -c CONFIG",
		Short: "Change the count of shards, or take up added partitions",
		Long: "Reshard gives the pipeline this config's count of shards, over all of the input's partitions. It keeps the\n" +
			"name, the totals and the output topic, and each event still comes out once. Stop all instances first.\n" +
			"If it is killed or fails, run it again: no instance will start until it has finished.",
		Example: "  streamenc reshard -c risk.yaml --dry-run\n" +
			"  streamenc reshard -c risk.yaml\n" +
			"  streamenc reshard -c risk.yaml --settle 0s",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	var options reshard.Options
	flags := cmd.Flags()
	settle := flags.Duration("settle", reshard.DefaultSettle, "after partitions were added, run as one shard for this long, until every producer knows of them")
	flags.BoolVar(&options.DryRun, "dry-run", false, "make the checks and say what would change, even beside running instances")
	flags.StringArrayVar(&options.Seeds, "seed", nil, "a snapshot `file` that the present shards need to recover, as for run")
	flags.BoolVar(&options.AcceptStateLoss, "accept-state-loss", false, "go on although totals or unread input are gone for good")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *settle < 0 {
			return usage(errors.New("--settle is negative; give a time such as 5m, or 0s"))
		}
		if flags.Changed("settle") {
			options.Settle = settle
		}
		c, err := loadAndWarn(cmd, *path)
		if err != nil {
			return err
		}
		heappace.Start()
		report, err := reshard.Run(cmd.Context(), c, options)
		if err != nil {
			return err
		}
		if !options.DryRun && c.HasState() && report.To.Shards < report.From.Shards {
			cmd.PrintErrf("note: state.store keeps what the shards from %d on had, under %s/SHARD/; docs/scaling.md says when to delete it\n", report.To.Shards, c.Name)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), describeResharding(report, options.DryRun))
		return err
	}
	return cmd
}

func describeResharding(r reshard.Report, dryRun bool) string {
	spell := func(l journal.Layout) string {
		return countOf(l.Shards, "shard") + " over " + countOf(l.InputPartitions, "partition")
	}
	switch {
	case !r.Needed:
		return "nothing to do: the pipeline can run as " + spell(r.To)
	case dryRun:
		return fmt.Sprintf("would reshard from %s to %s", spell(r.From), spell(r.To))
	}
	return fmt.Sprintf("resharded from %s to %s; %s encoded on the way (%d late)", spell(r.From), spell(r.To), countOf(r.Encoded, "event"), r.Late)
}
