package main

import (
	"fmt"
)

const (
	ours       = "streamenc"
	copyName   = "transactional copy"
	singleName = "Kafka Streams, one partition"
)

func (h *harness) plain(name string, v version, in *input, measure plan) contender {
	return h.fresh(name, measure, func() (*pipeline, error) { return h.newOurs(v, in, plainWorkload, h.checkpointEvery) })
}

func (h *harness) copier(in *input, features int) contender {
	return h.fresh(copyName, plan{steady: true}, func() (*pipeline, error) { return h.newCopy(in, features) })
}

func (h *harness) streams(name string, in *input, settings string, measure plan) contender {
	return h.fresh(name, measure, func() (*pipeline, error) { return h.newStreams(in, settings) })
}

func describe(d dataset, events int) string {
	return fmt.Sprintf("%s events, %s categories", count(float64(events)), count(float64(d.categoriesIn(events))))
}

func liveRow(h *harness) (section, error) {
	d, steady := h.payments(), plan{steady: true}
	in, err := h.sharedInput(d, partitions, h.events)
	if err != nil {
		return section{}, err
	}
	contenders := []contender{h.plain(ours, h.current(), in, steady), h.copier(in, means)}
	if h.peers != "" {
		single, err := h.sharedInput(d, 1, h.events/6)
		if err != nil {
			return section{}, err
		}
		spread, err := h.sharedInput(d, partitions, h.events/10)
		if err != nil {
			return section{}, err
		}
		repartitioning := h.streams("Kafka Streams, repartitioning", spread, "tuned", steady)
		repartitioning.once = true
		contenders = append(contenders, h.streams(singleName, single, "tuned", steady), repartitioning)
	}
	for _, baseline := range h.versions[1:] {
		contenders = append(contenders, h.plain(baseline.name, baseline, in, steady))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: describe(d, h.events) + "."}
	s.compare("Live, 4 means, events/s", rate, all[0], all[1])
	if h.peers != "" {
		better, worse := all[2], all[3]
		if rate.median(worse) > rate.median(better) {
			better, worse = worse, better
		}
		s.compare("Live, 4 means, events/s", rate, all[0], better)
		s.Note += fmt.Sprintf(" Kafka Streams gets the first %s events on one partition, and the first %s, for one round, when it repartitions. "+
			"The slower layout (%s) gave %s. When it repartitions, its values are not strictly prior and are not checked.",
			count(float64(h.events/6)), count(float64(h.events/10)), worse.name, rate.format(rate.median(worse)))
	}
	s.report("Live, 4 means, peak memory", peakMemory, all[0])
	if h.baseline != "" {
		baseline := all[len(all)-1]
		s.compare("Live, 4 means, events/s", rate, all[0], baseline)
		s.compare("Live, 4 means, CPU time", cpu, all[0], baseline)
		s.compare("Live, 4 means, peak memory", peakMemory, all[0], baseline)
	}
	return s, nil
}

// warmBacklog is worked off before a latency is measured, to warm the JVM up.
func (h *harness) warmBacklog() int { return h.events / 25 }

func (h *harness) describeLoad() string {
	return fmt.Sprintf("%s events/s for %v, after a backlog of at least %s events as warm-up.", count(eventsPerSecond), h.window, count(float64(h.warmBacklog())))
}

func latencyRow(h *harness) (section, error) {
	paced := plan{paced: true}
	in, err := h.newInput(h.payments(), partitions, h.warmBacklog())
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	contenders := []contender{h.plain(ours, h.current(), in, paced)}
	if h.peers != "" {
		single, err := h.newInput(h.payments(), 1, h.warmBacklog())
		if err != nil {
			return section{}, err
		}
		defer h.remove(single.topic)
		contenders = append(contenders, h.streams(singleName, single, "default", paced))
	}
	return h.compareLatency("Latency, 4 means", contenders)
}

func (h *harness) compareLatency(measure string, contenders []contender) (section, error) {
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: h.describeLoad()}
	if len(all) == 1 {
		s.report(measure+", p99", p99, all[0])
	}
	for _, peer := range all[1:] {
		s.compare(measure+", p99", p99, all[0], peer)
		s.compare(measure+", p50", p50, all[0], peer)
	}
	for _, side := range all {
		if p50.median(side) > h.window.Seconds()/4 {
			s.Note += fmt.Sprintf(" %s may not have kept up with the load, so its figures depend on the window.", side.name)
		}
	}
	return s, nil
}

func lookupRow(h *harness) (section, error) {
	in, err := h.newInput(h.payments(), partitions, h.warmBacklog())
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	all, err := h.interleave(h.plain(ours, h.current(), in, plan{paced: true, lookups: true}))
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s requests/s beside %s", count(lookupsPerSecond), h.describeLoad())}
	s.report("POST /v1/encode, p99", p99, all[0])
	s.report("POST /v1/encode, p50", p50, all[0])
	return s, nil
}

func scaleRow(h *harness) (section, error) {
	few := newDataset(h.events, h.categories/10)
	var contenders []contender
	for _, size := range []struct {
		dataset
		events int
	}{{few, h.events / 10}, {few, h.events}, {h.payments(), h.events}} {
		in, err := h.sharedInput(size.dataset, partitions, size.events)
		if err != nil {
			return section{}, err
		}
		contenders = append(contenders, h.plain(describe(size.dataset, size.events), h.current(), in, plan{steady: true}))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("live runs; time is the events divided by the steady rate, so linear is 10× give or take noise. The largest has %s.", all[2].name)}
	for i, tenfold := range []string{"Ten times the events", "Ten times the categories"} {
		s.compare(tenfold+", time", seconds, all[i+1], all[i])
		s.compare(tenfold+", peak memory", peakMemory, all[i+1], all[i])
	}
	return s, nil
}
