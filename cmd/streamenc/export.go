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
		Use:   "export -c CONFIG --model FILE",
		Short: "Freeze the checkpoint's totals as a model",
		Long: "Reads the pipeline's checkpoint from Redis, without disturbing the run, and saves a JSON model\n" +
			"for transform. It gives what an event just after the checkpoint's clock would get.",
		Example: "  streamenc export -c risk.yaml --model model.json",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd)
	output := cmd.Flags().String("model", "", "the JSON `file` to write, or - for standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		if err := checkOutputs(cfg.Files(), *output); err != nil {
			return err
		}
		shards, err := history.LoadEncoders(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		model, err := encoder.Freeze(shards...)
		if err != nil {
			return err
		}
		at, started := model.AsOf()
		if !started {
			return fmt.Errorf("the checkpoint of %s has no event yet; a running pipeline saves one every %v", cfg.Name, cfg.Redis.CheckpointEvery)
		}
		if err := batch.SaveModel(model, *output, cmd.OutOrStdout()); err != nil {
			return err
		}
		cmd.PrintErrf("Exported %s of %s, as of %s\n", countOf(model.Categories(), "total"), cfg.Name, time.UnixMicro(at).UTC().Format(time.RFC3339Nano))
		return nil
	}
	return cmd
}
