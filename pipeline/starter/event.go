package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec"
)

// eventTime is the field that says when each event happened.
type eventTime struct {
	*reading
	// field is derived if there are several parts.
	field string
	parts []*column
	// rivals has all the readings that were tried.
	rivals []*reading
	// unjoined has the columns that seem to be parts, but cannot be read with the first.
	unjoined []*column
}

func timeIn(c *column) *eventTime {
	return &eventTime{reading: c.asTime(), field: c.Name, parts: []*column{c}, rivals: c.readings}
}

// findEvent decides on the time and the id.
func (d *draft) findEvent(ctx context.Context) error {
	d.names = newNamer(d.columns)
	if times := d.timeColumns(); len(times) > 0 && times[0].asTime().good == d.rows {
		d.time = timeIn(times[0])
		if err := d.joinTime(ctx); err != nil {
			return err
		}
	}
	for _, c := range d.usable() {
		// A schema cannot show that merchant_id repeats, so there only a bare name will do.
		isBare := !strings.Contains(ownName(c.Name), ".")
		if c.isID && !d.isTime(c) && (d.isUnique(c) || d.rows == 0 && isBare && !c.named(entityWords)) {
			d.id = c
			break
		}
	}
	return nil
}

// joinTime adds to the time as many of its other parts as can be read with it.
func (d *draft) joinTime(ctx context.Context) error {
	parts := d.partsOf(d.time.parts[0])
	for n := len(parts); n > 1; n-- {
		readings, err := d.readJoined(ctx, newNamer(d.columns).take("event_time"), parts[:n])
		if err != nil {
			return err
		}
		if len(readings) > 0 {
			field := d.derive("event_time", joined(parts[:n]))
			d.time = &eventTime{reading: bestOf(readings), field: field, parts: parts[:n], rivals: readings}
			break
		}
	}
	d.time.unjoined = parts[len(d.time.parts):]
	return nil
}

func (d *draft) isTime(c *column) bool { return d.time != nil && slices.Contains(d.time.parts, c) }

func (s *survey) isUnique(c *column) bool {
	return s.rows > 0 && c.filled == s.rows && len(c.distinct) == c.counted
}

func (d *draft) writeEvent() {
	d.line("\nevent:")
	if d.changes != nil {
		d.setting("  where: "+expression(d.changes.where()), "Debezium's changes: only a new row is an event")
		d.line("  tombstones: skip")
	}
	times := d.timeColumns()
	if d.time != nil {
		d.writeTime(d.time, "")
		d.warnOfTime()
	} else {
		d.writeNoTime(times)
	}
	for _, c := range times[min(1, len(times)):min(4, len(times))] {
		d.setting("  # time: "+scalar(c.Name), "also holds times")
	}
	switch {
	case d.stream != nil:
		d.setting("  id: "+scalar(d.id.Name), "labels find their events by it")
	case d.id != nil:
		d.setting("  id: "+scalar(d.id.Name), choose(d.rows > 0, "no value repeats", "a guess from its name")+"; used by dedupe and label streams")
	}
}

func (d *draft) writeNoTime(times []*column) {
	counter := slices.IndexFunc(d.columns, func(c *column) bool { return c != d.target && writable(c.Name) && c.asCounter() != nil })
	switch {
	case len(times) > 0:
		d.writeTime(timeIn(times[0]), "# ")
		d.warn("  ", "%s is not used as the time: %d of the rows have none, or a bad one. Repair them, or use it with --rejects FILE.",
			scalar(times[0].Name), d.rows-times[0].asTime().good)
	case counter >= 0:
		c := d.columns[counter]
		d.writeTime(&eventTime{reading: c.asCounter(), field: c.Name}, "# ")
		d.warn("  ", "Could not decide whether %s is the time: its numbers are no dates, and do not rise steadily. "+
			"If it is, sort the rows by it and run init again.", scalar(c.Name))
	}
	d.warn("  ", "There is no time field, so a file's rows count as in order of time, and live events take their Kafka timestamps. "+
		"If the rows have no order, use streamenc fit.")
}

// writeTime writes the settings that read the time, each after prefix.
func (d *draft) writeTime(t *eventTime, prefix string) {
	var seen string
	switch date := func(t int64) string { return time.UnixMicro(t).UTC().Format(time.DateOnly) }; {
	case t.relative:
		seen = "numbers that count from a start of their own"
	case t.good > 0:
		seen = "from " + date(t.from) + " to " + date(t.to)
	default:
		seen = "a guess from its " + choose(t.parts[0].Logical != "" || t.parts[0].Unit != 0, "type", "name")
	}
	d.setting("  "+prefix+"time: "+scalar(t.field), seen)
	if t.options.Unit != "" {
		d.setting("  "+prefix+"time_unit: "+t.options.Unit, choose(t.dated, "the only unit that gives likely dates", "a guess; or d, h, m, s, ms, us, ns"))
	}
	var example []string
	for _, c := range t.parts {
		example = append(example, c.example)
	}
	if t.options.Format != "" {
		d.setting("  "+prefix+"time_format: "+scalar(t.options.Format), fmt.Sprintf("as in %q", strings.Join(example, " ")))
	}
	if t.options.Zone != "" {
		d.setting("  "+prefix+"time_zone: "+t.options.Zone, fmt.Sprintf("a zone that has %q", example[len(example)-1]))
	}
	d.warnOfRivals("  ", t.field, t.reading, t.rivals)
}

func (d *draft) warnOfRivals(indent, field string, chosen *reading, rivals []*reading) {
	for _, other := range rivals {
		if other.options.Format != "" && other != chosen && other.good == chosen.good {
			d.warn(indent, "The dates in %s also fit the format %s. Check whether the day or the month comes first.", scalar(field), scalar(other.options.Format))
		}
	}
}

func (d *draft) warnOfTime() {
	name := scalar(d.time.field)
	if d.time.relative {
		d.warn("  ", "Could not decide the unit of %s, which holds no dates. Every window depends on it, so check time_unit.", name)
	}
	for _, c := range d.time.unjoined {
		d.warn("  ", "%s seems to be a part of the time, as in %q, but not every row can be read with it, so it is not used. "+
			"Events may then be out of order. Join it with concat under fields, and set time_format and time_zone.", scalar(c.Name), c.example)
	}
	if d.time.unsorted {
		d.warn("  ", "The rows are not in order of %s. File commands sort them, but publish does not, and a live run would find many late.", name)
	}
}

// ownTimes returns the entry for times that a field needs, or "" if the event's settings read it.
func (d *draft) ownTimes(field string, options codec.TimeOptions) string {
	switch shared := d.time.options; {
	case options.Unit != "" && (options.Unit != shared.Unit || shared.Format != ""):
		return fmt.Sprintf("{%s: {unit: %s}}", scalar(field), options.Unit)
	case options.Format != "" && options.Format != shared.Format:
		return fmt.Sprintf("{%s: {format: %s}}", scalar(field), scalar(options.Format))
	}
	return ""
}

// readingLike returns a way to read a second column of times. Of two that fit as well, it takes the event's.
func (d *draft) readingLike(c *column) *reading {
	best := c.asTime()
	if d.time.relative {
		if counter := c.asCounter(); counter != nil {
			like := *counter
			like.options = d.time.options
			return &like
		}
		return nil
	}
	for _, r := range c.readings {
		if best != nil && r.good == best.good && r.options.Format != "" && strings.HasPrefix(d.time.options.Format, r.options.Format) {
			return r
		}
	}
	return choose(best != nil && best.relative, nil, best)
}
