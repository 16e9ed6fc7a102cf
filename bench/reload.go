package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// reloadRow measures a restart's peak memory against the size of its state,
// plain and with a seed that was adopted before.
func reloadRow(h *harness) (section, error) {
	in, err := h.newInput(h.large(), partitions, h.events/5)
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	categories := in.categoriesIn(0)
	var contenders []contender
	for _, v := range h.versions {
		// Frequent saves of a backlog leave a chain of segments, as a pipeline that has run for long has.
		p, err := h.newLarge(v, in, min(h.checkpointEvery, 200*time.Millisecond))
		if err != nil {
			return section{}, err
		}
		defer h.remove(p.name)
		for _, flags := range [][]string{nil, {"--seed", h.seed}} {
			name := v.name
			if flags != nil {
				name += " with --seed"
			}
			contenders = append(contenders, contender{name: name, turn: func() (figures, error) { return h.reload(p, flags, categories) }})
		}
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s categories; from the start of the process, through its first checkpoint, to a clean stop.", count(float64(categories)))}
	if h.memory != "" {
		s.Note += fmt.Sprintf(" limits.memory is %s.", h.memory)
	}
	for _, side := range all {
		state := stateSize.median(side)
		measure := fmt.Sprintf("Reload of %s of state by %s, peak memory", stateSize.format(state), side.name)
		s.report(measure, peakMemory, side)
	}
	return s, nil
}

// reload starts a stopped pipeline, and stops it again once it has its state.
func (h *harness) reload(p *pipeline, flags []string, categories int) (figures, error) {
	ctx, cancel := context.WithTimeout(h.ctx, waitLimit)
	defer cancel()
	running, err := h.start(slices.Concat(p.command, flags)...)
	if err != nil {
		return figures{}, err
	}
	var metrics string
	waitErr := running.await(ctx, 50*time.Millisecond, func() (bool, error) {
		metrics = get(ctx, p.url+"/metrics")
		return gauge(metrics, "state_bytes") > 0, nil
	})
	used, err := running.stop()
	if err := errors.Join(waitErr, err); err != nil {
		return figures{}, err
	}
	if got := gauge(metrics, "categories"); got != float64(categories) {
		return figures{}, fmt.Errorf("%.0f of %d categories came back", got, categories)
	}
	return figures{peakBytes: used.peakBytes, stateBytes: gauge(metrics, "state_bytes"), cpuSeconds: used.cpuSeconds}, nil
}

// gauge returns the value of one of the product's metrics, or 0 if the page lacks it.
func gauge(page, name string) float64 {
	found := regexp.MustCompile(`(?m)^streamenc_` + name + `\b\S* (\S+)$`).FindStringSubmatch(page)
	if found == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(found[1], 64) // 0 on an error
	return value
}
