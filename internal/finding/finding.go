// Package finding is the one form in which a mistake that the data shows is told.
// File commands print it, check lists it, and a live run logs and counts it.
//
// A finding is about what is surely wrong, so that --strict can fail on it.
// The few that clean data can show too say so; see [Finding.MayBeMeant].
package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Kind names a mistake, in messages, in a metric's label and in docs/warnings.md.
type Kind string

// The kinds.
const (
	AbsentField      Kind = "absent_field"
	SplitCategory    Kind = "split_category"
	SplitID          Kind = "split_id"
	EarlyKnownAt     Kind = "early_known_at"
	Time1970         Kind = "time_1970"
	LabelTimeUnit    Kind = "label_time_unit"
	RepeatedHour     Kind = "repeated_hour"
	TimeAhead        Kind = "time_ahead"
	FarFuture        Kind = "far_future"
	LabelNoID        Kind = "label_no_id"
	LabelUnknownID   Kind = "label_unknown_id"
	LabelTooEarly    Kind = "label_too_early"
	LabelPastHorizon Kind = "label_past_horizon"
	AllFiltered      Kind = "all_filtered"
	OnlyOnes         Kind = "only_ones"
	SnapshotRows     Kind = "snapshot_rows"
	AlwaysMissing    Kind = "always_missing"
	MisplacedKey     Kind = "misplaced_key"
)

// The kinds that only files can show, and that so have no metric.
const (
	FilesLeftOut Kind = "files_left_out"
	HiddenColumn Kind = "hidden_column"
	NoHeader     Kind = "no_header"
	NeverMet     Kind = "never_met"
	Rejected     Kind = "rejected"
	Unsorted     Kind = "unsorted"
	StrayQuote   Kind = "stray_quote"
	Lookalike    Kind = "lookalike"
	NullAsText   Kind = "null_as_text"
	RoundedID    Kind = "rounded_id"
	TotalRow     Kind = "total_row"
	RepeatedFile Kind = "repeated_file"
)

// Kinds lists those that a live run can show, so that each has its metric from the start.
// One that can cause another comes before it.
var Kinds = []Kind{
	AbsentField,
	SplitCategory,
	SplitID,
	EarlyKnownAt,
	Time1970,
	LabelTimeUnit,
	RepeatedHour,
	TimeAhead,
	FarFuture,
	LabelNoID,
	LabelUnknownID,
	LabelTooEarly,
	LabelPastHorizon,
	AllFiltered,
	OnlyOnes,
	SnapshotRows,
	AlwaysMissing,
	MisplacedKey,
}

// Finding is one mistake, however many records show it.
type Finding struct {
	Kind Kind
	// Subject is the field, target or key that is at fault. Findings with one Kind and Subject add up.
	Subject string
	// Problem says what is wrong and what that does, and Cure what to do about it.
	Problem, Cure string
	// Count is how many of Noun, such as "row", show it.
	Count int64
	Noun  string
	// Example follows "such as". It may be empty if every record is one.
	Example string
	// MayBeMeant marks what only the user can judge. It is told as any other, and passes --strict.
	MayBeMeant bool
}

func (f Finding) String() string {
	evidence := humanize.Comma(f.Count) + " " + f.Noun
	if f.Count != 1 {
		evidence += "s"
	}
	switch {
	case f.Example == "":
	case f.Count == 1:
		evidence += ": " + f.Example
	default:
		evidence += ", such as " + f.Example
	}
	return fmt.Sprintf("%s (%s); %s", f.Problem, evidence, f.Cure)
}

// List has one finding for each kind and subject, in the order in which they were first seen.
type List []Finding

// Add counts findings in. The first example of each is the one that stays.
func (l *List) Add(findings ...Finding) {
	for _, f := range findings {
		if known := l.Find(f); known != nil {
			known.Count += f.Count
		} else {
			*l = append(*l, f)
		}
	}
}

// Find returns the finding with the same kind and subject, or nil.
func (l List) Find(like Finding) *Finding {
	at := slices.IndexFunc(l, func(f Finding) bool { return f.Kind == like.Kind && f.Subject == like.Subject })
	if at < 0 {
		return nil
	}
	return &l[at]
}

// Refusal is the error of a command that was given --strict, or nil if nothing is surely wrong.
func (l List) Refusal() error {
	var kinds []string
	for _, f := range l {
		if !f.MayBeMeant && !slices.Contains(kinds, string(f.Kind)) {
			kinds = append(kinds, string(f.Kind))
		}
	}
	if kinds == nil {
		return nil
	}
	return fmt.Errorf("--strict: the data shows a mistake (%s), so nothing was written; cure it as the warning says, or leave out --strict",
		strings.Join(kinds, ", "))
}
