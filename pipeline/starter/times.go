package starter

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

const day = 24 * time.Hour

var units = []string{"s", "ms", "us", "ns"}

// A number is taken for a time only within these years, which leaves it one possible unit.
var (
	earliest = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	latest   = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
)

// counterUnits has the names of numbers that count time from a start of their own.
var counterUnits = map[string]string{"step": "h", "hour": "h", "hours": "h", "day": "d", "days": "d", "minute": "m", "minutes": "m", "seconds": "s"}

// reading is one way to read a column as times, and how that went.
type reading struct {
	options codec.TimeOptions
	binder  *codec.Binder
	// dated means that only times from earliest to latest are good, and relative that the numbers are no dates at all.
	dated, relative bool

	good, bad          int64
	previous, from, to int64
	unsorted           bool
	hasTimeOfDay       bool
}

// readingsOf lists the ways worth trying, given a column's first value.
func (c *column) readingsOf(first *codec.Value, text string) (readings []*reading) {
	_, err := first.Number()
	numeric := err == nil && first.Unit == 0
	try := func(options codec.TimeOptions) *reading {
		binder, _ := codec.NewBinder(encoder.Spec{Time: c.Name}, options) // these options are all valid
		readings = append(readings, &reading{options: options, binder: binder, dated: numeric})
		return readings[len(readings)-1]
	}
	counterUnit := counterUnits[strings.Join(c.words, " ")]
	switch {
	case !numeric:
		try(codec.TimeOptions{})
		for _, format := range codec.AmbiguousFormats(text) {
			try(codec.TimeOptions{Format: format})
		}
	case c.named(timeWords) || c.named(outcomeWords) || counterUnit != "": // phone numbers and ids fall among the times too
		if len(text) == len("20240304") {
			try(codec.TimeOptions{Format: "%Y%m%d"})
			try(codec.TimeOptions{Format: "%y%m%d%H"})
			if counterUnit == "h" {
				slices.Reverse(readings)
			}
		}
		for _, unit := range units {
			try(codec.TimeOptions{Unit: unit})
		}
		if c.named(timeWords) || counterUnit != "" {
			counter := try(codec.TimeOptions{Unit: cmp.Or(counterUnit, "s")})
			counter.dated = false
			counter.relative = true
		}
	}
	return readings
}

func (r *reading) add(values []codec.Value) {
	t, err := r.binder.Time(values)
	if err != nil || r.dated && (t < earliest || t >= latest) || r.relative && t >= earliest {
		r.bad++
		return
	}
	r.good++
	if r.good == 1 {
		r.previous = t
		r.from = t
		r.to = t
	}
	r.unsorted = r.unsorted || t < r.previous
	r.hasTimeOfDay = r.hasTimeOfDay || t%day.Microseconds() != 0
	r.previous = t
	r.from = min(r.from, t)
	r.to = max(r.to, t)
}

func (r *reading) mostlyFails() bool { return r.bad > r.good+100 }

// isClock is false of a counter that may as well be a duration, or an hour of the day.
func (r *reading) isClock() bool {
	unit, _ := codec.ParseTime("1", r.options) // a counter has a unit
	return !r.relative || !r.unsorted && r.to > r.from && r.to > 24*unit
}

// bestOf returns the reading that fits the most values, or nil if none fits most.
// Of two that fit as many, it prefers one that finds them in order.
func bestOf(readings []*reading) (best *reading) {
	for _, r := range readings {
		if r.bad <= r.good/10 && r.isClock() && (best == nil || r.good > best.good || r.good == best.good && best.unsorted && !r.unsorted) {
			best = r
		}
	}
	return best
}

// asTime returns nil if the column is not one of times.
func (c *column) asTime() *reading { return bestOf(c.readings) }

// asCounter returns the reading as a count of time from some start, in order or not, or nil.
func (c *column) asCounter() *reading {
	if at := slices.IndexFunc(c.readings, func(r *reading) bool { return r.relative && r.bad == 0 }); at >= 0 {
		return c.readings[at]
	}
	return nil
}

// byMerit sorts by the first of some tests, then by the second and so on, with those that pass first.
func byMerit[T any](items []T, tests func(T) []bool) []T {
	slices.SortStableFunc(items, func(a, b T) int {
		return slices.CompareFunc(tests(a), tests(b), func(x, y bool) int { return choose(x, 0, 1) - choose(y, 0, 1) })
	})
	return items
}

// timeColumns lists the columns that could be the event's time, likeliest first.
func (s *survey) timeColumns() []*column {
	columns := slices.DeleteFunc(s.usable(), func(c *column) bool { return c.asTime() == nil || c.named(otherTimeWords) || s.namesOutcome(c) })
	if c := s.changeTime(); len(columns) == 0 && c != nil {
		return []*column{c}
	}
	return byMerit(columns, func(c *column) []bool {
		r := c.asTime()
		return []bool{r.good == s.rows, !r.relative, c.named(eventWords), !r.unsorted, c.named(timeWords), r.hasTimeOfDay}
	})
}

// namesOutcome is true of reported_at, and of fraud_date beside is_fraud.
func (s *survey) namesOutcome(c *column) bool {
	if s.target == nil {
		return c.named(outcomeWords)
	}
	own := slices.DeleteFunc(slices.Clone(s.target.words), func(w string) bool {
		return len(w) < 3 || w == "utc" || slices.Contains(timeWords, w) || slices.Contains(eventWords, w)
	})
	return c.named(outcomeWords) || len(own) > 0 && c.named(own[len(own)-1:])
}
