// Command streamenc is a streaming target encoder: it replaces categories with
// statistics of the labels known strictly before each event, live on Kafka or
// over files.
package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/outfile"
)

// The sections of the command list in --help.
const (
	groupTry     = "Try it:"
	groupLive    = "On Kafka:"
	groupFiles   = "On files:"
	groupInspect = "Look inside:"
)

var commands []func() *cobra.Command

// register adds a command to a section. Each command's file calls it from init.
func register(group string, build func() *cobra.Command) {
	commands = append(commands, func() *cobra.Command {
		cmd := build()
		cmd.GroupID = group
		return cmd
	})
}

func main() {
	os.Exit(execute(watchSignals(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root)

	// Whatever fails before a command's own code starts is wrong usage.
	started := false
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	err = locateInConfig(cmd, err)
	status := 1
	if !started || errors.As(err, new(usageError)) || errors.As(err, new(*config.Error)) || errors.As(err, new(*table.UsageError)) {
		status = 2
	}
	printError(root, err, status)
	if !started {
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
	}
	return status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "streamenc",
		Short: "Leak-free target encoding, live on Kafka and on files",
		Long: "streamenc replaces categories (merchant, card, device) with statistics of the labels\n" +
			"known strictly before each event. One config gives the same numbers live and on files.",
		Example: "  streamenc demo\n" +
			"  streamenc backfill -c risk.yaml -i payments.csv -o training.csv\n" +
			"  streamenc run -c risk.yaml",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	var level slog.Level
	root.PersistentFlags().TextVar(&level, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	format := root.PersistentFlags().String("log-format", "text", "log as text or json")
	root.PersistentFlags().Var(messageFormat{root}, "messages", "write all of standard error as text or json, with progress too")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return startLog(cmd, *format, level) }
	for _, group := range []string{groupTry, groupLive, groupFiles, groupInspect} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, build := range commands {
		root.AddCommand(build())
	}
	return root
}

// usageError marks an error as the caller's: exit status 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usage(err error) error { return usageError{err} }

// checkOutputs refuses outputs that would replace an input or each other. File
// jobs make the same check themselves, once they have found their input's files.
func checkOutputs(inputs outfile.Paths, outputs ...string) error {
	if err := outfile.Check(outputs, inputs); err != nil {
		return usage(err)
	}
	return nil
}

// configFlag adds the required -c flag.
func configFlag(cmd *cobra.Command) *string {
	path := optionalConfigFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	return path
}

func optionalConfigFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("config", "c", "", "the YAML config `file`")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
	return path
}
