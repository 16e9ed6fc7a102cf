package codec

import (
	"math"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// Repeat is a time with no zone of its own that its zone's clocks showed twice, as
// they were put back. Time is the one of the two that was taken. Zone is nil if there is none.
type Repeat struct {
	Field string
	Time  int64
	Zone  *time.Location
}

// Repeats finds such times in records that have been bound. It looks at a record's
// text only if its time is in such an hour. It is not safe for concurrent use.
type Repeats struct {
	layout *layout
	// own is the record's own time, and known has one for each target up to the last that needs any.
	// Both are empty if every zone is UTC.
	own   []repeatWatch
	known [][]repeatWatch
}

// repeatWatch is for one field and one zone that it may be read in.
type repeatWatch struct {
	field *field
	zone  *time.Location
	// No time in [clearFrom, clearTo) was shown twice.
	clearFrom, clearTo int64
}

// NewRepeats returns a finder for the binder's events.
func (b *Binder) NewRepeats() *Repeats {
	r := &Repeats{layout: &b.layout, own: b.watchRepeats(b.time)}
	for _, t := range b.targets {
		r.known = append(r.known, b.watchRepeats(t.knownAt))
	}
	for len(r.known) > 0 && r.known[len(r.known)-1] == nil {
		r.known = r.known[:len(r.known)-1]
	}
	return r
}

// NewRepeats returns a finder for the binder's labels.
func (b *LabelBinder) NewRepeats() *Repeats {
	return &Repeats{layout: &b.layout, own: b.watchRepeats(b.time)}
}

func (l *layout) watchRepeats(f *field) (watches []repeatWatch) {
	add := func(reader *timeReader) {
		if f != nil && reader.zone != time.UTC && !slices.ContainsFunc(watches, func(w repeatWatch) bool { return w.zone == reader.zone }) {
			watches = append(watches, repeatWatch{field: f, zone: reader.zone})
		}
	}
	add(l.times.shared)
	for _, reader := range l.times.own {
		add(reader)
	}
	return watches
}

// InEvent looks at the values that an event was bound from.
func (r *Repeats) InEvent(values []Value, ev *encoder.Event) Repeat {
	if len(r.own)+len(r.known) == 0 {
		return Repeat{}
	}
	found := r.find(r.own, values, ev.Time)
	for i := 0; i < len(r.known) && found.Zone == nil; i++ {
		found = r.find(r.known[i], values, ev.Labels[i].KnownAt)
	}
	return found
}

// InLabel looks at the values that a label was bound from.
func (r *Repeats) InLabel(values []Value, a *encoder.Arrival) Repeat {
	return r.find(r.own, values, a.Time)
}

func (r *Repeats) find(watches []repeatWatch, values []Value, t int64) Repeat {
	for i := range watches {
		w := &watches[i]
		if t != encoder.Never && w.wasShownTwice(t) && r.layout.isLocalTo(w.zone, w.field, values) {
			return Repeat{Field: w.field.name, Time: t, Zone: w.zone}
		}
	}
	return Repeat{}
}

func (w *repeatWatch) wasShownTwice(t int64) bool {
	if w.clearFrom <= t && t < w.clearTo {
		return false
	}
	// putBack is how far the clocks went back at a change.
	putBack := func(change time.Time) int64 {
		_, before := change.Add(-time.Second).Zone()
		_, after := change.Zone()
		return int64(max(0, before-after)) * 1e6
	}
	start, end := time.UnixMicro(t).In(w.zone).ZoneBounds()
	w.clearFrom = math.MinInt64
	w.clearTo = math.MaxInt64
	if !start.IsZero() {
		w.clearFrom = start.UnixMicro() + putBack(start)
	}
	// Past a zone's table of changes, Go may end a period with the year, before t.
	if !end.IsZero() {
		w.clearTo = max(end.UnixMicro(), t+1) - putBack(end)
	}
	return t < w.clearFrom || t >= w.clearTo
}

// nowhere has an offset that no real zone has.
var nowhere = time.FixedZone("nowhere", 1)

// isLocalTo reports whether a field's time took its offset from the zone: then another zone gives another time.
func (l *layout) isLocalTo(zone *time.Location, f *field, values []Value) bool {
	r := l.open(values, nil)
	v := r.value(f)
	reader := *l.times.readerOf(f.name, l.chosenBy(&r, f))
	inZone := reader.zone == zone
	here, _ := reader.read(v) // it has been bound
	reader.zone = nowhere
	elsewhere, err := reader.read(v)
	_, err = r.close(err)
	return inZone && err == nil && elsewhere != here
}
