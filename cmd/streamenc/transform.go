package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

func init() { register(groupFiles, newTransformCommand) }

func newTransformCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transform --model FILE -i FILE -o FILE",
		Short: "Encode new rows with the frozen totals of a model",
		Long: "Adds a model's features to each row, and learns nothing. It needs no config and no labels.\n" +
			"A category that the model has not seen gets the prior from a mean, and 0 or null from other kinds.",
		Example: "  streamenc transform --model model.json -i test.csv -o test-encoded.csv",
		Args:    cobra.NoArgs,
	}
	var files batch.Files
	fileFlags(cmd, &files)
	path := cmd.Flags().String("model", "", "the `file` that fit, backfill or export wrote")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	cobra.CheckErr(cmd.MarkFlagRequired("output"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		data, err := os.ReadFile(*path)
		if err != nil {
			return err
		}
		model, err := encoder.LoadModel(data)
		if err != nil {
			return fmt.Errorf("%s: %w", *path, err)
		}
		files.Keep = []string{*path}
		var unseen []unseenRows
		files.Unseen = func(feature string, rows int64) { unseen = append(unseen, unseenRows{feature, rows}) }
		finish := startFileJob(cmd, &files, "Encoded")
		summary, err := batch.Transform(cmd.Context(), files, model)
		if err := finish(summary, err); err != nil {
			return err
		}
		printUnseen(cmd, unseen, summary.Rows)
		return nil
	}
	return cmd
}

type unseenRows struct {
	feature string
	rows    int64
}

func printUnseen(cmd *cobra.Command, unseen []unseenRows, rows int64) {
	if rows == 0 || len(unseen) == 0 {
		return
	}
	var shares []string
	for _, u := range unseen {
		shares = append(shares, fmt.Sprintf("%s %.1f%% (%s)", u.feature, 100*float64(u.rows)/float64(rows), countOf(u.rows, "row")))
	}
	cmd.PrintErrln("Unseen categories:", strings.Join(shares, ", "))
}
