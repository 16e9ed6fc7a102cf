package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // event.time_zone must work in a container with no zone files

	"github.com/itchyny/timefmt-go"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/cell"
)

// TimeOptions settle what a time's own text leaves open. They apply to every
// time field of a config: the event's, known_at and a label record's.
type TimeOptions struct {
	// Unit is s, ms, us or ns: what a plain number counts, from 1970.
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
	shift int // a plain number times 10^shift is microseconds
	zone  *time.Location
}

func newTimeReader(options TimeOptions) (*timeReader, error) {
	shift, ok := map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3, "": 0}[options.Unit]
	if !ok {
		return nil, fmt.Errorf("event.time_unit is %q; use s, ms, us or ns", options.Unit)
	}
	zone, err := loadZone(options.Zone)
	if err != nil {
		return nil, fmt.Errorf("event.time_zone: %w", err)
	}
	return &timeReader{TimeOptions: options, shift: shift, zone: zone}, nil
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
	case v.Kind == Int && r.Unit != "" && r.Format == "":
		if t, ok := scaleInt(v.Int, r.shift); ok && encoder.CheckTime(t) == nil {
			return t, nil
		}
	}
	// By way of its text, a double means what its export to CSV would:
	// 0.000003 s is 3 µs, although the nearest double is just below that.
	var buffer [32]byte
	return r.parse(v.AppendText(buffer[:0]))
}

func (r *timeReader) parse(text []byte) (int64, error) {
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
		return 0, fmt.Errorf("%s does not fit event.time_format %q: %w", cell.Quote(text), r.Format, formatErr)
	case errors.Is(err, errUnknownForm):
		return 0, explainForm(text)
	default:
		return 0, fmt.Errorf("%s %w", cell.Quote(text), err)
	}
}

var errNoUnit = errors.New("is a plain number; set event.time_unit to s, ms, us or ns, " +
	`or for digits that spell a date, event.time_format, such as "%Y%m%d"`)

func (r *timeReader) parseFree(text []byte) (int64, error) {
	number, isNumber := parseDecimal(text)
	if !isNumber {
		return parseCalendar(text, r.zone)
	}
	if r.Unit == "" {
		return 0, errNoUnit
	}
	t, ok := number.floor(r.shift)
	if !ok || encoder.CheckTime(t) != nil {
		return 0, fmt.Errorf("in %s is outside the years 1 to 9999; check event.time_unit", r.Unit)
	}
	return t, nil
}

func (r *timeReader) parseFormatted(text []byte) (int64, error) {
	t, err := timefmt.ParseInLocation(string(text), r.Format, r.zone)
	if err != nil {
		return 0, errors.Unwrap(err) // the wrapper repeats the text, however long
	}
	// Go gives an abbreviation that it cannot place the offset 0.
	if name, offset := t.Zone(); offset == 0 && t.Location() != r.zone && strings.Contains(r.Format, "%Z") &&
		!strings.Contains(r.Format, "z") && !isUTC([]byte(name)) {
		return 0, errAbbreviation
	}
	// The library carries 31 February over into March. Then the day that was
	// written, here 31, goes missing when the result is formatted again.
	if t.Day() <= 3 {
		overflow := strconv.Itoa(time.Date(t.Year(), t.Month(), 0, 0, 0, 0, 0, time.UTC).Day() + t.Day())
		if n := bytes.Count(text, []byte(overflow)); n > 0 && n > strings.Count(timefmt.Format(t, r.Format), overflow) {
			return 0, fmt.Errorf("that month has no day %s", overflow)
		}
	}
	return t.UnixMicro(), nil
}

func scaleInt(n int64, shift int) (int64, bool) {
	if shift < 0 {
		if n%1000 < 0 {
			return n/1000 - 1, true
		}
		return n / 1000, true
	}
	const limit = math.MaxInt64 / 1000
	for ; shift > 0; shift -= 3 {
		if n > limit || n < -limit {
			return 0, false
		}
		n *= 1000
	}
	return n, true
}

// decimal is a number as it was written. A double would lose the last digits
// of a time in nanoseconds, and could round it into the next microsecond.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func parseDecimal(text []byte) (decimal, bool) {
	c := cursor{text: text}
	d := decimal{negative: c.sign() < 0, whole: c.run(isDigit)}
	if c.take('.') {
		d.fraction = c.run(isDigit)
	}
	if c.take('e') || c.take('E') {
		sign := c.sign()
		d.exponent = sign * c.number(1, 4)
	}
	return d, c.done() && len(d.whole)+len(d.fraction) > 0
}

// floor returns the number times 10^shift, rounded down, unless that overflows.
func (d *decimal) floor(shift int) (n int64, ok bool) {
	const limit = math.MaxInt64/10 - 1
	keep := len(d.whole) + d.exponent + shift // digits before the new point
	inexact := false
	for _, digits := range [2][]byte{d.whole, d.fraction} {
		for _, c := range digits {
			switch {
			case keep <= 0:
				inexact = inexact || c != '0'
			case n > limit:
				return 0, false
			default:
				n = n*10 + int64(c-'0')
				keep--
			}
		}
	}
	for ; keep > 0 && n != 0; keep-- {
		if n > limit {
			return 0, false
		}
		n *= 10
	}
	if d.negative && inexact {
		n++
	}
	if d.negative {
		n = -n
	}
	return n, true
}
