package starter

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

var (
	timeOfDay = regexp.MustCompile(`^\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?$`)
	utcOffset = regexp.MustCompile(`^[+-]\d\d:?\d\d$`)
	zoneWords = strings.Fields("zone timezone tz offset")
	// likelyZones are tried in turn for a column of abbreviations. One that is in use in
	// several parts of the world, such as IST, has no zone here, except for CST.
	likelyZones = strings.Fields("UTC America/New_York America/Chicago America/Denver America/Los_Angeles " +
		"Europe/London Europe/Amsterdam Europe/Lisbon Europe/Helsinki Europe/Moscow Asia/Tokyo Asia/Seoul Asia/Hong_Kong Australia/Sydney Pacific/Auckland")
)

// partsOf lists a column of times, and after it those that seem to hold its time of day and its zone.
func (s *survey) partsOf(date *column) []*column {
	parts := []*column{date}
	r := date.asTime()
	if r.dated || r.relative || r.good == 0 {
		return parts
	}
	// Of several such columns, the next one belongs to the date.
	columns := s.usable()
	at := max(0, slices.Index(columns, date))
	columns = slices.Concat(columns[at:], columns[:at])
	clock := slices.IndexFunc(columns, func(c *column) bool { return timeOfDay.MatchString(c.example) && c.named(timeWords) })
	if clock >= 0 && !r.hasTimeOfDay {
		parts = append(parts, columns[clock])
	}
	zone := slices.IndexFunc(columns, func(c *column) bool {
		return c != date && c.named(zoneWords) && (c.named(timeWords) || len(c.words) == 1 && c.words[0] != "zone") && c.filled > 0
	})
	if zone >= 0 && (r.hasTimeOfDay || clock >= 0) && !statesZone(date.example, r.options) {
		parts = append(parts, columns[zone])
	}
	return parts
}

func statesZone(text string, options codec.TimeOptions) bool {
	inUTC, _ := codec.ParseTime(text, options) // if it fails, it does so in both zones
	options.Zone = "Asia/Tokyo"
	elsewhere, _ := codec.ParseTime(text, options)
	return inUTC == elsewhere
}

// joined is the expression that puts the parts of a time together.
func joined(parts []*column) string {
	var names []string
	for _, c := range parts {
		names = append(names, c.Name)
	}
	return expr.Concat(names...)
}

// readJoined returns the ways to read the parts together that fit every row.
func (s *survey) readJoined(ctx context.Context, name string, parts []*column) ([]*reading, error) {
	var example []string
	zoneFormat := ""
	zones := []string{""}
	for _, c := range parts {
		if c == parts[0] || timeOfDay.MatchString(c.example) {
			example = append(example, c.example)
		} else {
			zoneFormat = choose(utcOffset.MatchString(c.example), " %z", " %Z")
			zones = likelyZones
		}
	}
	spec := encoder.Spec{Time: name, Derived: []encoder.Derived{{Name: name, Expr: joined(parts)}}}
	var readings []*reading
	for _, format := range append([]string{""}, codec.AmbiguousFormats(strings.Join(example, " "))...) {
		for _, zone := range zones {
			options := codec.TimeOptions{Format: choose(format == "", "", format+zoneFormat), Zone: choose(zone == "UTC", "", zone)}
			binder, err := codec.NewBinder(spec, options)
			if err != nil {
				return nil, err
			}
			readings = append(readings, &reading{options: options, binder: binder})
		}
	}
	pick := s.picker(readings[0].binder.Fields())
	err := s.each(ctx, "reading times", func(row int64, values []codec.Value) {
		readings = slices.DeleteFunc(readings, func(r *reading) bool {
			r.add(pick(values))
			return r.bad > 0
		})
		// Where every row names its zone in full, all zones fit, and trying them on each row would be slow.
		if row == 0 && len(readings) > 0 && readings[0].options.Zone == "" && !isAbbreviation(parts[len(parts)-1].example) {
			readings = slices.DeleteFunc(readings, func(r *reading) bool { return r.options.Zone != "" })
		}
	})
	return slices.CompactFunc(readings, func(a, b *reading) bool { return a.options.Format == b.options.Format }), err
}

// isAbbreviation is also true of GMT, which is London's in winter.
func isAbbreviation(zone string) bool {
	return zone != "UTC" && !strings.Contains(zone, "/") && !utcOffset.MatchString(zone)
}
