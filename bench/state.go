package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/seed"
)

// never is a redis.checkpoint_every that no turn lasts for.
const never = 24 * time.Hour

func plainSpec() (encoder.Spec, error) {
	c, err := config.Parse("bench.yaml", []byte(plainWorkload))
	if err != nil {
		return encoder.Spec{}, err
	}
	return c.Spec(), nil
}

// encodeRange encodes a range of payments, with a spec that has the first so many of the four means.
func encodeRange(enc *encoder.Encoder, d dataset, from, to int) error {
	event := encoder.Event{Fields: make([][]byte, len(enc.Spec().Features)), Labels: make([]encoder.Label, 1)}
	for i := from; i < to; i++ {
		p := d.payment(i)
		for field := range event.Fields {
			event.Fields[field] = appendCategory(event.Fields[field][:0], field, p.categories[field])
		}
		event.Time = p.time
		event.Labels[0].Value = p.label()
		if _, err := enc.Encode(&event); err != nil {
			return err
		}
	}
	return nil
}

// large has ten times the categories, all of them known from its history.
func (h *harness) large() dataset {
	d := newDataset(h.events, 10*h.categories)
	d.history = d.sizes[card]
	return d
}

// largeSeed returns the snapshot that backfill would make of that history.
func (h *harness) largeSeed() (string, error) {
	if h.seed != "" {
		return h.seed, nil
	}
	defer debug.FreeOSMemory()
	spec, err := plainSpec()
	if err != nil {
		return "", err
	}
	enc, err := encoder.New(spec)
	if err != nil {
		return "", err
	}
	d, path := h.large(), h.path("large.snap")
	if err := encodeRange(enc, d, -d.history, 0); err != nil {
		return "", err
	}
	if err := seed.Write(path, enc, d.timeOf(0)); err != nil {
		return "", err
	}
	h.seed = path
	return path, nil
}

// newLarge returns a stopped pipeline that has the large state in Redis, and has
// encoded whatever its input holds. A pipeline saves a seed's state at once,
// whatever its interval, and this keeps that out of the timing.
func (h *harness) newLarge(v version, in *input, checkpointEvery time.Duration) (*pipeline, error) {
	snapshot, err := h.largeSeed()
	if err != nil {
		return nil, err
	}
	p, err := h.newOurs(v, in, plainWorkload, checkpointEvery)
	if err != nil {
		return nil, err
	}
	return p, h.runUnprofiled(slices.Concat(p.command, []string{"--seed", snapshot, "--until-end"})...)
}

func checkpointRow(h *harness) (section, error) {
	in, err := h.newInput(h.large(), partitions, 0)
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	// The backlog's last checkpoint is the largest, and falls within the live load.
	measure := plan{steady: true, paced: true, atOnce: true}
	var contenders []contender
	for _, side := range []struct {
		name  string
		every time.Duration
	}{{"with checkpoints", h.checkpointEvery}, {"without checkpoints", never}} {
		prepared := make(chan *pipeline, h.rounds)
		for range h.rounds {
			p, err := h.newLarge(h.current(), in, side.every)
			if err != nil {
				return section{}, err
			}
			prepared <- p
		}
		contenders = append(contenders, h.fresh(side.name, measure, func() (*pipeline, error) { return <-prepared, nil }))
	}
	if err := h.extend(in, h.events); err != nil {
		return section{}, err
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s categories, a checkpoint every %v; a backlog of at least %s events, and straight after it %s events/s for %v.",
		count(float64(in.categoriesIn(0))), h.checkpointEvery, count(float64(h.events)), count(eventsPerSecond), h.window)}
	if timed := seconds.median(all[0]) * 2 / 3; timed < h.checkpointEvery.Seconds() {
		s.Note += fmt.Sprintf(" The timed part of the backlog lasted only %s, so it may have held no checkpoint.", seconds.format(timed))
	}
	s.compare("Checkpointing, events/s", rate, all[0], all[1])
	s.compare("Checkpointing, p99", p99, all[0], all[1])
	s.compare("Checkpointing, peak memory", peakMemory, all[0], all[1])
	return s, nil
}

func restartRow(h *harness) (section, error) {
	in, err := h.newInput(h.large(), partitions, 0)
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	p, err := h.newLarge(h.current(), in, h.checkpointEvery)
	if err != nil {
		return section{}, err
	}
	defer h.remove(p.name)
	categories := float64(in.categoriesIn(0))
	all, err := h.interleave(contender{name: ours, turn: func() (figures, error) {
		// Their features show that the state has come back.
		if err := h.extend(in, h.events/100); err != nil {
			return figures{}, err
		}
		f, err := h.trial(p, plan{ready: true})
		f.rate = categories / f.seconds
		return f, err
	}})
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s categories, from the start of the process until /readyz says running: %s.", count(categories), seconds.format(seconds.median(all[0])))}
	s.report("Restart, categories/s", rate, all[0])
	s.report("Restart, peak memory", peakMemory, all[0])
	return s, nil
}

func liveHeap() float64 {
	// The first collection only moves pooled buffers aside.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// memoryRow looks at ten sizes, since a table that has just grown is the emptiest.
func memoryRow(h *harness) (section, error) {
	spec, err := plainSpec()
	if err != nil {
		return section{}, err
	}
	spec.Features = spec.Features[:1]
	d := h.payments()
	d.sizes[card] = 10 * h.categories
	text := float64(len(appendCategory(nil, card, 0)))

	before := liveHeap()
	enc, err := encoder.New(spec)
	if err != nil {
		return section{}, err
	}
	var sizes []float64
	for held := h.categories; held <= d.sizes[card]; held += h.categories {
		from := held - h.categories - d.sizes[card]
		if err := encodeRange(enc, d, from, from+h.categories); err != nil {
			return section{}, err
		}
		enc.Advance(d.timeOf(from + h.categories))
		sizes = append(sizes, (liveHeap()-before)/float64(held)-text)
		if got := enc.Stats().Categories; got != held {
			return section{}, fmt.Errorf("the encoder holds %d categories, and should hold %d", got, held)
		}
	}
	s := section{Note: fmt.Sprintf("live heap of one all-time mean, less %g bytes of text, at the worst of ten sizes from %s to %s categories; the best is %s.",
		text, count(float64(h.categories)), count(float64(d.sizes[card])), bytesEach.format(slices.Min(sizes)))}
	s.report("Memory per category", bytesEach, series{ours, []figures{{peakBytes: slices.Max(sizes)}}})
	return s, nil
}
