package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/history"
)

func init() { register(groupLive, newExportCommand) }

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export (-c CONFIG | --snapshot FILE) --model FILE",
		Short: "Freeze the totals of a checkpoint or a snapshot as a model",
		Long: "Reads the pipeline's checkpoint from Redis, without disturbing the run, and saves a JSON model\n" +
			"for transform. It gives what an event just after the checkpoint's clock would get.\n" +
			"A snapshot holds its own features, so it needs no config and no server.",
		Example: "  streamenc export -c risk.yaml --model model.json\n" +
			"  streamenc export --snapshot risk.snap --model model.json",
		Args: cobra.NoArgs,
	}
	path := optionalConfigFlag(cmd)
	snapshot := cmd.Flags().String("snapshot", "", "read this snapshot `file` instead of a checkpoint")
	output := cmd.Flags().String("model", "", "the JSON `file` to write, or - for standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	cmd.MarkFlagsOneRequired("config", "snapshot")
	cmd.MarkFlagsMutuallyExclusive("config", "snapshot")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("snapshot") {
			return exportSnapshot(cmd, *snapshot, *output)
		}
		return exportCheckpoint(cmd, *path, *output)
	}
	return cmd
}

func exportCheckpoint(cmd *cobra.Command, path, output string) error {
	cfg, err := loadConfig(cmd, path)
	if err != nil {
		return err
	}
	if err := checkOutputs(cfg.Files(), output); err != nil {
		return err
	}
	shards, err := history.LoadEncoders(cmd.Context(), cfg)
	if err != nil {
		return err
	}
	ifEmpty := fmt.Errorf("the checkpoint of %s has no event yet; a running pipeline saves one every %v", cfg.Name, cfg.Redis.CheckpointEvery)
	return export(cmd, cfg.Name, shards, output, ifEmpty)
}

func exportSnapshot(cmd *cobra.Command, path, output string) error {
	if err := checkOutputs([]string{path}, output); err != nil {
		return err
	}
	shards, err := history.SnapshotEncoders(cmd.Context(), path)
	if err != nil {
		return err
	}
	return export(cmd, path, shards, output, fmt.Errorf("snapshot %s has no event; make one at a later time", path))
}

func export(cmd *cobra.Command, name string, shards []*encoder.Encoder, output string, ifEmpty error) error {
	model, err := encoder.Freeze(shards...)
	if err != nil {
		return err
	}
	at, started := model.AsOf()
	if !started {
		return ifEmpty
	}
	if err := batch.SaveModel(model, output, cmd.OutOrStdout()); err != nil {
		return err
	}
	cmd.PrintErrf("Exported %s of %s, as of %s\n", countOf(model.Categories(), "total"), name, time.UnixMicro(at).UTC().Format(time.RFC3339Nano))
	return nil
}
