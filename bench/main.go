// Command bench measures streamenc against its limits and its peers, and checks
// every output. `make bench` runs it; docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

// row is a part of the benchmark that can be run alone.
type row struct {
	name string
	run  func(*harness) (section, error)
}

// mainRows set streamenc against its limits and its peers. -rows knows them together as "main".
var mainRows = []row{
	{"live", liveRow},
	{"rich", richRow},
	{"fraud", fraudRow},
	{"latency", latencyRow},
	{"rich-latency", richLatencyRow},
	{"inprocess", inProcessRow},
	{"csv", meansRow((*harness).means, csvFormat)},
	{"parquet", meansRow((*harness).means, parquetFormat)},
	{"csv-few", meansRow((*harness).fewMeans, csvFormat)},
	{"parquet-few", meansRow((*harness).fewMeans, parquetFormat)},
	{"windows", windowsRow},
	{"cores", coresRow},
	{"checkpoint", checkpointRow},
	{"serial", serialRow},
}

// rows are those that run by default.
var rows = slices.Concat(mainRows, []row{
	{"libraries", librariesRow},
	{"formats", formatsRow},
	{"lookup", lookupRow},
	{"memory", memoryRow},
	{"restart", restartRow},
	{"reload", reloadRow},
	{"failover", failoverRow},
	{"scale", scaleRow},
})

// openRows keep months of open events in files. They take long, and run only when named.
// Those that free their disk at once come first.
var openRows = []row{
	{"open-backfill", openBackfillRow},
	{"open-labelled", openLabelledRow},
	{"open", openRow},
	{"open-latency", openLatencyRow},
	{"open-takeover", openTakeoverRow},
}

// standbyRows run an owner and a warm standby under a steady load, and only when named.
var standbyRows = []row{
	{"standby", standbyRow},
	{"standby-wide", wideStandbyRow},
}

var allRows = slices.Concat(rows, standbyRows, openRows)

func namesOf(rows []row) (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

type options struct {
	rows                       []string
	events, categories, rounds int
	window, checkpointEvery    time.Duration
	sessionTimeout, turnLimit  time.Duration
	// open is the number of open events in the largest of the openRows.
	open int
	// peers is the folder of the Java and Python peers, or empty to leave them out.
	peers string
	// baseline is the folder of another version's source, or empty.
	baseline string
	// memory is the product's limits.memory, or empty for none.
	memory        string
	out, profiles string
	// writeTo is a folder for the inputs and configs of the workloads named, or of all. Nothing is then run.
	writeTo      string
	workloads    []string
	startServers func() (*testbed.Servers, error)
}

func parseOptions(args []string, stderr io.Writer) (o options, err error) {
	names := namesOf(allRows)
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	chosen := flags.String("rows", strings.Join(namesOf(rows), ","), "the `rows` to run, in order; main is the chief ones; with none, only print the results so far")
	flags.IntVar(&o.events, "events", 5_000_000, "the `number` of events; other sizes are shares of it")
	flags.IntVar(&o.categories, "categories", 0, "the `number` of categories, and a tenth of those in the large state (default events/5)")
	flags.IntVar(&o.open, "open", 200_000_000, "the `number` of open events in the rows "+strings.Join(namesOf(openRows), ", "))
	flags.IntVar(&o.rounds, "rounds", 3, "the `number` of turns that each contender gets")
	flags.DurationVar(&o.window, "window", 10*time.Second, "how long a latency is measured for")
	flags.DurationVar(&o.checkpointEvery, "checkpoint-every", 5*time.Second, "the product's redis.checkpoint_every")
	flags.DurationVar(&o.sessionTimeout, "session-timeout", 6*time.Second, "the product's kafka.session_timeout, in the rows that kill an owner")
	flags.DurationVar(&o.turnLimit, "turn-limit", waitLimit, "how long a live contender's turn may take before it fails its row")
	flags.StringVar(&o.peers, "peers", ".cache/bench", "the `folder` that make bench installs the Java and Python peers in; empty leaves them out")
	flags.StringVar(&o.baseline, "baseline", "", "also run the version whose source is in this `folder`, in the rows live, inprocess, reload and open")
	flags.StringVar(&o.memory, "memory", "", "the product's limits.memory, as a `size` such as 360MiB (default none)")
	flags.StringVar(&o.out, "out", ".cache/bench/results", "the `folder` for results.json, results.md and performance.svg")
	flags.StringVar(&o.profiles, "profile", "", "write CPU and allocation profiles of the product to this `folder`")
	flags.StringVar(&o.writeTo, "write", "", "only write the config and the input files of the workloads that follow, or of all, to this `folder`: "+strings.Join(workloadNames, " "))
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if o.categories == 0 {
		o.categories = o.events / 5
	}
	o.rows = strings.FieldsFunc(strings.ReplaceAll(*chosen, "main", strings.Join(namesOf(mainRows), ",")), func(r rune) bool { return r == ',' })
	o.workloads = flags.Args()
	if o.writeTo == "" && flags.NArg() > 0 {
		return o, fmt.Errorf("%q is no flag; give -rows some of %s", flags.Arg(0), strings.Join(names, ","))
	}
	for _, name := range o.workloads {
		if !slices.Contains(workloadNames, name) {
			return o, fmt.Errorf("cannot write %q; after all flags, name some of %s", name, strings.Join(workloadNames, " "))
		}
	}
	for _, name := range o.rows {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("cannot run %q; give -rows some of %s", name, strings.Join(names, ","))
		}
	}
	if o.events < 5000 || o.categories < 1000 || o.open < 20_000 || o.rounds < 1 || o.window < 100*time.Millisecond {
		return o, errors.New("the least that can be measured is -events 5000 -categories 1000 -open 20000 -rounds 1 -window 100ms")
	}
	return o, nil
}

func main() {
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	o.startServers = func() (*testbed.Servers, error) {
		if err := os.Setenv(testbed.EnvMode, "real"); err != nil {
			return nil, err
		}
		return testbed.FromEnvironment()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, o, os.Stdout, slog.Default()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run adds the chosen rows to the results so far, and prints all. A row that
// fails loses its earlier result, and does not stop the others.
func run(ctx context.Context, o options, stdout io.Writer, log *slog.Logger) (failures error) {
	h, err := newHarness(ctx, o, log)
	if err != nil {
		return err
	}
	defer h.close()
	if o.writeTo != "" {
		return h.writeWorkloads(stdout)
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	all, err := loadResults(filepath.Join(o.out, "results.json"))
	if err != nil {
		return err
	}
	if err := h.prepare(); err != nil {
		return err
	}
	for _, name := range o.rows {
		r := allRows[slices.Index(namesOf(allRows), name)]
		began := time.Now()
		h.row = r.name
		s, err := r.run(h)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		s.Machine = machine()
		s.Rounds = o.rounds
		if o.profiles != "" {
			s.Note += " Run under the profiler."
		}
		all.Sections[r.name] = s
		if err != nil {
			delete(all.Sections, r.name)
			failures = errors.Join(failures, fmt.Errorf("row %s: %w", r.name, err))
		}
		s.log(log)
		log.Info("row ended", "row", r.name, "note", s.Note, "took", time.Since(began).Round(time.Second), "error", err)
		if err := all.save(o.out); err != nil {
			return err
		}
		debug.FreeOSMemory()
	}
	_, err = io.WriteString(stdout, all.markdown())
	return errors.Join(failures, err, all.save(o.out))
}

func machine() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // without it, the architecture must do
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	return fmt.Sprintf("%d cores of %s, %s, %s", runtime.NumCPU(), processor, runtime.GOOS, runtime.Version())
}
