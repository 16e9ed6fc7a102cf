package encoder

import (
	"errors"
	"fmt"
	"math"

	"github.com/streamenc/streamenc/internal/expr"
)

// MaxMagnitude bounds labels and weights, so that no total can overflow.
const MaxMagnitude = 1e100

// Times are microseconds since 1970-01-01 UTC, within the years 1 to 9999.
const (
	MinTime int64 = -62_135_596_800_000_000
	MaxTime int64 = 253_402_300_799_999_999
	// Never is the known time of a label that does not become known.
	Never int64 = math.MaxInt64
)

// ErrDuplicate is returned for an event whose ID was accepted at most
// [Spec.Dedupe] earlier.
var ErrDuplicate = errors.New("an event with this id was already accepted within event.dedupe")

// Event is one record to encode. The encoder keeps none of its slices.
//
// Whoever makes it works out all that depends only on the record, derived fields
// and conditions included. A bad record is thus refused before any state changes.
type Event struct {
	Time int64
	// ID is empty if the event has none.
	ID []byte
	// Fields holds the text of each of [Spec.Fields]. Empty is the missing category.
	Fields [][]byte
	// Labels has one entry for each of [Spec.Targets].
	Labels []Label
	// Passed says of each of [Spec.Conditions] whether it is true.
	Passed []bool
	// Numbers holds each of [Spec.Numbers], or NaN if it is missing.
	Numbers []float64
	// Inputs holds the inputs of each feature's Expr, end to end in the order of the features.
	Inputs []Input
}

// Input is the value of a part of a feature's Expr that reads no feature. Null
// is a Number of NaN, or empty Text.
type Input = expr.Input

// Label is what an event says about one target.
type Label struct {
	// Value is NaN if missing. It is ignored for a target with a Stream.
	Value float64
	// Weight counts only if the target names a weight field.
	Weight float64
	// KnownAt counts only if the target names a known_at field. It may be [Never].
	KnownAt int64
}

// Arrival is one record of a label stream.
type Arrival struct {
	Time int64
	ID   []byte
	// Value is NaN if missing.
	Value float64
	// Ref is kept while the label waits, and handed to [Hooks.Unmatched].
	Ref []byte
}

// Result is an event's features. Its slices are reused by the encoder's next call.
type Result struct {
	// AsOf is the time used: the event's, or the clock if the event is Late.
	AsOf int64
	Late bool
	// Values has one entry for each of [Spec.Columns], and Support the n behind each.
	// A null value is NaN, and any other is finite. An expression's support is 0.
	Values, Support []float64
	// Opened has bit i set if the event is now open to labels of target i.
	Opened uint64

	// seenHidden is set by Peek if there are hidden features, and any feature has support.
	seenHidden bool
}

// Hooks report what becomes of streamed labels. They run inside the encoder's
// methods and must not call it. Any may be nil.
type Hooks struct {
	// Unmatched gets the Ref of a label that no event claimed in time. The
	// slice is valid only during the call.
	Unmatched func(target int, ref []byte)
	// Missed gets such a label itself, just before Unmatched does. With it, the encoder
	// remembers about the last 30,000 events to close, for [Miss.EventTime].
	Missed func(Miss)
	// CameAfter gets a label once more if its event then opens, as far as the encoder remembers it.
	CameAfter func(Miss)
	// Closed gets each opened event's last standing label (NaN if none), in the
	// order in which the events were opened. Mature is false only for events
	// that [Encoder.Finish] closes before their horizon has passed.
	Closed func(target int, label float64, mature bool)
}

// CheckLabel says why v cannot be a label of this target. NaN, the missing
// label, is always allowed.
func (t Target) CheckLabel(v float64) error {
	switch {
	case math.IsNaN(v):
	case t.Type == Continuous:
		if math.Abs(v) > MaxMagnitude {
			return fmt.Errorf("label %g is larger than 1e100", v)
		}
	case t.Type == Multiclass:
		if v < 0 || v >= float64(len(t.Classes)) || v != math.Trunc(v) {
			return fmt.Errorf("label %g is not the index of one of the %d classes", v, len(t.Classes))
		}
	case v != 0 && v != 1:
		return fmt.Errorf("label %g is not 0 or 1; for other numbers set type: continuous", v)
	}
	return nil
}

// CheckWeight says why w cannot be a weight.
func CheckWeight(w float64) error {
	if w >= 0 && w <= MaxMagnitude {
		return nil
	}
	return fmt.Errorf("weight %g is not between 0 and 1e100", w)
}

// CheckTime says why t cannot be a time.
func CheckTime(t int64) error {
	if t < MinTime || t > MaxTime {
		return fmt.Errorf("time %d µs is outside the years 1 to 9999", t)
	}
	return nil
}
