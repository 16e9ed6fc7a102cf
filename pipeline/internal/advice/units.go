package advice

import (
	"fmt"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/finding"
)

// timeSpan sorts the events' times by how near they are to the start of 1970.
type timeSpan struct {
	field timeField
	// in1970 counts those of that year, of which these are the earliest and the latest.
	in1970           int64
	earliest, latest int64
	// The others are recent, or else old.
	recent, old int64
}

func (s *timeSpan) note(t int64) {
	switch {
	case t > recentFrom:
		s.recent++
	case -day <= t && t < year:
		s.add(timeSpan{field: s.field, in1970: 1, earliest: t, latest: t})
	default:
		s.old++
	}
}

func (s *timeSpan) add(other timeSpan) {
	s.recent += other.recent
	s.old += other.old
	if other.in1970 == 0 {
		return
	}
	if s.in1970 == 0 {
		s.earliest = other.earliest
		s.latest = other.latest
	}
	s.field = other.field
	s.in1970 += other.in1970
	s.earliest = min(s.earliest, other.earliest)
	s.latest = max(s.latest, other.latest)
}

// isRecent reports whether 1970 is long before the events.
func (s *timeSpan) isRecent() bool { return s.recent > 0 && s.old == 0 }

// findings has one for times in January 1970, or in that year for want of the right
// unit, unless there are others to show that the data does reach back so far.
func (s *timeSpan) findings(least int) finding.List {
	if s.in1970 == 0 || s.old > 0 || (s.recent == 0 && (s.in1970 < int64(least) || s.countsFromZero())) {
		return nil
	}
	f := finding.Finding{
		Kind: finding.Time1970, Subject: s.field.name, Count: s.in1970, Noun: "record", Example: TimeText(s.latest),
		Problem: fmt.Sprintf("every time in field %s is in 1970, so windows, delays and horizons are far too long for them", s.field.name),
	}
	// Another unit must suit them all. Seconds that count from a data set's second day end where minutes would be recent.
	if s.field.unitCure(s.earliest) != "" || s.recent > 0 {
		f.Cure = s.field.unitCure(s.latest)
	}
	switch {
	case f.Cure == "" && s.latest >= 32*day:
		return nil
	case s.recent > 0:
		f.Problem = fmt.Sprintf("some times in field %s are in 1970, and decades before all the others", s.field.name)
		f.Cure = fmt.Sprintf("write all in one unit, or if that stands for no time, leave them out with where: 'seconds(%s) > %d'",
			expr.FieldSource(s.field.name), year/second)
	case f.Cure == "":
		f.Cure = "check its unit, in the config and in whatever wrote it: seconds that are taken for a finer unit end up there"
	}
	return finding.List{f}
}

// countsFromZero reports whether the times are numbers that count from the start of their own data, which is no mistake.
func (s *timeSpan) countsFromZero() bool {
	const nearZero = 10_000
	smallest, isNumber := s.field.numberOf(s.earliest)
	largest, _ := s.field.numberOf(s.latest)
	return isNumber && smallest < nearZero && largest < float64(recentFrom/second)
}

// A unit is a likely one if it puts a time between about 1990 and 2060.
const (
	recentFrom = 20 * year
	recentTo   = 90 * year
)

var units = []struct {
	name   string
	micros float64
}{{"d", float64(day)}, {"h", float64(hour)}, {"m", float64(minute)}, {"s", 1e6}, {"ms", 1e3}, {"us", 1}, {"ns", 1e-3}}

// numberOf returns the plain number that is read as a time, if the field has a unit.
func (f timeField) numberOf(t int64) (number float64, ok bool) {
	for _, u := range units {
		if u.name == f.unit {
			return float64(t) / u.micros, true
		}
	}
	return 0, false
}

// unitCure returns the setting under which a time of 1970 would be a recent one, or "".
func (f timeField) unitCure(t int64) string {
	number, ok := f.numberOf(t)
	if !ok || t >= year {
		return ""
	}
	digits := strconv.FormatFloat(number, 'f', 0, 64)
	cure := func(meant time.Time, option string) string {
		return fmt.Sprintf("it is read in the unit %s, but %s looks like %s: set %s: {%s: {%s}}",
			f.unit, digits, meant.UTC().Format(time.DateOnly), f.key, yamlKey(f.name), option)
	}
	if date, err := time.Parse("20060102", digits); err == nil && recentFrom < date.UnixMicro() && date.UnixMicro() < recentTo {
		return cure(date, `format: "%Y%m%d"`)
	}
	for _, u := range units {
		if meant := number * u.micros; float64(recentFrom) < meant && meant < float64(recentTo) {
			return cure(time.UnixMicro(int64(meant)), "unit: "+u.name)
		}
	}
	return ""
}

func yamlKey(name string) string {
	if expr.FieldSource(name) == name {
		return name
	}
	return strconv.Quote(name)
}
