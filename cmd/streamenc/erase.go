package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/erase"
)

func init() { register(groupLive, newEraseCommand) }

func newEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase -c CONFIG FIELD=VALUE...",
		Short: "Make the pipeline forget a card, a customer or any other value",
		Long: "Erase takes the text and the totals from every category that holds a value, in a tuple or a distinct too.\n" +
			"The request waits in Kafka, as salted hashes, until the pipeline has applied it. Kafka's own records are not touched.\n" +
			"Exit status 1 also means that a value matched nothing, or that --wait or --status REQUEST found it still waiting.",
		Example: "  streamenc erase -c risk.yaml card=c42 email=ann@example.com\n" +
			"  streamenc erase -c risk.yaml --from requests.csv --dry-run\n" +
			"  streamenc erase -c risk.yaml --status",
	}
	path := configFlag(cmd)
	out := newPrinter(cmd)
	flags := cmd.Flags()
	from := flags.StringArray("from", nil, "read the values from a `file`, or - for standard input: FIELD=VALUE on each line, or a table with a column for each field")
	dryRun := flags.Bool("dry-run", false, "count the categories that the checkpoint has, and write nothing")
	wait := flags.Duration("wait", 10*time.Second, "how long to wait for the pipeline to apply the request")
	status := flags.Bool("status", false, "show the requests named in place of values, or the newest")
	for _, other := range []string{"from", "dry-run", "wait"} {
		cmd.MarkFlagsMutuallyExclusive("status", other)
	}
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) (fields []cobra.Completion, _ cobra.ShellCompDirective) {
		if c, err := config.Load(*path); err == nil {
			for _, name := range c.Spec().KeptFields() {
				fields = append(fields, name+"=")
			}
		}
		return fields, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		if *status {
			return showErasures(out, c, args)
		}
		request, err := eraseRequest(cmd, c, args, *from)
		if err != nil {
			return usage(err)
		}
		printWarnings(cmd, request.Warnings)
		if *dryRun {
			outcome, err := erase.DryRun(cmd.Context(), c, request)
			if err != nil {
				return err
			}
			return cmp.Or(out.print(outcome, erasureRows(outcome)), outcome.CheckMatched())
		}
		outcome, err := erase.Submit(cmd.Context(), c, request, *wait)
		if outcome.Request == "" {
			return err
		}
		if err != nil {
			err = fmt.Errorf("request %s is stored and will be applied, but waiting for that failed: %w", outcome.Request, err)
		}
		if err := cmp.Or(out.print(outcome, erasureRows(outcome)), err); err != nil {
			return err
		}
		if outcome.State == erase.Waiting && (*wait <= 0 || !flags.Changed("wait")) {
			cmd.PrintErrln(stillWaiting(c, outcome))
			return nil
		}
		return checkErased(c, outcome)
	}
	return cmd
}

func eraseRequest(cmd *cobra.Command, c *config.Config, args, paths []string) (*erase.Request, error) {
	var values []erase.Value
	for i, arg := range args {
		v, err := erase.ParsePair(arg, fmt.Sprint("argument ", i+1))
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	for _, path := range paths {
		more, warnings, err := erase.ReadFile(cmd.Context(), c.Spec(), path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		printWarnings(cmd, warnings)
		values = append(values, more...)
	}
	return erase.NewRequest(c.Spec(), values)
}

// showErasures fails only for a request that is asked for by name.
func showErasures(out *printer, c *config.Config, names []string) error {
	outcomes, err := erase.Status(out.cmd.Context(), c, names)
	if err != nil {
		return err
	}
	if err := out.print(outcomes, erasureRows(outcomes...)); err != nil || len(names) == 0 {
		return err
	}
	var problems []error
	for _, outcome := range outcomes {
		problems = append(problems, checkErased(c, outcome))
	}
	return errors.Join(problems...)
}

func checkErased(c *config.Config, o erase.Outcome) error {
	if o.State == erase.Waiting {
		return stillWaiting(c, o)
	}
	if err := o.CheckMatched(); err != nil {
		return fmt.Errorf("request %s is applied, but %w", o.Request, err)
	}
	return nil
}

func stillWaiting(c *config.Config, o erase.Outcome) error {
	return fmt.Errorf("request %s is stored, and not yet applied. It waits for a running instance that may read topic %s, "+
		"and that has encoded the events before it; to see how it stands, use erase --status %[1]s", o.Request, c.ErasuresTopic())
}

func erasureRows(outcomes ...erase.Outcome) [][]string {
	rows := [][]string{{"REQUEST", "MADE", "STATE", "VALUES", "CATEGORIES", "UNMATCHED"}}
	for _, o := range outcomes {
		state := string(o.State)
		if o.State == erase.Waiting && o.AppliedBy > 0 {
			state += fmt.Sprintf(" for %d of %d shards", o.Shards-o.AppliedBy, o.Shards)
		}
		categories, unmatched := "-", "-"
		if o.Counted {
			categories = strconv.Itoa(o.Categories)
			unmatched = strconv.Itoa(len(o.Unmatched()))
		}
		rows = append(rows, []string{cmp.Or(o.Request, "-"), o.Made.Format(time.RFC3339), state, strconv.Itoa(len(o.Values)), categories, unmatched})
	}
	return rows
}
