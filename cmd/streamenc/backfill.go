package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/batch"
)

func init() { register(groupFiles, newBackfillCommand) }

func newBackfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill -c CONFIG -i FILE -o FILE",
		Short: "Add to each row of a file the features that a live run would have given it",
		Long: "Encodes each row from the labels known strictly before its time. Rows may be in any\n" +
			"order; they keep that order and their columns, and gain the features.",
		Example: "  streamenc backfill -c risk.yaml -i payments.csv -o encoded.csv\n" +
			"  streamenc backfill -c risk.yaml -i payments/ --labels chargebacks.csv --with-labels -o training.parquet\n" +
			"  streamenc backfill -c risk.yaml -i payments.csv --model model.json\n" +
			"  streamenc backfill -c risk.yaml -i 'payments/*.parquet' --labels chargebacks.csv \\\n" +
			"    --until 2025-06-01T00:00:00Z --snapshot seed.snap -o history.parquet",
		Args: cobra.NoArgs,
	}
	var job batch.Backfill
	path := configFlag(cmd)
	fileFlags(cmd, &job.Files)
	flags := cmd.Flags()
	labels := labelsFlag(cmd, &job.Input)
	flags.BoolVar(&job.WithLabels, "with-labels", false, "add TARGET_label and TARGET_mature for each label stream")
	until := flags.String("until", "", "use only the events and labels before this `time`")
	flags.StringVar(&job.Snapshot, "snapshot", "", "save the state at --until to this `file`, for run --seed")
	flags.StringVar(&job.Model, "model", "", "save the last totals to this JSON `file`, for transform")
	flags.Float64Var(&job.Noise, "noise", 0, "add Gaussian noise with deviation `X` / sqrt(max(n, 1)) to means")
	flags.Uint64Var(&job.RandomSeed, "random-seed", 42, "the `number` that decides the noise")
	cmd.MarkFlagsOneRequired("output", "snapshot", "model")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadForFiles(cmd, *path, &job.Files)
		if err != nil {
			return err
		}
		job.Spec = cfg.Spec()
		job.Times = codec.TimeOptions(cfg.Times())
		job.Labels = labels(cfg)
		job.Sealing = cfg.State.Sealing()
		job.SnapshotFiles = cfg.HasState()
		if flags.Changed("until") {
			t, err := codec.ParseTime(*until, job.Times)
			if err != nil {
				return usage(fmt.Errorf("--until: %w", err))
			}
			job.Until = &t
		}
		finish := startFileJob(cmd, &job.Files, "Encoded")
		return finish(job.Run(cmd.Context()))
	}
	return cmd
}
