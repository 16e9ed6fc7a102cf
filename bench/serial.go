package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// The values of the profile label "stage" that limit what more cores can give.
const (
	// loopStage takes the events in order, and waits for the lanes.
	loopStage = "serial"
	laneStage = "lane"
	// aloneStages begins the names of those that run beside the loop, each on one core at a time.
	aloneStages = "serial-"
)

// division is how a run's CPU time was divided, in shares of the whole.
type division struct {
	loop, lanes float64
	// byLane and alone have the parts that cannot be split further, by name.
	byLane, alone map[string]float64
}

func divide(p *profile.Profile) division {
	d := division{byLane: map[string]float64{}, alone: map[string]float64{}}
	var whole float64
	for _, sample := range p.Sample {
		whole += float64(sample.Value[0])
	}
	for _, sample := range p.Sample {
		part := float64(sample.Value[0]) / whole
		stage, lane := strings.Join(sample.Label["stage"], ""), strings.Join(sample.Label["lane"], "")
		switch {
		case stage == loopStage:
			d.loop += part
		case stage == laneStage:
			d.lanes += part
			d.byLane[lane] += part
		case strings.HasPrefix(stage, aloneStages):
			d.alone[stage] += part
		}
	}
	return d
}

func largest(shares map[string]float64) (name string, part float64) {
	if len(shares) == 0 {
		return "none", 0
	}
	name = slices.MaxFunc(slices.Sorted(maps.Keys(shares)), func(a, b string) int { return cmp.Compare(shares[a], shares[b]) })
	return name, shares[name]
}

// mostSpeedUp bounds the rate on so many cores, as a multiple of that on one. A run lasts at least as long
// as its share of all the work, as any stage that runs alone, and as the loop with its waits for the lanes.
func (d division) mostSpeedUp(cores float64) float64 {
	_, lane := largest(d.byLane)
	_, alone := largest(d.alone)
	return 1 / max(1/cores, alone, d.loop+max(lane, d.lanes/cores))
}

func (d division) bounds() string {
	if d.loop == 0 {
		return "the profile has no sample of the loop, and so gives no bound"
	}
	return fmt.Sprintf("at most %.1f× one core's rate on 8, and %.1f× on 32", d.mostSpeedUp(8), d.mostSpeedUp(32))
}

func (d division) String() string {
	lane, laneShare := largest(d.byLane)
	alone, aloneShare := largest(d.alone)
	return fmt.Sprintf("lanes %s (the longest, `%s`, %s), longest other one-core stage `%s` %s",
		share.format(d.lanes), lane, share.format(laneShare), strings.TrimPrefix(alone, aloneStages), share.format(aloneShare))
}

// profileTurn gives a contender one turn under the profiler.
func (h *harness) profileTurn(c contender) (division, error) {
	if _, err := c.turn(); err != nil {
		return division{}, err
	}
	text, err := os.ReadFile(h.lastProfile + ".cpu.prof")
	if err != nil {
		return division{}, err
	}
	p, err := profile.ParseData(text)
	if err != nil {
		return division{}, err
	}
	return divide(p), nil
}

// serialRow runs each workload once, since a profile has thousands of samples.
func serialRow(h *harness) (section, error) {
	profiled := h.current()
	if h.profiles == "" {
		h.profiles = h.path("profiled")
		defer func() { h.profiles = "" }()
		profiled.programs = h.profiles
		if err := h.build(profiled, "cmd/streamenc"); err != nil {
			return section{}, err
		}
	}
	s := section{Note: "one profiled run of each, with backfills in CSV. The bounds are [worked out](#more-cores), not measured."}
	for _, w := range []workload{h.means(), h.rich(), h.fraud()} {
		f, err := h.sharedFeed(w, partitions)
		if err != nil {
			return section{}, err
		}
		for _, c := range []struct {
			way string
			contender
		}{
			{"Live", h.live(profiled, f, plan{steady: true})},
			{"Backfill", h.backfill(ours, newFileJob(w, w.csv), profiled.binary())},
		} {
			measure := c.way + ", " + w.title
			d, err := h.profileTurn(c.contender)
			if err != nil {
				return section{}, fmt.Errorf("%s: %w", measure, err)
			}
			h.log.Info(measure, "loop", d.loop, "lanes", d.byLane, "alone", d.alone, "profile", filepath.Base(h.lastProfile))
			s.report(measure+", serial share of the CPU time", share, one(ours, figures{share: d.loop}))
			s.Lines[len(s.Lines)-1].Ours.Text += ": " + d.bounds()
			s.Note += fmt.Sprintf("\n  - %s: %v.", measure, d)
		}
	}
	return s, nil
}
