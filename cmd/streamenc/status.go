package main

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/inspect"
)

func init() { register(groupInspect, newStatusCommand) }

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status -c CONFIG",
		Short: "Show each shard's owner, lag, clock and checkpoint",
		Long: "Status asks only Kafka, Redis and state.store, so it works when no instance is up. Late and rejected\n" +
			"shares are of each shard's last steps. Exit status 1 means that something could not be found out.",
		Example: "  streamenc status -c risk.yaml\n" +
			"  streamenc status -c risk.yaml --over 1h --json",
		Args: cobra.NoArgs,
	}
	path, out := configFlag(cmd), newPrinter(cmd)
	var span config.Duration
	cmd.Flags().TextVar(&span, "over", config.Duration(5*time.Minute), "count the steps within this `time` of the last")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		servers, err := history.ConnectKafka(cmd.Context(), c, slog.Default())
		if err != nil {
			return err
		}
		defer servers.Close()
		status, err := inspect.StatusOf(cmd.Context(), servers, time.Duration(span))
		if err != nil {
			return err
		}
		if err := out.print(status, statusRows(status)); err != nil || len(status.Problems) == 0 {
			return err
		}
		return errors.New(strings.Join(status.Problems, "\n"))
	}
	return cmd
}

func statusRows(status inspect.Status) [][]string {
	rows := [][]string{{"SHARD", "OWNER", "LAG", "LABEL LAG", "CLOCK", "LAST STEP", "ENCODED", "LATE", "REJECTED", "CHECKPOINT"}}
	hasFiles := slices.ContainsFunc(status.Shards, func(s inspect.ShardStatus) bool { return s.Checkpoint != nil && s.Checkpoint.Files > 0 })
	if hasFiles {
		rows[0] = append(rows[0], "FILES")
	}
	hasSnapshots := slices.ContainsFunc(status.Shards, func(s inspect.ShardStatus) bool { return len(s.Snapshots) > 0 })
	if hasSnapshots {
		rows[0] = append(rows[0], "SNAPSHOT")
	}
	ago := func(t time.Time) string {
		return config.Duration(max(0, time.Since(t).Round(time.Second))).String() + " ago"
	}
	for _, s := range status.Shards {
		owner, checkpoint := "none", "none"
		clock, last := "-", "-"
		if len(status.Problems) > 0 {
			owner, checkpoint = "?", "?"
		}
		if s.Owner != nil {
			owner = s.Owner.Host
		}
		if s.Clock != nil {
			clock = s.Clock.Format(time.RFC3339)
		}
		if s.LastStep != nil {
			last = ago(*s.LastStep)
		}
		if c := s.Checkpoint; c != nil {
			checkpoint = ago(c.SavedAt) + ", up to date"
			if c.StepsBehind > 0 {
				checkpoint = ago(c.SavedAt) + ", " + countOf(c.StepsBehind, "step") + " behind"
			}
		}
		rejected := []string{percent(s.Recent.RejectedShare)}
		for _, reason := range slices.Sorted(maps.Keys(s.Recent.Rejected)) {
			rejected = append(rejected, fmt.Sprint(s.Recent.Rejected[reason], " ", reason))
		}
		row := []string{
			fmt.Sprint(s.Shard), owner, fmt.Sprint(s.Lag), fmt.Sprint(s.LabelLag), clock, last,
			fmt.Sprint(s.Recent.Encoded), percent(s.Recent.LateShare), strings.Join(rejected, ", "), checkpoint,
		}
		if hasFiles {
			row = append(row, describeFiles(s.Checkpoint))
		}
		if len(s.Snapshots) > 0 {
			row = append(row, fmt.Sprintf("%s, %d kept", ago(s.Snapshots[0].TakenAt), len(s.Snapshots)))
		} else if hasSnapshots {
			row = append(row, "none")
		}
		rows = append(rows, row)
	}
	for _, standby := range status.Standbys {
		rows = append(rows, []string{"standby", standby.Host})
	}
	return rows
}

func describeFiles(c *inspect.Checkpoint) string {
	if c == nil {
		return "-"
	}
	return inspect.Size(c.FileBytes) + " in " + countOf(c.Files, "file")
}

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }
