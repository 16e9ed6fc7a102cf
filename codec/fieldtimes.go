package codec

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// fieldTimes knows how each field of a record is read as a time.
type fieldTimes struct {
	shared *timeReader
	// own is nil unless some field has options of its own.
	own map[string]*timeReader
}

func (f *fieldTimes) prepare(shared TimeOptions, fields []encoder.TimeField, key string) (err error) {
	f.shared, err = newTimeReader(shared)
	if err != nil || len(fields) == 0 {
		return err
	}
	f.own = map[string]*timeReader{}
	for _, field := range fields {
		f.own[field.Name], err = newOwnTimeReader(shared, field.Times, key+"."+field.Name+".")
		if err != nil {
			return err
		}
	}
	return nil
}

// readerOf returns the reader of a field, or else of the real one that it has chosen.
func (f *fieldTimes) readerOf(name, chosen string) *timeReader {
	if f.own == nil {
		return f.shared
	}
	return cmp.Or(f.own[name], f.own[chosen], f.shared)
}

// StatedTimes finds the values that say for themselves how they are read as times,
// where the options alone give another time: by a unit in their schema, or by an
// abbreviation near a change of clocks. The first release went by the options
// alone, and its journals must replay as they ran.
type StatedTimes struct {
	shared *timeReader
	places []int
}

// StatedTimes returns the finder for the values that Bind takes.
func (l *layout) StatedTimes() StatedTimes {
	s := StatedTimes{shared: l.times.shared}
	timed := slices.Concat(l.timed, l.program.TimeFields())
	for at, name := range l.fields {
		if slices.Contains(timed, name) && l.times.own[name] == nil {
			s.places = append(s.places, at)
		}
	}
	return s
}

// In reports whether a record has such a value. With ignore, it also replaces
// each by one that reads as the options alone would have it.
func (s *StatedTimes) In(values []Value, ignore bool) (found bool) {
	for _, at := range s.places {
		v := &values[at]
		if v.Unit == 0 && !s.shared.namesZone {
			continue
		}
		unstated, differs := s.shared.unstated(v)
		found = found || differs
		if differs && ignore {
			*v = unstated
		}
	}
	return found
}

func (r *timeReader) unstated(v *Value) (unstated Value, differs bool) {
	if v.Kind == Int {
		return Value{Kind: Int, Int: v.Int}, v.Unit != 0 && (v.Unit != r.unit || v.Unit == Days || r.Format != "")
	}
	t, err := r.parsePattern(bytes.TrimSpace(v.Text))
	return Value{Kind: Time, Int: t.UnixMicro()}, err == nil && !byAbbreviation(t, v.Text).Equal(t)
}
