package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/internal/heappace"
	"github.com/streamenc/streamenc/pipeline/live"
	"github.com/streamenc/streamenc/pipeline/step"
)

func init() { register(groupLive, newRunCommand) }

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -c CONFIG",
		Short: "Encode a Kafka topic, each event exactly once",
		Long: "Run reads the input topic from its start, or from where the pipeline left off, and produces each\n" +
			"event with its features. It creates the topics that it writes. More instances with the same config\n" +
			"stand by, or share the shards. SIGTERM or SIGHUP commits, checkpoints and exits 0.",
		Example: "  streamenc run -c risk.yaml\n" +
			"  streamenc run -c risk.yaml --until-end\n" +
			"  streamenc run -c risk.yaml --seed history.snap",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	var options live.Options
	cmd.Flags().BoolVar(&options.UntilEnd, "until-end", false, "stop at the end offsets seen at the start")
	cmd.Flags().StringArrayVar(&options.Seeds, "seed", nil, "take the state from this snapshot `file` or store URL, unless the pipeline already has")
	cmd.Flags().BoolVar(&options.AcceptStateLoss, "accept-state-loss", false, "go on although totals or unread input are gone for good")
	cmd.Flags().BoolVar(&options.Profiling, "pprof", false, "serve Go's profiles on http.listen, under /debug/pprof/")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadAndWarn(cmd, *path)
		if err != nil {
			return err
		}
		if options.Profiling && c.HTTP.Listen == "" {
			return c.Errorf("http.listen", "is missing, and --pprof needs it; give an address, such as 127.0.0.1:9464")
		}
		if limit := int64(c.Limits.Memory); limit > 0 {
			debug.SetMemoryLimit(limit - limit/10)
		}
		heappace.Start()
		summary, err := live.Run(cmd.Context(), c, options)
		if err == nil {
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), describeRun(summary))
		}
		return err
	}
	return cmd
}

func describeRun(s live.Summary) string {
	parts := []string{fmt.Sprintf("%s encoded (%d late)", countOf(s.Encoded, "event"), s.Late)}
	if s.Labels > 0 {
		parts = append(parts, countOf(s.Labels, "label")+" read")
	}
	if s.FilteredEvents > 0 {
		parts = append(parts, countOf(s.FilteredEvents, "record")+" left out by event.where")
	}
	if s.FilteredLabels > 0 {
		parts = append(parts, countOf(s.FilteredLabels, "record")+" left out by labels.where")
	}
	if s.Skipped > 0 {
		parts = append(parts, countOf(s.Skipped, "record")+" skipped as already in the seed")
	}
	for reason, n := range s.Rejected {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d rejected as %v", n, step.Reason(reason)))
		}
	}
	text := strings.Join(parts, ", ")
	if cause := s.Causes.Commonest(); cause.Count > 0 {
		text += fmt.Sprintf("\nthe commonest cause, for %s, was as in: %s", countOf(cause.Count, "record"), cause.Example)
	}
	return text
}
