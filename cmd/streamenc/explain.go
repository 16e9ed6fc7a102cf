package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/inspect"
)

func init() { register(groupInspect, newExplainCommand) }

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain -c CONFIG FIELD=VALUE...",
		Short: "Show the totals and the arithmetic behind an event's features",
		Long: "Explain reads the checkpoint, without disturbing the run, and shows what an event just after its clock\n" +
			"would get. It leaves out features whose fields are not all given. FIELD= is the missing category.\n" +
			"Give a derived field, or those that it is made from. A feature with output: false is in brackets.",
		Example: "  streamenc explain -c risk.yaml merchant=m17 card=c42\n" +
			"  streamenc explain -c risk.yaml --snapshot history.snap merchant=m17 --json",
	}
	path, out := configFlag(cmd), newPrinter(cmd)
	question := inspect.Question{Fields: map[string]string{}}
	cmd.Flags().StringVar(&question.Snapshot, "snapshot", "", "read this snapshot `file`, and no server")
	cmd.Flags().IntVar(&question.Partition, "partition", -1, "with shards, the input partition that the event goes to; -1 looks in all")
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) (fields []cobra.Completion, _ cobra.ShellCompDirective) {
		if c, err := config.Load(*path); err == nil {
			names, _ := inspect.ExplainFields(c) // a config that loads has compiled
			for _, name := range names {
				fields = append(fields, name+"=")
			}
		}
		return fields, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, arg := range args {
			name, value, ok := strings.Cut(arg, "=")
			if _, repeated := question.Fields[name]; !ok || repeated {
				return usage(fmt.Errorf("cannot use %q; give each field once, as FIELD=VALUE", arg))
			}
			question.Fields[name] = value
		}
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		explanation, err := inspect.Explain(cmd.Context(), c, question)
		if errors.As(err, new(inspect.QuestionError)) {
			return usage(err)
		} else if err != nil {
			return err
		}
		if err := out.print(explanation, explanationRows(explanation)); err != nil || out.asJSON {
			return err
		}
		if at := explanation.AsOf; at != nil {
			cmd.PrintErrln("as of", at.Format(time.RFC3339Nano))
		} else {
			cmd.PrintErrln("the saved state has no event yet; a running pipeline saves it every", c.Redis.CheckpointEvery)
		}
		if len(explanation.LeftOut) > 0 {
			cmd.PrintErrln("left out, for lack of a field:", strings.Join(explanation.LeftOut, ", "))
		}
		return nil
	}
	return cmd
}

func explanationRows(explanation inspect.Explanation) [][]string {
	rows := [][]string{{"FEATURE", "VALUE", "COUNT", "SUM", "PRIOR", "ARITHMETIC"}}
	for _, f := range explanation.Features {
		prior := "-"
		if f.Prior != nil {
			prior = fmt.Sprintf("%s (%s)", inspect.Number(*f.Prior), f.PriorFrom)
		}
		name := f.Name
		if f.Hidden {
			name = "(" + name + ")"
		}
		count, sum := "-", "-"
		if f.Kind != inspect.ExprKind {
			count = inspect.Number(f.Count)
		}
		if f.Kind != inspect.ExprKind && !f.Kind.IgnoresWeights() {
			sum = inspect.Number(f.Sum)
		}
		rows = append(rows, []string{name, inspect.Number(f.Value), count, sum, prior, f.Arithmetic})
	}
	return rows
}
