package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/redrive"
)

func init() { register(groupLive, newRedriveCommand) }

func newRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive -c CONFIG",
		Short: "Send dead letters back to their topic, once each",
		Long: "Redrive copies rejected records back to their topic and partition, once their cause is corrected.\n" +
			"However often it is run or killed, each is sent once. Other consumers of the topic see the copies,\n" +
			"and the events come out late. Exit status 1 also means that some were refused.",
		Example: "  streamenc redrive -c risk.yaml --dry-run\n" +
			"  streamenc redrive -c risk.yaml --from 2025-06-01T02:00:00Z --error schema\n" +
			"  streamenc redrive -c risk.yaml --reason unmatched --topic chargebacks --partition 3 --offsets 100-250",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	out := newPrinter(cmd)
	var options redrive.Options
	var from, until, offsets string
	flags := cmd.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "count what would be sent, and write nothing")
	flags.StringSliceVar(&options.Reasons, "reason", redrive.DefaultReasons(), "send those rejected for these `reasons`, of "+strings.Join(redrive.Reasons(), ", "))
	flags.StringVar(&options.ErrorText, "error", "", "only those whose error has this `text`")
	flags.StringVar(&from, "from", "", "only those rejected at or after this `time`")
	flags.StringVar(&until, "until", "", "only those rejected before this `time`")
	flags.StringVar(&options.Topic, "topic", "", "only those that came from this `topic`")
	flags.Int32SliceVar(&options.Partitions, "partition", nil, "only those that came from these `partitions`")
	flags.StringVar(&offsets, "offsets", "", "only those that came from this offset, or this `range` such as 100-250")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(redrive.Reasons(), cobra.ShellCompDirectiveNoFileComp)))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		// An unset shell variable must not widen the choice to everything.
		for _, name := range []string{"reason", "error", "from", "until", "topic", "offsets"} {
			given := flags.Lookup(name).Value.String()
			if flags.Changed(name) && (given == "" || given == "[]") {
				return usage(fmt.Errorf("--%s is empty; give it a value, or leave it out", name))
			}
		}
		if options.From, err = instantFlag(c, "from", from); err != nil {
			return err
		}
		if options.Until, err = instantFlag(c, "until", until); err != nil {
			return err
		}
		if options.Offsets, err = offsetsFlag(offsets); err != nil {
			return err
		}
		if err := options.Check(c); err != nil {
			return usage(err)
		}
		summary, err := redrive.Run(cmd.Context(), c, options)
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted; run it again to send the rest")
		}
		if err != nil && len(summary.Sent) == 0 {
			return err
		}
		return cmp.Or(err, printRedrive(out, summary))
	}
	return cmd
}

// instantFlag is [timeFlag] for a time that is zero if left out.
func instantFlag(c *config.Config, name, text string) (time.Time, error) {
	micros, err := timeFlag(c, name, text)
	if micros == nil {
		return time.Time{}, err
	}
	return time.UnixMicro(*micros), nil
}

// offsetsFlag reads N or FIRST-LAST. It returns nil for "".
func offsetsFlag(text string) (*redrive.Offsets, error) {
	if text == "" {
		return nil, nil
	}
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseInt(firstText, 10, 64)
	last, lastErr := strconv.ParseInt(lastText, 10, 64)
	if firstErr != nil || lastErr != nil {
		return nil, usage(fmt.Errorf("--offsets is %q; give one offset, or a range such as 100-250", text))
	}
	return &redrive.Offsets{First: first, Last: last}, nil
}

// printRedrive returns an error if any dead letter was refused.
func printRedrive(out *printer, s redrive.Summary) error {
	verb := "sent"
	if s.DryRun {
		verb = "would send"
	}
	if err := out.print(s, redriveRows(verb, s)); err != nil {
		return err
	}
	printWarnings(out.cmd, s.Warnings)
	sent, passedOver, refused := s.Totals()
	out.cmd.PrintErrf("%s %s, passed over %d, refused %d\n", verb, countOf(sent, "dead letter"), passedOver, refused)
	var problems []error
	for _, group := range s.Refused {
		problems = append(problems, fmt.Errorf("refused %s, the first from %s: %s", countOf(group.Count, "dead letter"), group.First, group.Advice))
	}
	return errors.Join(problems...)
}

func redriveRows(verb string, s redrive.Summary) [][]string {
	rows := [][]string{{"OUTCOME", "COUNT", "WHICH"}}
	add := func(outcome string, count int, which string) {
		if count > 0 {
			rows = append(rows, []string{outcome, strconv.Itoa(count), which})
		}
	}
	for _, group := range s.Sent {
		add(verb, group.Count, group.Reason+", to "+group.Topic)
	}
	add("passed over", s.PassedOver.AlreadySent, "already sent")
	for _, reason := range slices.Sorted(maps.Keys(s.PassedOver.NotChosen)) {
		add("passed over", s.PassedOver.NotChosen[reason], reason+", not chosen")
	}
	add("passed over", s.PassedOver.Foreign, "not from a topic that this config reads")
	for _, group := range s.Refused {
		add("refused", group.Count, string(group.Cause))
	}
	return rows
}
