package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

// waitLimit bounds every wait, so that a stuck contender fails the row.
const waitLimit = 10 * time.Minute

// harness holds what rows share. Servers and data sets are made when a row
// first needs them.
type harness struct {
	options
	ctx context.Context
	log *slog.Logger
	// dir holds binaries, configs and data files, and is removed at the end.
	dir string
	// root is this module's folder, and fraudConfig the card-fraud example's config in it.
	root, fraudConfig string
	// row is the one that is running, and serial counts the names given out.
	row    string
	serial int

	// versions has this tree's, and then the baseline if there is one.
	versions []version

	servers *servers
	inputs  map[inputKey]*input
	seed    string
	// lastProfile begins the names of the newest run's profiles.
	lastProfile string
	seeded      map[openSet]*openPipeline
}

func newHarness(ctx context.Context, o options, log *slog.Logger) (_ *harness, err error) {
	h := &harness{options: o, ctx: ctx, log: log, inputs: map[inputKey]*input{}, seeded: map[openSet]*openPipeline{}}
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOMOD: %w", err)
	}
	h.root = filepath.Dir(string(module))
	example, err := os.ReadFile(filepath.Join(h.root, "examples", "card-fraud", "streamenc.yaml"))
	if err != nil {
		return nil, fmt.Errorf("%w; run the benchmark in streamenc's source", err)
	}
	h.fraudConfig = string(example)
	if h.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return nil, err
	}
	return h, nil
}

// prepare builds the programs, and makes the folder for profiles.
func (h *harness) prepare() error {
	if h.profiles != "" {
		if err := os.MkdirAll(h.profiles, 0o755); err != nil {
			return err
		}
	}
	h.versions = []version{{name: ours, source: ".", programs: h.dir}}
	if h.baseline != "" {
		baseline := version{name: baselineName, source: h.baseline, programs: h.path(baselineName)}
		h.versions = append(h.versions, baseline)
		if err := h.build(baseline, "cmd/streamenc"); err != nil {
			return err
		}
	}
	return h.build(h.current(), "cmd/streamenc", "bench/txcopy", "bench/meter")
}

// current is the version in this tree.
func (h *harness) current() version { return h.versions[0] }

func (h *harness) close() {
	if h.servers != nil {
		h.remove(filepath.Base(h.dir))
		h.servers.close()
	}
	_ = os.RemoveAll(h.dir) // a leftover temporary folder spoils no result
}

// payments is the data set of most rows.
func (h *harness) payments() dataset { return newDataset(h.events, h.categories) }

func (h *harness) path(name string) string { return filepath.Join(h.dir, name) }

// newName returns a name that no other run on the same servers has.
func (h *harness) newName() string {
	h.serial++
	return fmt.Sprintf("%s-%d", filepath.Base(h.dir), h.serial)
}

// write puts text in a new file, and returns its path.
func (h *harness) write(extension, text string) (string, error) {
	path := h.path(h.newName() + extension)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// newProfile returns the start of the names of one more run's profiles.
func (h *harness) newProfile() string {
	h.serial++
	h.lastProfile = filepath.Join(h.profiles, fmt.Sprintf("%s-%03d", h.row, h.serial))
	return h.lastProfile
}

// child is a contender's process, under the meter.
type child struct {
	*testbed.Process
	name string
}

// usage is what a child took.
type usage struct {
	seconds, cpuSeconds, peakBytes float64
	stdout                         string
}

func (h *harness) start(command ...string) (*child, error) {
	cmd := exec.CommandContext(h.ctx, h.path("meter"), command...)
	if h.profiles != "" {
		cmd.Env = append(os.Environ(), "STREAMENC_PROFILE="+h.newProfile())
	}
	process, err := testbed.StartProcess(cmd)
	return &child{process, filepath.Base(command[0])}, err
}

// run runs a command that ends by itself.
func (h *harness) run(command ...string) (usage, error) {
	c, err := h.start(command...)
	if err != nil {
		return usage{}, err
	}
	return c.wait()
}

// runUnprofiled runs the product to prepare for a row, and so leaves no profile.
func (h *harness) runUnprofiled(command ...string) error {
	_, err := h.run(append([]string{"env", "STREAMENC_PROFILE="}, command...)...)
	return err
}

func (c *child) stop() (usage, error) {
	c.Signal(syscall.SIGTERM)
	return c.wait()
}

func (c *child) wait() (u usage, err error) {
	status, err := c.Wait(waitLimit)
	if err != nil || status != 0 {
		return u, errors.Join(err, fmt.Errorf("%s ended with status %d:\n%s", c.name, status, c.Tail()))
	}
	printed := strings.TrimSuffix(c.Stdout(), "\n")
	last := strings.LastIndexByte(printed, '\n') + 1
	u.stdout = printed[:last]
	_, err = fmt.Sscan(printed[last:], &u.seconds, &u.cpuSeconds, &u.peakBytes)
	return u, err
}

// await polls until a condition holds. It gives up if the child ends.
func (c *child) await(ctx context.Context, every time.Duration, holds func() (bool, error)) error {
	for ; ctx.Err() == nil; time.Sleep(every) {
		if done, err := holds(); done || err != nil {
			return err
		}
		if c.Exited() {
			return fmt.Errorf("%s ended early", c.name)
		}
	}
	return ctx.Err()
}

// figures is what one turn of a contender measured.
type figures struct {
	// rate is in events or categories a second.
	rate, seconds, cpuSeconds, peakBytes, stateBytes, redisBytes, share, p50, p99, allocations, failed float64
}

// contender is one side of a comparison. A turn fails if its output is wrong.
type contender struct {
	name string
	turn func() (figures, error)
	// once is for a slow peer that is only reported: it runs in the first round alone.
	once bool
}

// series is a contender's figures, round by round.
type series struct {
	name   string
	rounds []figures
}

// interleave gives each contender a turn in each round, so that a slow spell
// of the machine falls on all. The order is reversed in every other round.
func (h *harness) interleave(contenders ...contender) ([]series, error) {
	all := make([]series, len(contenders))
	for round := range h.rounds {
		order := slices.All(contenders)
		if round%2 == 1 {
			order = slices.Backward(contenders)
		}
		for i, c := range order {
			if c.once && round > 0 {
				continue
			}
			began := time.Now()
			f, err := c.turn()
			if err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", c.name, round+1, err)
			}
			h.log.Info(c.name, "row", h.row, "round", round+1, "figures", f.String(), "took", time.Since(began).Round(time.Second/10))
			all[i] = series{c.name, append(all[i].rounds, f)}
		}
	}
	return all, nil
}

func (f figures) String() string {
	var parts []string
	for _, m := range []metric{rate, seconds, cpu, peakMemory, p50, p99} {
		if value := m.of(f); value > 0 {
			parts = append(parts, m.name+" "+m.format(value))
		}
	}
	return strings.Join(parts, ", ")
}

// quantile sorts its samples, and gives the nearest rank.
func quantile(samples []float64, q float64) float64 {
	slices.Sort(samples)
	return samples[int(q*float64(len(samples)-1)+0.5)]
}
