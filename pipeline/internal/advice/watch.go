package advice

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// Watch looks at records one at a time, and changes none. It is not safe for concurrent use.
//
// The words of a mistake are put together once, for its first record. Each later
// one only adds to a count, so bad data costs hardly more than good.
type Watch struct {
	spec  encoder.Spec
	times codec.TimeOptions
	// place says where the record that is being looked at is.
	place func() string

	evidence Evidence
	// sighted has each sighting that has had a record.
	sighted  []*sighting
	suspects suspects

	targets  []targetWatch
	repeats  map[string]*sighting
	zones    map[string]*time.Location
	ids      idWatch
	snapshot sighting
	spelling *spellingWatch
	// placement is nil unless one is expected.
	placement *placementWatch
}

// targetWatch has what is watched for each target.
type targetWatch struct {
	earlyKnownAt, labelUnit sighting
	unmatched               [causes]sighting
	ids                     idSpellings
}

// sighting is a finding whose Count is that since the last [Watch.Take].
type sighting struct{ finding.Finding }

// NewWatch returns one for a spec's records. It calls place for an example of a mistake.
func NewWatch(spec encoder.Spec, times codec.TimeOptions, place func() string) *Watch {
	w := &Watch{spec: spec, times: times, place: place, suspects: suspectsOf(spec), repeats: map[string]*sighting{}}
	w.zones = map[string]*time.Location{}
	w.targets = make([]targetWatch, len(spec.Targets))
	w.ids.matter = spec.Dedupe > 0
	for _, t := range spec.Targets {
		w.ids.matter = w.ids.matter || t.Stream != nil
	}
	w.evidence.times.field = w.eventField(spec.Time)
	return w
}

// see counts records that show a mistake.
func (w *Watch) see(s *sighting, records int64, describe func() finding.Finding) {
	if s.Kind == "" {
		s.Finding = describe()
		w.sighted = append(w.sighted, s)
	}
	s.Count += records
}

// Take returns what the records since its last call have shown.
func (w *Watch) Take() Evidence {
	w.compareIDs()
	taken := w.evidence
	w.evidence = Evidence{times: timeSpan{field: taken.times.field}, presence: presence{fields: taken.presence.fields}}
	for _, s := range w.sighted {
		if s.Count > 0 {
			taken.Note(s.Finding)
			s.Count = 0
		}
	}
	return taken
}

// Encoded looks at an event that has been learned from or given its features.
func (w *Watch) Encoded(ev *encoder.Event) {
	w.EncodedInKnownStyles(ev)
	if w.spelling != nil {
		w.categories(ev.Fields)
	}
}

// EncodedInKnownStyles is [Watch.Encoded] for an event whose styles the watch [Watch.Knows]. It reads no vocabulary.
func (w *Watch) EncodedInKnownStyles(ev *encoder.Event) {
	w.evidence.known.note(w.suspects, ev)
	w.evidence.presence.note(ev)
	if w.ids.matter {
		w.eventID(ev.ID)
	}
}

// timeField is a field that holds times, and how the config reads it.
type timeField struct {
	name, unit, zone string
	// key is the config's key for the options of such fields.
	key string
}

func (w *Watch) eventField(name string) timeField {
	return w.timeField(name, w.spec.TimeFields, "times")
}

func (w *Watch) labelField(t *encoder.Target) timeField {
	return w.timeField(t.Stream.Time, t.LabelTimes, "labels.times")
}

func (w *Watch) timeField(name string, own []encoder.TimeField, key string) timeField {
	f := timeField{name: name, unit: w.times.Unit, zone: w.times.Zone, key: key}
	for _, o := range own {
		if o.Name == name {
			f.unit = cmp.Or(o.Unit, f.unit)
			f.zone = cmp.Or(o.Zone, f.zone)
		}
	}
	return f
}

// TimeText spells a time for an example.
func TimeText(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339) }

// spanText gives a length of time roughly, in the config's spelling. It is never too short.
func spanText(micros int64) string {
	unit, name := day, "d"
	switch {
	case micros < 2*minute:
		unit, name = second, "s"
	case micros < 2*hour:
		unit, name = minute, "m"
	case micros < 2*day:
		unit, name = hour, "h"
	}
	return strconv.FormatInt((micros+unit-1)/unit, 10) + name
}

// settingText gives a length of time that a config sets, exactly.
func settingText(d time.Duration) string {
	for _, u := range units {
		if size := time.Duration(u.micros * 1e3); d >= size && d%size == 0 {
			return strconv.FormatInt(int64(d/size), 10) + u.name
		}
	}
	return "0s"
}

// Lengths of time, in microseconds.
const (
	second int64 = 1e6
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour
	year         = 365 * day
)

// derivedName makes up a name for a field that is derived from another.
func derivedName(field, suffix string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, field) + "_" + suffix
}

// definition spells a derived field as a config has it, under a key.
func definition(key, name, expression string) string {
	return fmt.Sprintf("%s: {%s: '%s'}", key, name, strings.ReplaceAll(expression, "'", "''"))
}
