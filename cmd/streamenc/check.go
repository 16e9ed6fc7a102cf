package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/pipeline/inspect"
)

func init() { register(groupInspect, newCheckCommand) }

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -c CONFIG",
		Short: "Try a config against its schemas, servers and checkpoint",
		Long: "Check validates the config, and then whatever servers it names: fields, topics, rights, retention, Redis,\n" +
			"state.dir and state.store, and whether it can take over the checkpoint. It sizes memory, disk, Redis and\n" +
			"the store. It leaves nothing changed, and can run beside the pipeline. Exit status 1 means that\n" +
			"something would stop a run.",
		Example: "  streamenc check -c risk.yaml\n" +
			"  streamenc check -c risk.yaml --seed history.snap --rate 2000 --json",
		Args: cobra.NoArgs,
	}
	path, out := configFlag(cmd), newPrinter(cmd)
	var options inspect.CheckOptions
	cmd.Flags().StringArrayVar(&options.Seeds, "seed", nil, "a snapshot `file` or store URL that the run would be given")
	cmd.Flags().Float64Var(&options.Rate, "rate", 0, "size the state for this many `events` a second (default: the input's rate)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !(options.Rate >= 0 && options.Rate <= 1e9) {
			return usage(errors.New("--rate must be between 0 and 1e9 events a second"))
		}
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		findings, err := inspect.Check(cmd.Context(), c, options)
		if err != nil {
			return err
		}
		var rows [][]string
		var failures int64
		for _, f := range findings {
			rows = append(rows, []string{string(f.Level), f.Subject, f.Message})
			if f.Level == inspect.Error {
				failures++
			}
		}
		if err := out.print(map[string]any{"ok": failures == 0, "findings": findings}, rows); err != nil || failures == 0 {
			return err
		}
		return fmt.Errorf("%s would stop a run", countOf(failures, "error"))
	}
	return cmd
}
