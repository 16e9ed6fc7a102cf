package codec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // event.time_zone must work in a container with no zone files

	"github.com/itchyny/timefmt-go"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/cell"
)

// TimeOptions settle what a time's own text leaves open. They apply to every
// time field of a config, except where the spec gives a field its own.
type TimeOptions struct {
	// Unit is d, h, m, s, ms, us or ns: what a plain number counts, from 1970.
	Unit string
	// Format is a strftime pattern. Text that does not fit it is still read if
	// it has a form that needs none, since two fields may differ in form.
	Format string
	// Zone is the IANA zone of times that name none. The default is UTC.
	Zone string
}

// ParseTime reads a time as microseconds since 1970, rounded down.
func ParseTime(text string, options TimeOptions) (int64, error) {
	r, err := newTimeReader(options)
	if err != nil {
		return 0, err
	}
	return r.read(&Value{Kind: Text, Text: []byte(text)})
}

var errNoTime = errors.New("the time is missing")

// timeReader reads times by one set of options. It is never changed once built.
type timeReader struct {
	TimeOptions
	unit Unit
	zone *time.Location
	// own has the options that a field set for itself, and keys begins their keys in a message.
	own  encoder.Times
	keys string
	// namesZone means that the format reads a zone's name, and no offset.
	namesZone bool
}

const sharedKeys = "event.time_"

func newTimeReader(options TimeOptions) (*timeReader, error) {
	return newOwnTimeReader(options, encoder.Times{}, sharedKeys)
}

func newOwnTimeReader(shared TimeOptions, own encoder.Times, keys string) (*timeReader, error) {
	r := &timeReader{own: own, keys: keys}
	r.TimeOptions = TimeOptions{Unit: cmp.Or(own.Unit, shared.Unit), Format: cmp.Or(own.Format, shared.Format), Zone: cmp.Or(own.Zone, shared.Zone)}
	if own.Unit != "" {
		r.Format = own.Format // another field's pattern could match its digits
	}
	r.namesZone = strings.Contains(r.Format, "%Z") && !strings.Contains(r.Format, "z")
	var known bool
	r.unit, known = unitNamed(r.Unit)
	if !known {
		return nil, fmt.Errorf("%sunit is %q; use %s", keys, r.Unit, unitNames)
	}
	var err error
	r.zone, err = loadZone(r.Zone)
	if err != nil {
		return nil, fmt.Errorf("%szone: %w", keys, err)
	}
	return r, nil
}

func (r *timeReader) read(v *Value) (int64, error) {
	switch {
	case v.Kind == Text:
		return r.parse(v.Text)
	case v.Kind == Time && !v.Local:
		return v.Int, encoder.CheckTime(v.Int)
	case v.Kind == Time, v.Kind == Date:
		if err := encoder.CheckTime(v.Int); err != nil {
			return 0, err
		}
		t := fromWallClock(v.Int, r.zone)
		return t, encoder.CheckTime(t)
	case v.Kind == Int && v.Unit != 0 && r.own.Unit == "":
		return r.readStated(v)
	case v.Kind == Int && r.Unit != "" && r.Format == "":
		if t, ok := r.unit.micros(v.Int); ok && encoder.CheckTime(t) == nil {
			t = r.fromCount(t)
			return t, encoder.CheckTime(t)
		}
	}
	// By way of its text, a double means what its export to CSV would:
	// 0.000003 s is 3 µs, although the nearest double is just below that.
	var buffer [32]byte
	return r.parse(v.AppendText(buffer[:0]))
}

// readStated reads a number in the unit that its schema states.
func (r *timeReader) readStated(v *Value) (int64, error) {
	t, ok := v.Unit.micros(v.Int)
	if !ok || encoder.CheckTime(t) != nil {
		return 0, fmt.Errorf("%d in %v, which is its schema's unit, is outside the years 1 to 9999", v.Int, v.Unit)
	}
	if v.Unit == Days { // as any other date
		t = fromWallClock(t, r.zone)
	} else {
		t = r.fromCount(t)
	}
	return t, encoder.CheckTime(t)
}

// fromCount returns the instant that a number stands for. It counts from 1970 in
// UTC, unless its field has a zone of its own: then it is a reading of that zone's
// clocks, as Debezium gives a column with no zone.
func (r *timeReader) fromCount(micros int64) int64 {
	if r.own.Zone == "" {
		return micros
	}
	return fromWallClock(micros, r.zone)
}

func (r *timeReader) parse(text []byte) (int64, error) {
	if t, ok := r.parseUsual(text); ok && encoder.CheckTime(t) == nil {
		return t, nil
	}
	text = bytes.TrimSpace(text)
	var formatErr error
	if r.Format != "" {
		var t int64
		t, formatErr = r.parseFormatted(text)
		if formatErr == nil {
			return t, encoder.CheckTime(t)
		}
	}
	t, err := r.parseFree(text)
	switch {
	case err == nil:
		return t, encoder.CheckTime(t)
	case IsMissing(text), bytes.HasPrefix(text, []byte("0000-00-00")): // MySQL's "no date"
		return 0, errNoTime
	case formatErr != nil:
		return 0, fmt.Errorf("%s does not fit %sformat %q: %w", cell.Quote(text), r.keys, r.Format, formatErr)
	case errors.Is(err, errUnknownForm):
		return 0, explainForm(text, r.keys)
	default:
		return 0, fmt.Errorf("%s %w", cell.Quote(text), err)
	}
}

var errNoUnit = errors.New("is a plain number")

func (r *timeReader) parseFree(text []byte) (int64, error) {
	number, isNumber := parseDecimal(text)
	if !isNumber {
		return parseCalendar(text, r.zone)
	}
	if r.Unit == "" && isSerialDate(text) {
		return 0, fmt.Errorf("%w; if a spreadsheet wrote it for a date, it counts days from 1899: derive a field under fields as x - 25569, "+
			"and use that with %sunit: d; otherwise set only that, to %s", errNoUnit, r.keys, unitNames)
	}
	if r.Unit == "" {
		return 0, fmt.Errorf(`%w; set %sunit to %s, or for digits that spell a date, %[2]sformat, such as "%%Y%%m%%d"`, errNoUnit, r.keys, unitNames)
	}
	t, ok := r.unit.microsOf(number)
	if !ok || encoder.CheckTime(t) != nil {
		cure := "check " + r.keys + "unit"
		if r.keys == sharedKeys {
			cure += ", or if only this field is in a finer unit, give it its own: times: {FIELD: {unit: UNIT}}, under labels for a label's"
		}
		return 0, fmt.Errorf("in %s is outside the years 1 to 9999; %s", r.Unit, cure)
	}
	return r.fromCount(t), nil
}

// isSerialDate reports whether a spreadsheet would write such a number for a day of about 1990 to 2060.
func isSerialDate(text []byte) bool {
	days, err := strconv.ParseFloat(string(text), 64)
	return err == nil && 33_000 < days && days < 58_000
}

func (r *timeReader) parseFormatted(text []byte) (int64, error) {
	t, err := r.parsePattern(text)
	if err == nil && r.namesZone {
		t = byAbbreviation(t, text)
	}
	return t.UnixMicro(), err
}

// byAbbreviation moves a time to the side of a change of clocks that its text
// names. The library finds an abbreviation's zone, and then forgets which one it was.
func byAbbreviation(t time.Time, text []byte) time.Time {
	name, offset := t.Zone()
	for _, away := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		other, otherOffset := t.Add(away).Zone()
		if bytes.Contains(text, []byte(other)) && !bytes.Contains(text, []byte(name)) {
			return t.Add(time.Duration(offset-otherOffset) * time.Second)
		}
	}
	return t
}

// cutZone takes an IANA name off the end of a time, where %Z stands for one.
func (r *timeReader) cutZone(text []byte) (rest []byte, format string, zone *time.Location) {
	format, endsInZone := strings.CutSuffix(r.Format, " %Z")
	if space := bytes.LastIndexByte(text, ' '); endsInZone && space >= 0 && bytes.IndexByte(text[space:], '/') >= 0 {
		if zone, err := loadZone(string(text[space+1:])); err == nil {
			return text[:space], format, zone
		}
	}
	return text, r.Format, r.zone
}

func (r *timeReader) parsePattern(text []byte) (time.Time, error) {
	text, format, zone := r.cutZone(text)
	t, err := timefmt.ParseInLocation(string(text), format, zone)
	if err != nil {
		return t, errors.Unwrap(err) // the wrapper repeats the text, however long
	}
	// Go gives an abbreviation that it cannot place the offset 0.
	if name, offset := t.Zone(); offset == 0 && t.Location() != zone && r.namesZone && !isUTC([]byte(name)) {
		return t, errAbbreviation
	}
	// The library carries 31 February over into March. Then the day that was
	// written, here 31, goes missing when the result is formatted again.
	if t.Day() <= 3 {
		overflow := strconv.Itoa(time.Date(t.Year(), t.Month(), 0, 0, 0, 0, 0, time.UTC).Day() + t.Day())
		if n := bytes.Count(text, []byte(overflow)); n > 0 && n > strings.Count(timefmt.Format(t, format), overflow) {
			return t, fmt.Errorf("that month has no day %s", overflow)
		}
	}
	return t, nil
}
