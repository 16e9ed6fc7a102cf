package main

import (
	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/pipeline/report"
)

func init() { register(groupFiles, newReportCommand) }

func newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report -c CONFIG -i FILE -o HTML",
		Short: "Show what each feature is worth, and how much naive encoding would leak",
		Long: "Scores each feature as backfill computes it, beside naive encoding over the whole table.\n" +
			"Prints the scores, and writes one self-contained page with calibration, unseen and\n" +
			"riskiest categories, and the best smoothing. The page shows values from the data.",
		Example: "  streamenc report -c risk.yaml -i payments.csv -o report.html\n" +
			"  streamenc report -c risk.yaml -i payments/ --labels chargebacks.csv --target fraud -o report.html",
		Args: cobra.NoArgs,
	}
	var job report.Job
	path := configFlag(cmd)
	inputFlags(cmd, &job.Files)
	flags := cmd.Flags()
	flags.StringVarP(&job.Output.Path, "output", "o", "", "the HTML `file` to write, or - for standard output")
	labels := labelsFlag(cmd, &job.Input)
	flags.StringVar(&job.Target, "target", "", "the `name` of the only target to score against (default each)")
	flags.StringVar(&job.Rejects, "rejects", "", "put invalid rows in this `file` and go on")
	strictFlag(cmd, &job.Strict)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if job.Output.Path == "" {
			return &table.UsageError{Problem: "-o is empty; name the page's file, such as report.html"}
		}
		cfg, err := loadForFiles(cmd, *path, &job.Files)
		if err != nil {
			return err
		}
		job.Spec = cfg.Spec()
		job.Times = codec.TimeOptions(cfg.Times())
		job.Labels = labels(cfg)
		job.Sealing = cfg.State.Sealing()
		finish := startFileJob(cmd, &job.Files, "Reported on")
		r, summary, err := job.Run(cmd.Context())
		if err := finish(summary, err); err != nil {
			return err
		}
		printWarnings(cmd, r.AllWarnings())
		if job.Output.Path == table.Stdio || job.Rejects == table.Stdio {
			return nil
		}
		return r.WriteSummary(cmd.OutOrStdout())
	}
	return cmd
}
