package encoder

import (
	"cmp"
	"slices"
	"time"
)

// Spec says what an [Encoder] computes. The encoder reads no records itself:
// field names here only identify totals, so that saved state is never used
// for a statistic other than the one that it was gathered for.
type Spec struct {
	// Time and ID name the fields that [Event.Time] and [Event.ID] come from.
	Time string `json:"time,omitempty"`
	ID   string `json:"id,omitempty"`
	// Dedupe, if positive, refuses an event whose ID was accepted at most this
	// long before.
	Dedupe time.Duration `json:"dedupe,omitempty"`
	// Where is the expression that says which records are events. The others
	// must not be given to the encoder.
	Where string `json:"where,omitempty"`
	// Derived lists the fields that are made from an event's own, each from those before it.
	Derived []Derived `json:"fields,omitempty"`
	// Times is how expressions read times. It is nil if none does.
	Times *Times `json:"times,omitempty"`
	// TimeFields lists the fields of events that are read as times in a way of their own.
	TimeFields []TimeField `json:"time_fields,omitempty"`
	// SkipTombstones leaves out the records that have no value, as Where does others.
	SkipTombstones bool `json:"skip_tombstones,omitempty"`

	Targets  []Target  `json:"targets,omitempty"`
	Features []Feature `json:"features"`
}

// Derived is a field that an expression makes. It can be named wherever a real field can.
type Derived struct {
	Name string `json:"name"`
	Expr string `json:"expr"`
}

// Times holds the config's event.time_unit, time_format and time_zone.
type Times struct {
	Unit   string `json:"unit,omitempty"`
	Format string `json:"format,omitempty"`
	Zone   string `json:"zone,omitempty"`
}

// TimeField says how one field is read as a time. What it leaves empty is as for all the others.
type TimeField struct {
	Name string `json:"name"`
	Times
}

// TargetType is the range of a target's labels.
type TargetType string

// The target types. The zero value means Binary.
const (
	Binary     TargetType = "binary"     // 0 or 1
	Continuous TargetType = "continuous" // any number up to MaxMagnitude
	Multiclass TargetType = "multiclass" // an index into Target.Classes
)

// Target is one kind of label, and the rule for when it becomes known: at the
// event's time, unless one of Delay, KnownAt and Stream is set.
type Target struct {
	Name    string     `json:"name"`
	Type    TargetType `json:"type,omitempty"`
	Classes []string   `json:"classes,omitempty"`
	// Start is the running prior until the first label is known. Nil means 0.5
	// for Binary, 1/classes for Multiclass and 0 for Continuous.
	Start *float64 `json:"start,omitempty"`
	// Field names the label's field: in the event, or with Stream in the label record.
	Field string `json:"field,omitempty"`
	// Weight names the event's weight field. If empty, [Label.Weight] is ignored.
	Weight string `json:"weight,omitempty"`
	// KnownAt names the event's field that holds the label's known time. If
	// empty, [Label.KnownAt] is ignored.
	KnownAt string        `json:"known_at,omitempty"`
	Delay   time.Duration `json:"delay,omitempty"`
	// Default, if set, is an event's label from DefaultAfter its time until its own
	// is known and replaces it. It needs KnownAt; a Stream has its own.
	Default      *float64      `json:"default,omitempty"`
	DefaultAfter time.Duration `json:"default_after,omitempty"`
	Stream       *Stream       `json:"stream,omitempty"`
	// LabelFields is to the Stream's records what [Spec.Derived] is to events.
	LabelFields []Derived `json:"label_fields,omitempty"`
	// LabelTimes is to them what [Spec.TimeFields] is to events.
	LabelTimes []TimeField `json:"label_times,omitempty"`
}

func (t TargetType) known() bool { return slices.Contains(anyType, t) }

// replacesLabels reports whether a label that was learned can be taken back for another.
func (t Target) replacesLabels() bool { return t.Stream != nil || t.Default != nil }

// Stream describes labels that come apart from their events, through
// [Encoder.Arrive], and join them by ID.
type Stream struct {
	// ID and Time name fields of the label record.
	ID   string `json:"id,omitempty"`
	Time string `json:"time,omitempty"`
	// Where is the expression that says which records are labels. The others
	// must not be given to the encoder.
	Where string `json:"where,omitempty"`
	// Value, if set, is what every label record means.
	Value *float64 `json:"value,omitempty"`
	// Horizon is how long an event stays open to labels, both ends included.
	Horizon time.Duration `json:"horizon"`
	// Early is how long a label waits for its event.
	Early time.Duration `json:"early,omitempty"`
	// Default, if set, is the label of an event that has none DefaultAfter its time.
	Default      *float64      `json:"default,omitempty"`
	DefaultAfter time.Duration `json:"default_after,omitempty"`
}

// Feature is one statistic of one category, or tuple of categories; or else an
// expression over the features before it.
type Feature struct {
	Name string   `json:"name"`
	Kind Kind     `json:"kind,omitempty"`
	By   []string `json:"by"`
	// Of names the target. A kind that needs one may leave it empty if there is only one.
	Of string `json:"of,omitempty"`
	// Field, in place of Of, names the field whose value each event teaches at its own time.
	Field string `json:"field,omitempty"`
	// Where is the expression that says which events the feature learns from.
	Where string `json:"where,omitempty"`
	// Label, if set, leaves out the labels that differ from it.
	Label *float64 `json:"label,omitempty"`
	// ReadBy, if set, spells the category that an event reads. It still teaches that of By.
	ReadBy []string `json:"read_by,omitempty"`
	// Offset gives the value that the category had so long before the event.
	Offset time.Duration `json:"offset,omitempty"`
	// SeesTies lets an event see those of its own instant that were encoded before it.
	SeesTies bool `json:"sees_ties,omitempty"`
	// Q is the share of a [Quantile], in (0, 1].
	Q float64 `json:"q,omitempty"`
	// Expr, if set, is the feature: an expression over the event's fields and earlier
	// features. It goes with only Name, Empty, Hidden and StartEmpty.
	Expr string `json:"expr,omitempty"`
	// Empty, if set, is the value in place of null.
	Empty *float64 `json:"empty,omitempty"`
	// Hidden leaves the feature out of [Spec.Columns] and of results. Later features may use it.
	Hidden bool `json:"hidden,omitempty"`
	// Smoothing is the prior's weight, in labels. Zero means none.
	Smoothing float64 `json:"smoothing,omitempty"`
	// Auto replaces Smoothing by the category's variance over that of all labels.
	Auto bool `json:"auto,omitempty"`
	// Prior fixes the prior, and Parent takes it from an earlier Mean feature.
	// With neither it is S / N.
	Prior  *float64 `json:"prior,omitempty"`
	Parent string   `json:"parent,omitempty"`
	// MinCount is the n below which a Mean is its prior.
	MinCount float64 `json:"min_count,omitempty"`
	// Window keeps only the labels known in [t-Window, t).
	Window time.Duration `json:"window,omitempty"`
	// HalfLife halves a label's weight each time that it passes.
	HalfLife time.Duration `json:"half_life,omitempty"`
	// ForgetAfter drops a category that goes longer than this without a label.
	ForgetAfter time.Duration `json:"forget_after,omitempty"`
	// StartEmpty lets [Encoder.Reconfigure] add this feature without its history.
	// It then starts empty even where its totals could have been narrowed.
	StartEmpty bool `json:"start_empty,omitempty"`
}

// TargetOf returns the index of the feature's target, or -1 if it has none
// and so learns from the events, or is an expression.
func (s Spec) TargetOf(f Feature) int {
	if f.Of == "" && f.Field == "" && f.Expr == "" && f.Kind.NeedsTarget() && len(s.Targets) == 1 {
		return 0
	}
	return slices.IndexFunc(s.Targets, func(t Target) bool { return f.Of != "" && t.Name == f.Of })
}

// normalized returns a copy that shares no memory with s. Specs that mean the
// same come out deeply equal, also after a trip through JSON.
func (s Spec) normalized() Spec {
	s.Derived = append([]Derived(nil), s.Derived...)
	s.Times = copyOf(s.Times)
	s.TimeFields = append([]TimeField(nil), s.TimeFields...)
	s.Targets = append([]Target(nil), s.Targets...)
	for i := range s.Targets {
		t := &s.Targets[i]
		t.Type = cmp.Or(t.Type, Binary)
		t.Classes = append([]string(nil), t.Classes...)
		t.Start = copyOf(t.Start)
		t.Default = copyOf(t.Default)
		t.LabelFields = append([]Derived(nil), t.LabelFields...)
		t.LabelTimes = append([]TimeField(nil), t.LabelTimes...)
		t.Stream = copyOf(t.Stream)
		if t.Stream != nil {
			t.Stream.Value = copyOf(t.Stream.Value)
			t.Stream.Default = copyOf(t.Stream.Default)
		}
	}
	s.Features = slices.Clone(s.Features)
	for i := range s.Features {
		f := &s.Features[i]
		if f.Expr == "" {
			f.Kind = f.Kind.OrDefault()
		}
		f.By = append([]string{}, f.By...)
		f.ReadBy = append([]string(nil), f.ReadBy...)
		f.Prior = copyOf(f.Prior)
		f.Label = copyOf(f.Label)
		f.Empty = copyOf(f.Empty)
	}
	return s
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (t Target) start() float64 {
	switch {
	case t.Start != nil:
		return *t.Start
	case t.Type == Continuous:
		return 0
	}
	return 1 / float64(t.classCount())
}

// classCount is the number of weights that totals keep: one per distinct
// label, or just one if labels are numbers.
func (t Target) classCount() int {
	switch t.Type {
	case Binary:
		return 2
	case Multiclass:
		return len(t.Classes)
	default:
		return 1
	}
}
