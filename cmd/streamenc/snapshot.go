package main

import (
	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/statestore"
)

func init() { register(groupLive, newSnapshotCommand) }

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot -c CONFIG -o FILE",
		Short: "Save the checkpoint as one portable file",
		Long: "Snapshot copies the pipeline's checkpoint out of Redis, and its files out of state.store, without disturbing\n" +
			"the run. The file serves as --seed for run, replay and verify: a backup, and a starting point once\n" +
			"retention has taken older input.",
		Example: "  streamenc snapshot -c risk.yaml -o risk.snap",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd)
	output := cmd.Flags().StringP("output", "o", "", "the `file` to write, or - for standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		if err := checkOutputs(c.Files(), *output); err != nil {
			return err
		}
		ctx := cmd.Context()
		return history.WithCheckpoints(ctx, c, func(shards []statestore.Source) error {
			if *output == "-" {
				return statestore.SendSnapshot(ctx, cmd.OutOrStdout(), shards)
			}
			if err := statestore.SaveSnapshot(ctx, *output, shards); err != nil {
				return err
			}
			cmd.PrintErrf("saved the checkpoint of %s to %s\n", c.Name, *output)
			return nil
		})
	}
	return cmd
}
