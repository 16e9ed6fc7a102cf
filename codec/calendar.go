package codec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/streamenc/streamenc/internal/cell"
)

// Times are parsed here rather than by trying a list of layouts: the forms
// multiply (separator, fraction, zone, AM/PM), each miss would allocate an
// error, and every event passes through.

var (
	errUnknownForm  = errors.New("is in no known form")
	errNoSuchTime   = errors.New("is not a date and time that exists")
	errAbbreviation = errors.New("has a zone abbreviation, which can mean several zones; " +
		"set event.time_zone to the zone that uses it, such as America/New_York")
)

// calendarTime is a time as it was written.
type calendarTime struct {
	year, month, day, hour, minute, second, micro int

	hasOffset bool
	offset    int    // seconds east of UTC
	zoneName  []byte // an abbreviation or an IANA name
}

// parseCalendar reads a date, then perhaps a time of day and a zone.
func parseCalendar(text []byte, zone *time.Location) (int64, error) {
	c := cursor{text: text}
	var t calendarTime
	c.date(&t)
	if c.more() {
		c.timeOfDay(&t)
		c.zone(&t)
	}
	if t.year < 0 { // as the date command has it: Mon Mar 4 10:15:00 UTC 2024
		c.spaces()
		t.year = c.number(4, 4)
	}
	if !c.done() {
		return 0, errUnknownForm
	}
	return t.micros(zone)
}

func (c *cursor) date(t *calendarTime) {
	first := c.run(isDigit)
	switch len(first) {
	case 4: // 2024-03-04, 2024/3/4, 2024-Mar-04
		t.year = atoi(first)
		c.dateSeparator()
		if isLetter(c.peek()) {
			t.month = c.monthName()
		} else {
			t.month = c.number(1, 2)
		}
		c.dateSeparator()
		t.day = c.number(1, 2)
	case 8: // 20240304T101500Z
		t.year = atoi(first[:4])
		t.month = atoi(first[4:6])
		t.day = atoi(first[6:])
	default:
		c.at = 0
		c.dateInWords(t)
	}
}

// dateInWords reads 4 March 2024, 04-MAR-2024 or Mar 4, 2024, after any weekday.
func (c *cursor) dateInWords(t *calendarTime) {
	if nameIndex(c.run(isLetter), weekdays) < 0 {
		c.at = 0
	}
	c.run(isFiller)
	if isLetter(c.peek()) {
		t.month = c.monthName()
		c.run(isFiller)
		t.day = c.number(1, 2)
	} else {
		t.day = c.number(1, 2)
		c.run(isFiller)
		t.month = c.monthName()
	}
	beforeYear := c.at
	c.run(isFiller)
	if year := c.run(isDigit); len(year) == 4 {
		t.year = atoi(year)
	} else {
		c.at = beforeYear
		t.year = -1
	}
}

func isFiller(c byte) bool { return strings.IndexByte(" ,.-/", c) >= 0 }

func (c *cursor) dateSeparator() { c.require(c.take('-') || c.take('/') || c.take('.')) }

var (
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	months   = strings.Fields("january february march april may june july august september october november december")
)

func (c *cursor) monthName() int {
	month := nameIndex(c.run(isLetter), months) + 1
	c.require(month > 0)
	return month
}

// nameIndex finds the name of which word is the first three letters or more.
func nameIndex(word []byte, names []string) int {
	var buffer [cell.WordSize]byte
	word = cell.Fold(word, &buffer)
	for i, name := range names {
		if len(word) >= 3 && len(word) <= len(name) && name[:len(word)] == string(word) {
			return i
		}
	}
	return -1
}

func (c *cursor) timeOfDay(t *calendarTime) {
	if !c.take('T') && !c.take('t') && !c.take(':') { // web server logs use a colon
		c.take(',')
		c.require(c.spaces())
	}
	hasSeconds := false
	switch first := c.run(isDigit); len(first) {
	case 1, 2:
		t.hour = atoi(first)
		if c.take(':') {
			t.minute = c.number(2, 2)
			hasSeconds = c.take(':')
			if hasSeconds {
				t.second = c.number(2, 2)
			}
		}
	case 4, 6:
		t.hour = atoi(first[:2])
		t.minute = atoi(first[2:4])
		t.second = atoi(first[4:])
		hasSeconds = len(first) == 6
	default:
		c.require(false)
	}
	if hasSeconds && (c.take('.') || c.take(',')) {
		fraction := c.run(isDigit)
		c.require(len(fraction) > 0)
		t.micro = atoi(fraction[:min(len(fraction), 6)])
		for i := len(fraction); i < 6; i++ {
			t.micro *= 10
		}
	}
	c.spaces()
	if half := c.peek() | 0x20; half == 'a' || half == 'p' {
		c.halfOfDay(t)
	}
}

func (c *cursor) halfOfDay(t *calendarTime) {
	start := c.at
	var buffer [cell.WordSize]byte
	half := string(cell.Fold(c.run(isLetter), &buffer))
	if half != "am" && half != "pm" {
		c.at = start // a zone, such as PST
		return
	}
	c.require(t.hour >= 1 && t.hour <= 12)
	t.hour %= 12
	if half == "pm" {
		t.hour += 12
	}
	c.spaces()
}

// zone reads a name, an offset, or both: Z, UTC, +02, GMT+0200, +0200 CEST,
// +02:00[Europe/Paris], Europe/Paris. An offset settles the matter.
func (c *cursor) zone(t *calendarTime) {
	if start := c.at; isLetter(c.peek()) {
		c.run(isLetter)
		if c.peek() == '/' {
			c.run(isNotSpace)
		}
		t.zoneName = c.text[start:c.at]
		t.hasOffset = isUTC(t.zoneName)
	}
	if next := c.peek(); next != '+' && next != '-' {
		return
	}
	sign := c.sign()
	var hours, minutes, seconds int
	if first := c.run(isDigit); len(first) == 4 {
		hours = atoi(first[:2])
		minutes = atoi(first[2:])
	} else {
		c.require(len(first) == 1 || len(first) == 2)
		hours = atoi(first)
		if c.take(':') {
			minutes = c.number(2, 2)
		}
		if c.take(':') {
			seconds = c.number(2, 2)
		}
	}
	c.require(hours < 24 && minutes < 60 && seconds < 60 && (t.hasOffset || t.zoneName == nil))
	t.hasOffset = true
	t.offset = sign * (hours*3600 + minutes*60 + seconds)

	c.spaces()
	switch {
	case c.take('['), c.take('('):
		c.run(func(b byte) bool { return b != ']' && b != ')' })
		c.require(c.take(']') || c.take(')'))
	default:
		// AM or PM here would be dropped unread, and the time be 12 hours out.
		c.require(len(c.run(isLetter)) != len("PM"))
	}
}

func isNotSpace(c byte) bool { return c != ' ' }

func isUTC(name []byte) bool {
	var buffer [cell.WordSize]byte
	switch string(cell.Fold(name, &buffer)) {
	case "z", "utc", "gmt", "ut":
		return true
	}
	return false
}

var monthLengths = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func (t *calendarTime) exists() bool {
	if t.month < 1 || t.month > 12 || t.day < 1 {
		return false
	}
	leapDay := t.month == 2 && t.day == 29 && t.year%4 == 0 && (t.year%100 != 0 || t.year%400 == 0)
	endOfDay := t.hour == 24 && t.minute+t.second+t.micro == 0
	// A leap second reads as the second after it, as in Unix time.
	return (t.day <= monthLengths[t.month] || leapDay) && (t.hour < 24 || endOfDay) && t.minute < 60 && t.second <= 60
}

func (t *calendarTime) micros(zone *time.Location) (int64, error) {
	if !t.exists() {
		return 0, errNoSuchTime
	}
	wall := time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, t.second, 0, time.UTC).Unix()*1e6 + int64(t.micro)
	switch {
	case t.hasOffset:
		return wall - int64(t.offset)*1e6, nil
	case t.zoneName == nil:
		return fromWallClock(wall, zone), nil
	}
	name := string(t.zoneName)
	if !strings.Contains(name, "/") {
		return fromAbbreviation(wall, name, zone)
	}
	zone, err := loadZone(strings.Clone(name))
	if err != nil {
		return 0, errUnknownForm
	}
	return fromWallClock(wall, zone), nil
}

// fromWallClock returns the instant at which a zone's clocks showed wall.
func fromWallClock(wall int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return wall
	}
	w := time.UnixMicro(wall).UTC()
	return time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), w.Second(), w.Nanosecond(), zone).UnixMicro()
}

// fromAbbreviation looks a day either way, because in the hour that repeats
// when summer time ends, only the abbreviation tells which instant is meant.
func fromAbbreviation(wall int64, name string, zone *time.Location) (int64, error) {
	for _, away := range [...]time.Duration{0, -24 * time.Hour, 24 * time.Hour} {
		if used, offset := time.UnixMicro(wall).Add(away).In(zone).Zone(); used == name {
			return wall - int64(offset)*1e6, nil
		}
	}
	return 0, errAbbreviation
}

var zones sync.Map // name to *time.Location; loading one reads and parses a file

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// Local would depend on the machine. Other paths to a zone's file would let
	// records grow the cache without bound.
	if err != nil || zone == time.Local || strings.Contains(name, "//") || strings.Contains(name, ".") {
		return nil, fmt.Errorf("%q is not an IANA zone name, such as Europe/Paris", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

var yearLast = regexp.MustCompile(`^\d\d?(?P<separator>[-/.])\d\d?[-/.](?P<year>\d{4}|\d\d)` +
	`(?:(?P<beforeClock>,? |T)\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?(?P<half> ?[AaPp][Mm])?)?$`)

// explainForm names the cure for a time that was not understood. 25/04/2024 is
// refused with 03/04/2024: a column must not be read on some days only.
func explainForm(text []byte, keys string) error {
	formats := AmbiguousFormats(string(text))
	if formats == nil {
		return fmt.Errorf("%s is not a time in a known form, such as 2024-03-04T10:15:00Z; "+
			`describe it with %sformat, such as "%%d/%%m/%%Y %%H:%%M"`, cell.Quote(text), keys)
	}
	return fmt.Errorf("%s is in a form that can put the day or the month first; set %sformat to %q or %q",
		cell.Quote(text), keys, formats[0], formats[1])
}

// AmbiguousFormats returns the two patterns for a time shaped like 03/04/2024 10:15:
// day first, then month first. For text of any other shape it returns nil.
func AmbiguousFormats(text string) []string {
	m := yearLast.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	part := func(name string) string { return m[yearLast.SubexpIndex(name)] }
	separator := part("separator")
	beforeClock := part("beforeClock")
	half := part("half")
	rest := separator + "%Y"
	if len(part("year")) == 2 {
		rest = separator + "%y"
	}
	switch {
	case half != "":
		rest += beforeClock + "%I:%M"
	case beforeClock != "":
		rest += beforeClock + "%H:%M"
	}
	if part("seconds") != "" {
		rest += ":%S"
	}
	if part("fraction") != "" {
		rest += ".%f"
	}
	if half != "" {
		rest += half[:len(half)-len("PM")] + "%p"
	}
	return []string{"%d" + separator + "%m" + rest, "%m" + separator + "%d" + rest}
}
