package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const flinkName = "Flink"

// feed is the topics of a workload's payments and labels.
type feed struct {
	workload
	in         *input
	labelTopic string
}

// sharedFeed has a topic of payments that other rows read too.
func (h *harness) sharedFeed(w workload, partitions int) (f feed, err error) {
	f.workload = w
	if f.in, err = h.sharedInputAs(w.topic, w.dataset, partitions, w.events); err != nil || w.labels == nil {
		return f, err
	}
	f.labelTopic, err = h.newLabels(w, partitions, w.events)
	return f, err
}

// loadFeed has a backlog to warm up on. It has the labels of all the rounds' loads already:
// one sent beside a live load could be late, at a time that no output shows.
func (h *harness) loadFeed(w workload, partitions int) (f feed, err error) {
	f.workload = w
	if f.in, err = h.newInputAs(w.topic, w.dataset, partitions, h.warmBacklog()); err != nil {
		return f, err
	}
	warmUp, timed := loadSize(h.window, eventsPerSecond)
	f.labelTopic, err = h.newLabels(w, partitions, h.warmBacklog()+h.rounds*(warmUp+timed))
	return f, err
}

// live is a version of the product on a feed.
func (h *harness) live(v version, f feed, measure plan) contender {
	folder := h.path(h.newName())
	config := f.config
	if f.labels != nil {
		config = strings.ReplaceAll(config, "topic: "+f.labels.topic, "topic: "+f.labelTopic)
	}
	measure.sealed = f.sealing.KeepRows > 0
	if measure.sealed {
		config += fmt.Sprintf("state: {dir: %q, store: %q, keep_rows: %d, file_rows: %d}\n",
			filepath.Join(folder, "cache"), filepath.Join(folder, "store"), f.sealing.KeepRows, f.sealing.FileRows)
	}
	return h.fresh(ours, measure, func() (*pipeline, error) {
		p, err := h.newOurs(v, f.in, config, h.checkpointEvery)
		if err != nil {
			return nil, err
		}
		p.columns = f.columns
		p.check = f.check
		return p, os.RemoveAll(folder)
	})
}

// flink runs bench/flink/Features.java, with a checkpoint, and so a commit, at some interval.
func (h *harness) flink(f feed, settings string, measure plan) contender {
	return h.fresh(flinkName, measure, func() (*pipeline, error) {
		p, err := h.newPipeline(f.in, f.columns, f.check)
		inSchema, inErr := h.write(".avsc", paymentSchema)
		labelSchema, labelErr := h.write(".avsc", chargebackSchema)
		outSchema, outErr := h.write(".avsc", encodedSchema(f.columns))
		p.command = h.java("flink", "Features", h.servers.Kafka, p.name, f.in.topic, f.labelTopic, p.output,
			inSchema, labelSchema, outSchema, settings, h.path(p.name))
		p.stamps = true
		return p, errors.Join(err, inErr, labelErr, outErr)
	})
}

func richRow(h *harness) (section, error) {
	w, steady := h.rich(), plan{steady: true}
	f, err := h.sharedFeed(w, partitions)
	if err != nil {
		return section{}, err
	}
	contenders := []contender{h.live(h.current(), f, steady), h.copier(f.in, len(w.columns))}
	if h.peers != "" {
		single, err := h.sharedFeed(h.rich().first(w.events/2), 1)
		if err != nil {
			return section{}, err
		}
		contenders = append(contenders, h.flink(single, "throughput", steady))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: w.describe() + "."}
	s.compare("Live, 12 features, events/s", rate, all[0], all[1])
	if h.peers == "" {
		s.report("Live, 12 features, peak memory", peakMemory, all[0])
		return s, nil
	}
	s.compare("Live, 12 features, events/s", rate, all[0], all[2])
	s.compare("Live, 12 features, peak memory", peakMemory, all[0], all[2])
	s.Note += fmt.Sprintf(" Flink gets the first %s, on one partition.", count(float64(w.events/2)))
	return s, nil
}

func richLatencyRow(h *harness) (section, error) {
	paced := plan{paced: true}
	f, err := h.loadFeed(h.rich(), partitions)
	if err != nil {
		return section{}, err
	}
	defer h.remove(f.in.topic)
	contenders := []contender{h.live(h.current(), f, paced)}
	if h.peers != "" {
		single, err := h.loadFeed(h.rich(), 1)
		if err != nil {
			return section{}, err
		}
		defer h.remove(single.in.topic)
		contenders = append(contenders, h.flink(single, "latency", paced))
	}
	return h.compareLatency("Latency, 12 features", contenders)
}

func fraudRow(h *harness) (section, error) {
	w := h.fraud()
	f, err := h.sharedFeed(w, partitions)
	if err != nil {
		return section{}, err
	}
	all, err := h.interleave(h.live(h.current(), f, plan{steady: true}), h.copier(f.in, len(w.columns)))
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s, and %d features. Each log keeps %s rows in memory, and %s of sealed files are in use at the end.",
		w.describeCards(), len(w.columns), count(float64(w.sealing.KeepRows)), stateSize.format(stateSize.median(all[0])))}
	s.compare("Live, card-fraud example, events/s", rate, all[0], all[1])
	s.report("Live, card-fraud example, peak memory", peakMemory, all[0])
	return s, nil
}

func (w workload) describeCards() string {
	return fmt.Sprintf("%s payments by %s cards", count(float64(w.events)), count(float64(w.sizes[card])))
}
