package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// pipeline is a contender set up to read one topic and write another.
type pipeline struct {
	// name begins the names of all its topics and keys.
	name, output string
	in           *input
	command      []string
	columns      []column
	// stamps says that records bear the time at which they were produced, and are timed by that.
	stamps bool
	// check judges the values. It is nil for a peer that does not promise the product's.
	check func(*output) error
	// url is that of the product's HTTP server.
	url string
	// checked counts the payments that a trial leaves out, and checkedTo is where their output ends.
	checked   int
	checkedTo kadm.ListedOffsets
}

func sumOf(ends kadm.ListedOffsets) (sum int64) {
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return sum
}

func (h *harness) newPipeline(in *input, columns []column, check func(*output) error) (*pipeline, error) {
	name := h.newName()
	p := &pipeline{name: name, output: name + "-output", in: in, columns: columns, check: check}
	return p, h.createTopic(p.output, in.partitions)
}

// transactionSize is the product's default, unless the smallest input would then give no steady rate.
func (h *harness) transactionSize() int { return min(50_000, h.events/20) }

// newOurs sets a version of the product up with a workload, and defaults for all else.
func (h *harness) newOurs(v version, in *input, workload string, checkpointEvery time.Duration) (*pipeline, error) {
	p, err := h.newPipeline(in, meanColumns, (*output).checkMeans)
	if err != nil {
		return nil, err
	}
	address, err := testbed.FreeAddr()
	if err != nil {
		return nil, err
	}
	limits := fmt.Sprintf("step_records: %d", h.transactionSize())
	if h.memory != "" {
		limits += ", memory: " + h.memory
	}
	config, err := h.write(".yaml", workload+fmt.Sprintf(`name: %s
kafka: {brokers: [%q], schema_registry: %q, input: %s, output: %s, session_timeout: "${SESSION_TIMEOUT:-6s}"%s}
redis: {url: %q, checkpoint_every: %dms}
http: {listen: "${LISTEN:-%s}"}
limits: {%s}
`, p.name, h.servers.Kafka, h.servers.Registry, in.topic, p.output, in.format.settings, h.servers.Redis, checkpointEvery.Milliseconds(), address, limits))
	p.command = []string{v.binary(), "run", "-c", config}
	p.url = "http://" + address
	return p, err
}

func (h *harness) newCopy(in *input, features int) (*pipeline, error) {
	p, err := h.newPipeline(in, make([]column, features), nil)
	p.command = []string{h.path("txcopy"), "-brokers", h.servers.Kafka, "-input", in.topic, "-output", p.output,
		"-features", strconv.Itoa(features), "-records", strconv.Itoa(h.transactionSize())}
	return p, err
}

// newStreams sets Kafka Streams up, with "tuned" or "default" settings. On one
// partition it sees payments in order of time, and must give the product's
// values. On several it repartitions, and cannot.
func (h *harness) newStreams(in *input, settings string) (*pipeline, error) {
	layout, check := "single", (*output).checkMeans
	if in.partitions > 1 {
		layout, check = "repartition", nil
	}
	p, err := h.newPipeline(in, meanColumns, check)
	inSchema, inErr := h.write(".avsc", paymentSchema)
	outSchema, outErr := h.write(".avsc", encodedSchema(meanColumns))
	p.command = h.java("streams", "Means", h.servers.Kafka, p.name, in.topic, p.output, inSchema, outSchema, layout, settings, h.path(p.name))
	return p, errors.Join(err, inErr, outErr)
}

// java is the command of a peer. The collector and the heap are chosen for throughput.
func (h *harness) java(peer string, classAndArguments ...string) []string {
	classes := filepath.Join(h.peers, peer)
	return append([]string{"java", "-Xms2g", "-Xmx4g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Djava.io.tmpdir=" + h.dir, "-cp", classes + ":" + filepath.Join(classes, "*")}, classAndArguments...)
}

// plan says what a trial measures, beside peak memory.
type plan struct {
	// ready times the product's start, and steady the rate at which the backlog is worked off.
	ready, steady bool
	// paced times each event of a live load that follows the backlog. Lookups
	// times requests beside that load instead.
	paced, lookups bool
	// window is how long that load is timed for, if not for -window.
	window time.Duration
	// atOnce times that load from its first event, with no warm-up.
	atOnce bool
	// sealed measures the product's sealed files, of which it must have some.
	sealed bool
}

// fresh is a contender that gets a new pipeline for each turn.
func (h *harness) fresh(name string, measure plan, create func() (*pipeline, error)) contender {
	return contender{name: name, turn: func() (figures, error) {
		p, err := create()
		if err != nil {
			return figures{}, err
		}
		defer h.remove(p.name)
		return h.trial(p, measure)
	}}
}

// trial starts a pipeline, lets it work off its input, and checks all its output.
func (h *harness) trial(p *pipeline, measure plan) (f figures, err error) {
	ctx, cancel := context.WithTimeout(h.ctx, h.turnLimit)
	defer cancel()
	began, backlog := time.Now(), p.in.events-p.checked
	running, err := h.start(p.command...)
	if err != nil {
		return f, err
	}
	defer func() {
		if !running.Exited() {
			_, _ = running.stop() // the error that led here says more
		}
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, running.Stderr())
		}
	}()
	if measure.ready {
		if err := running.await(ctx, 5*time.Millisecond, func() (bool, error) { return isRunning(ctx, p.url), nil }); err != nil {
			return f, err
		}
		f.seconds = time.Since(began).Seconds()
	}
	// Markers take up offsets too, so this can end a few events early. What
	// follows waits for every one.
	var ends kadm.ListedOffsets
	err = running.await(ctx, 100*time.Millisecond, func() (_ bool, err error) {
		ends, err = h.committed(ctx, p.output)
		return sumOf(ends)-sumOf(p.checkedTo) >= int64(backlog), err
	})
	if err != nil {
		return f, err
	}
	if measure.paced {
		delays, err := h.pace(ctx, p, ends, measure)
		if err != nil {
			return f, err
		}
		f.p50, f.p99 = quantile(delays, 0.5), quantile(delays, 0.99)
	}

	out, commits, err := h.readOutput(ctx, p)
	if err != nil {
		return f, err
	}
	if measure.sealed {
		if f.stateBytes = gauge(get(ctx, p.url+"/metrics"), "files_bytes"); f.stateBytes == 0 {
			return f, errors.New("the run has sealed no file")
		}
	}
	used, err := running.stop()
	if err != nil {
		return f, err
	}
	f.cpuSeconds = used.cpuSeconds
	f.peakBytes = used.peakBytes
	if measure.steady {
		if f.rate, err = commits.steadyRate(backlog); err != nil {
			return f, err
		}
		f.seconds = float64(backlog) / f.rate
	}
	if p.check == nil {
		return f, nil
	}
	if out.late > 0 && !measure.paced {
		return f, fmt.Errorf("%d payments of a backlog were encoded late", out.late)
	}
	return f, p.check(out)
}

// readOutput reads until each payment has come, with its marker. It fails on any other record.
func (h *harness) readOutput(ctx context.Context, p *pipeline) (*output, *commits, error) {
	out, commits := newOutput(p.in.dataset, p.in.events-p.checked, p.columns), newCommits()
	out.first = p.checked
	commits.stamps = p.stamps
	from := kgo.ConsumeTopics(p.output)
	if p.checkedTo != nil {
		from = kgo.ConsumePartitions(p.checkedTo.KOffsets())
	}
	done := func() bool { return out.complete() && len(commits.open) == 0 }
	err := h.consume(ctx, from, done, func(r *kgo.Record) error {
		commits.add(r)
		if r.Attrs.IsControl() {
			return nil
		}
		return p.in.format.add(out, r.Value)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("after %d of %d payments: %w", out.count, len(out.asOf), err)
	}
	return out, commits, nil
}

// isRunning reports whether the product has recovered its state.
func isRunning(ctx context.Context, url string) bool {
	// The status would not do, since a standby is ready too.
	return get(ctx, url+"/readyz") == "running\n"
}

// get returns a page of a server that may still be starting, or "" if there is no answer.
func get(ctx context.Context, url string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return ""
	}
	return string(page)
}
