package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

func init() { register(groupFiles, newFitCommand) }

func newFitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit -c CONFIG -i FILE [--model FILE] [-o FILE]",
		Short: "Encode a table that has no order in time, and save a model for new rows",
		Long: "Learns each category's totals from a whole table. With -o it encodes that table, keeping\n" +
			"each row's own label out as --scheme says. With --model it saves the totals for transform.\n" +
			"If the rows have times, use backfill.",
		Example: "  streamenc fit -c churn.yaml -i train.csv -o train-encoded.csv --model model.json\n" +
			"  streamenc fit -c churn.yaml -i train.parquet -o encoded.parquet --scheme kfold --shuffle",
		Args: cobra.NoArgs,
	}
	job := batch.Fit{Options: encoder.DefaultFitOptions()}
	options := &job.Options
	path := configFlag(cmd)
	fileFlags(cmd, &job.Files)
	flags := cmd.Flags()
	flags.StringVar(&job.Model, "model", "", "save the totals to this JSON `file`")
	flags.StringVar((*string)(&options.Scheme), "scheme", string(options.Scheme), "the rows that a row sees: permutation, kfold, loo or full")
	flags.IntVar(&options.Permutations, "permutations", options.Permutations, "the random orders that permutation averages")
	flags.IntVar(&options.Folds, "folds", options.Folds, "the folds of kfold")
	flags.BoolVar(&options.Shuffle, "shuffle", false, "shuffle the rows before kfold splits them")
	flags.Float64Var(&options.Noise, "noise", 0, "add Gaussian noise with deviation `X` / sqrt(max(n, 1)) to means")
	flags.Uint64Var(&options.Seed, "random-seed", options.Seed, "the `number` that decides orders, shuffles and noise")
	cmd.MarkFlagsOneRequired("output", "model")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := options.Validate(); err != nil {
			return usage(err)
		}
		for _, only := range []struct {
			flag   string
			scheme encoder.Scheme
		}{{"permutations", encoder.Permutation}, {"folds", encoder.KFold}, {"shuffle", encoder.KFold}} {
			if flags.Changed(only.flag) && options.Scheme != only.scheme {
				return usage(fmt.Errorf("--%s applies only to --scheme %s", only.flag, only.scheme))
			}
		}
		cfg, err := loadAndWarn(cmd, *path)
		if err != nil {
			return err
		}
		job.Spec = cfg.Spec()
		job.Keep = cfg.Files()
		finish := startFileJob(cmd, &job.Files, "Fitted")
		if err := finish(job.Run(cmd.Context())); err != nil || job.Output.Path == "" {
			return cfg.Locate(err)
		}
		if options.Scheme == encoder.Full {
			slog.Warn("--scheme full leaks each row's own label into its features; do not train on this output")
		}
		if job.Spec.Time != "" {
			slog.Warn("fit ignores event.time, so rows see labels from their future; backfill does not")
		}
		return nil
	}
	return cmd
}
