package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

const (
	// labelEvery makes 1% of the payments get a chargeback.
	labelEvery = 100
	// latencyWindows lengthens -window, so that the load lasts through seals and a merge.
	latencyWindows = 4
)

func (h *harness) largeOpen() (*openPipeline, error) {
	return h.sharedOpen(newOpenSet(h.open, h.categories, labelEvery), inFiles)
}

func (h *harness) smallSet() openSet { return newOpenSet(h.open/1000, h.categories, labelEvery) }

// one is a series of a figure that is measured once.
func one(name string, f figures) series { return series{name, []figures{f}} }

// worst has the highest of each size in some series.
func worst(name string, all ...series) series {
	var most figures
	for _, s := range all {
		for _, f := range s.rounds {
			most.peakBytes = max(most.peakBytes, f.peakBytes)
			most.redisBytes = max(most.redisBytes, f.redisBytes)
		}
	}
	return one(name, most)
}

// reportSizes adds what a pipeline took at its worst, from its seed on.
func (s *section) reportSizes(p *openPipeline, turns series, prefix string) {
	most := worst(ours, turns, one(ours, p.adoption))
	s.report(prefix+", peak memory", peakMemory, most)
	s.report(prefix+", on disk for each", bytesEach, one(ours, figures{peakBytes: p.adoption.stateBytes / float64(p.set.open)}))
	s.report(prefix+", in Redis", redisSize, most)
}

func openRow(h *harness) (section, error) {
	small, err := h.sharedOpen(h.smallSet(), inMemory)
	if err != nil {
		return section{}, err
	}
	tenth, err := h.newOpen(h.current(), newOpenSet(h.open/10, h.categories, labelEvery), inFiles)
	if err != nil {
		return section{}, err
	}
	defer h.removeOpen(tenth)
	large, err := h.largeOpen()
	if err != nil {
		return section{}, err
	}
	pipelines := []*openPipeline{large, small, tenth}
	for _, baseline := range h.versions[1:] {
		p, err := h.newOpen(baseline, h.smallSet(), inMemory)
		if err != nil {
			return section{}, err
		}
		defer h.removeOpen(p)
		p.title = baseline.name
		pipelines = append(pipelines, p)
	}
	var contenders []contender
	for _, p := range pipelines {
		contenders = append(contenders, h.openTurns(p, h.events, plan{steady: true}))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}

	s := section{Note: fmt.Sprintf("%s categories, 1%% labelled, a folder as the store; each turn restarts, and works off %s events. "+
		"Memory and Redis are the worst of the adoption and all turns. The seed took %s of CPU to encode, and %s to adopt.",
		count(float64(h.categories)), count(float64(h.events)), seconds.format(large.seedSeconds), seconds.format(large.adoption.seconds))}
	prefix := count(float64(h.open)) + " open events"
	s.reportSizes(large, all[0], prefix)
	s.compare(prefix+", events/s", rate, all[0], all[1])
	if h.baseline != "" {
		s.compare(small.title+", events/s", rate, all[1], all[3])
	}
	const tenfold = "Ten times the open events"
	growth := (peakMemory.median(all[0]) - peakMemory.median(all[2])) / float64(large.set.open-tenth.set.open)
	s.report(tenfold+", more memory for each", bytesEach, one(ours, figures{peakBytes: growth}))
	s.compare(tenfold+", CPU time to encode them", seconds,
		one(ours, figures{seconds: large.seedSeconds}), one(tenth.title, figures{seconds: tenth.seedSeconds}))
	s.compare(tenfold+", events/s", rate, all[0], all[2])
	return s, nil
}

// openLabelledRow is smaller than openRow, since each label of its seed costs a read.
func openLabelledRow(h *harness) (section, error) {
	p, err := h.newOpen(h.current(), newOpenSet(h.open/20, h.categories, 1), inFiles)
	if err != nil {
		return section{}, err
	}
	defer h.removeOpen(p)
	small, err := h.newOpen(h.current(), newOpenSet(h.open/1000, h.categories, 1), inMemory)
	if err != nil {
		return section{}, err
	}
	defer h.removeOpen(small)
	steady := plan{steady: true}
	all, err := h.interleave(h.openTurns(p, h.events/4, steady), h.openTurns(small, h.events/4, steady))
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("every event gets a label that replaces its default, so half of the open ones have theirs; each turn works off %s events and as many labels.",
		count(float64(h.events/4)))}
	prefix := count(float64(p.set.open)) + " open events, all labelled"
	s.reportSizes(p, all[0], prefix)
	s.compare(prefix+", events/s", rate, all[0], all[1])
	return s, nil
}

func openLatencyRow(h *harness) (section, error) {
	large, err := h.largeOpen()
	if err != nil {
		return section{}, err
	}
	small, err := h.sharedOpen(h.smallSet(), inMemory)
	if err != nil {
		return section{}, err
	}
	before, err := filesIn(large.store())
	if err != nil {
		return section{}, err
	}
	measure := plan{paced: true, window: latencyWindows * h.window}
	contenders := []contender{h.openTurns(large, h.warmBacklog(), measure), h.openTurns(small, h.warmBacklog(), measure)}
	for i := range contenders {
		contenders[i].once = true
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	after, err := filesIn(large.store())
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s events/s for %v, once, after a backlog of %s. The turn uploaded %d files, of %s.",
		count(eventsPerSecond), measure.window, count(float64(h.warmBacklog())), after.count-before.count, peakMemory.format(after.bytes-before.bytes))}
	prefix := count(float64(h.open)) + " open events"
	s.compare(prefix+", p99", p99, all[0], all[1])
	s.compare(prefix+", p50", p50, all[0], all[1])
	return s, nil
}

func openTakeoverRow(h *harness) (section, error) {
	p, err := h.largeOpen()
	if err != nil {
		return section{}, err
	}
	all, err := h.interleave(contender{name: ours, once: true, turn: func() (figures, error) { return h.takeOver(p) }})
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("once; the owner gets SIGKILL after a burst of %s events. Timed from when the group has only the standby, "+
		"until a payment sent after the kill can be read in the output. The store is a folder on the same disk.", count(float64(h.events/10)))}
	prefix := "Takeover of " + count(float64(h.open)) + " open events onto an empty disk"
	s.report(prefix+", time", seconds, all[0])
	s.report(prefix+", bytes fetched", share, all[0])
	return s, nil
}

// takeOver kills an owner whose standby has an empty state.dir.
func (h *harness) takeOver(p *openPipeline) (f figures, err error) {
	ctx, cancel := context.WithTimeout(h.ctx, waitLimit)
	defer cancel()
	burst, after := h.events/10, h.events/1000
	if err := h.beginTurn(p, burst+after); err != nil {
		return f, err
	}
	owner, err := h.startInstance(p.pipeline, "msg=running")
	if err != nil {
		return f, err
	}
	defer owner.Kill()
	address, err := testbed.FreeAddr()
	if err != nil {
		return f, err
	}
	standby, err := h.startInstance(p.pipeline, "standing by", "LISTEN="+address, "STATE_DIR="+p.folder+"/empty")
	if err != nil {
		return f, err
	}
	defer standby.Kill()
	if _, err := h.flow(ctx, p.pipeline, burst); err != nil {
		return f, err
	}
	owner.Kill()
	if err := standby.await(ctx, 20*time.Millisecond, func() (bool, error) { return h.hasOneMember(ctx, p.name+"-owners") }); err != nil {
		return f, err
	}
	if f.seconds, err = h.flow(ctx, p.pipeline, after); err != nil {
		return f, err
	}
	fetched := gauge(get(ctx, "http://"+address+"/metrics"), fetchedMetric)
	if fetched == 0 {
		return f, errors.New("the new owner's metrics show no read of the store")
	}
	f.share = fetched / p.adoption.stateBytes
	return f, h.checkTurn(ctx, p)
}

const fetchedMetric = "store_fetched_bytes_total"

func (h *harness) hasOneMember(ctx context.Context, name string) (bool, error) {
	groups, err := h.servers.admin.DescribeGroups(ctx, name)
	return groups[name].State == "Stable" && len(groups[name].Members) == 1, err
}

func openBackfillRow(h *harness) (section, error) {
	const day = 24 * time.Hour
	set := newOpenSet(h.open/20, h.categories, labelEvery)
	set.history = 0
	set.step = (90 * day).Microseconds() / int64(set.open)
	set.window = 60 * day
	// The last tenth closes as many events as it opens.
	events := set.open + set.open/10

	labels := []byte("id,reported_at\n")
	for label := range set.chargebacksIn(0, events) {
		labels = fmt.Appendf(set.payment(label.index).appendID(labels), ",%d\n", label.time)
	}
	labelFile, labelErr := h.write(".csv", string(labels))
	config, configErr := h.write(".yaml", set.workload("chargebacks"))
	from, dataErr := h.dataFile(set.dataset, events, parquetFormat)
	if err := errors.Join(labelErr, configErr, dataErr); err != nil {
		return section{}, err
	}
	defer os.Remove(from)
	to := h.path("open.parquet")
	defer os.Remove(to)
	used, err := h.run(h.current().binary(), "backfill", "-c", config, "-i", from, "--labels", labelFile, "-o", to)
	if err != nil {
		return section{}, err
	}
	out := newOutput(set.dataset, events, meanColumns)
	if err := parquetFormat.read(to, out); err != nil {
		return section{}, err
	}
	if err := newOracle(set).check(out); err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s, Parquet to Parquet, once; a 90-day horizon, and a 60-day window on each of the four means.", describe(set.dataset, events))}
	prefix := "Backfill with " + count(float64(set.open)) + " open events"
	measured := one(ours, figures{peakBytes: used.peakBytes, rate: float64(events) / used.seconds})
	s.report(prefix+", peak memory", peakMemory, measured)
	s.report(prefix+", rows/s", rate, measured)
	return s, nil
}
