package starter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

var horizons = []time.Duration{time.Hour, day, 7 * day, 14 * day, 30 * day, 60 * day, 90 * day, 120 * day, 180 * day, 365 * day}

// join is how a stream's labels fit the events.
type join struct {
	// labels has each event's last label, by the hash of its id.
	labels map[uint64]lastLabel
	// delays are sorted, and leave out the labels that came with their events.
	delays         []time.Duration
	matched, early int
	invalid        int64
}

// lastLabel was first given at knownAt, and last at seenAt.
type lastLabel struct {
	value           float64
	knownAt, seenAt int64
	matched         bool
}

func (d *draft) joinLabels(ctx context.Context) error {
	l := d.stream
	if d.rows == 0 || l.rows == 0 {
		return nil
	}
	c, err := d.render()
	if err != nil {
		return err
	}
	err = l.load(ctx, c.Spec().Targets[0], codec.TimeOptions(c.Times()))
	if err != nil {
		return err
	}
	events, err := d.newEventReader(c)
	if err != nil {
		return err
	}
	err = d.each(ctx, "joining labels", func(row int64, values []codec.Value) {
		key := events.idKey(values)
		label, ok := l.join.labels[key]
		if !ok || label.matched {
			return
		}
		label.matched = true
		l.join.labels[key] = label
		l.join.matched++
		const longest = 100 * 365 * day
		switch at, _, _ := events.read(row, values); {
		case label.knownAt > at:
			l.join.delays = append(l.join.delays, time.Duration(min(label.knownAt-at, longest.Microseconds()))*time.Microsecond)
		case label.knownAt < at:
			l.join.early++
		}
	})
	slices.Sort(l.join.delays)
	if err == nil && l.join.matched == 0 {
		return fmt.Errorf("%s: no label finds its event: %s has ids such as %q, and %s in %s such as %q; spell them alike, and export the same period",
			l.path, scalar(l.id.Name), l.id.example, scalar(d.id.Name), d.path, d.id.example)
	}
	return err
}

// load reads the labels as the config would.
func (l *labelStream) load(ctx context.Context, target encoder.Target, times codec.TimeOptions) error {
	binder, err := codec.NewLabelBinder(target, times)
	if err != nil {
		return err
	}
	pick := l.picker(binder.Fields())
	l.join.labels = map[uint64]lastLabel{}
	var arrival encoder.Arrival
	var scratch []byte
	return l.each(ctx, "reading labels", func(_ int64, values []codec.Value) {
		var err error
		scratch, err = binder.Bind(pick(values), &arrival, scratch[:0])
		if err != nil && !errors.Is(err, codec.ErrFiltered) {
			l.join.invalid++
		}
		if err != nil || math.IsNaN(arrival.Value) {
			return
		}
		key := xxh3.Hash(arrival.ID)
		label, ok := l.join.labels[key]
		switch {
		case ok && label.value == arrival.Value:
			label.knownAt = min(label.knownAt, arrival.Time)
			label.seenAt = max(label.seenAt, arrival.Time)
		case !ok || arrival.Time >= label.seenAt:
			label = lastLabel{value: arrival.Value, knownAt: arrival.Time, seenAt: arrival.Time}
		}
		l.join.labels[key] = label
	})
}

// delay returns the one that a share of the delays do not exceed.
func (j *join) delay(share float64) time.Duration {
	if len(j.delays) == 0 {
		return 0
	}
	return j.delays[int(math.Ceil(share*float64(len(j.delays))))-1]
}

func (j *join) horizon() time.Duration {
	if len(j.delays) == 0 {
		return 30 * day
	}
	needed := j.delay(0.999)
	if at, _ := slices.BinarySearch(horizons, needed); at < len(horizons) {
		return horizons[at]
	}
	return needed.Truncate(day) + day
}

func (j *join) describeMatches() string {
	if j.labels == nil {
		return "a guess from its name"
	}
	return fmt.Sprintf("%d of %d labelled ids are among the events", j.matched, len(j.labels))
}

func (j *join) describeDelays() string {
	if len(j.delays) == 0 {
		return "when the label became known"
	}
	return fmt.Sprintf("half are known within %s, and all within %s", roughly(j.delay(0.5)), roughly(j.delay(1)))
}

// roughly rounds up to the largest unit that a duration has two of.
func roughly(d time.Duration) string {
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, day} {
		if d >= 2*larger {
			unit = larger
		}
	}
	return duration((d + unit - 1).Truncate(unit))
}
