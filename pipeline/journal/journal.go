// Package journal defines the record of what a live run did. Each entry is
// committed in one Kafka transaction with the output that it describes, and
// holds all that was left to chance. Given the state before an entry and the
// input that it names, the state and the output after it are fixed.
//
// Each entry has the lowest format number under which an older build reads it
// rightly, so a pipeline that uses nothing new can go back to that build.
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/stored"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Format is the first format of entries, which every build reads.
const Format = 1

// NewestFormat is the newest format that this build reads.
//
// Format 2 adds the keys of a step that [Entry.lowestFormat] lists.
const NewestFormat = 2

// Entry is a setup, if Setup is set, and otherwise a step.
type Entry struct {
	Format int `json:"format"`
	// Number counts a shard's entries from 1, without gaps.
	Number int64 `json:"n"`
	// Now is the wall time used, and Clock the encoder's clock afterwards, in microseconds.
	Now   int64  `json:"now"`
	Clock *int64 `json:"clock,omitempty"`
	// Read is each source's position after the entry.
	Read  []int64 `json:"read"`
	Setup *Setup  `json:"setup,omitempty"`
	// SetupAt is the journal offset of the last setup before this entry.
	SetupAt int64 `json:"setup_at,omitempty"`

	// Released is the last record released. All that sort before it were too.
	Released *merge.Mark `json:"released,omitempty"`
	// Rejected lists the records that were rejected as they were read.
	Rejected []Span `json:"rejected,omitempty"`
	// Digest sums a hash of each record read.
	Digest uint64 `json:"digest,string,omitempty"`
	// Outputs counts the events produced. In each output partition they are at
	// or after OutputFrom, and this shard's earlier ones are before it.
	Outputs    int     `json:"outputs,omitempty"`
	OutputFrom []int64 `json:"output_from,omitempty"`

	// Outliers lists the records that were read with a time far ahead of their partition's.
	Outliers []Outlier `json:"outliers,omitempty"`
	// GaveUp counts the labels that were given up at the end, under [Setup.WaitingLabels].
	GaveUp int `json:"gave_up,omitempty"`
	// FarTimestamps means that a record read has a Kafka timestamp outside the years
	// 1678 to 2262. Where it is not set, such a one was taken as it overflowed.
	FarTimestamps bool `json:"far_timestamps,omitempty"`
	// FoundInAnyCase means that a record read or released has a field only in another letter case.
	FoundInAnyCase bool `json:"found_in_any_case,omitempty"`
	// StatedTimes means that a record read or released has a time that was read as its
	// schema or its text states, and not as the setup says. Where it is not set, the setup holds.
	StatedTimes bool `json:"stated_times,omitempty"`
	// ImpossibleKnownAt means that an event released has a known_at over a year before its own
	// time, and that its label is never known. Where it is not set, such a label was known with its event.
	ImpossibleKnownAt bool `json:"impossible_known_at,omitempty"`

	// Erasure, if set, is all that the step did.
	Erasure *Erasure `json:"erasure,omitempty"`
	// LastErasure is the shard's last one before this entry, which may be a setup. It tells an
	// owner which requests are left. No step depends on it, so a build may ignore it.
	LastErasure *ErasureMark `json:"last_erasure,omitempty"`

	// Late counts the outputs that were late, and DeadLetters the rejections by
	// reason. They are for people: no step is taken again from them.
	Late        int            `json:"late,omitempty"`
	DeadLetters map[string]int `json:"dead_letters,omitempty"`
}

// Outlier is a record that moved neither its partition's frontier nor the clock.
type Outlier struct {
	Source int   `json:"source"`
	Offset int64 `json:"offset"`
	// Near is the time of a neighbour in its partition. The record sorts just after it.
	Near int64 `json:"near"`
}

// Span is a source, and the first and last of a run of its offsets.
type Span [3]int64

// Source is the place of the span's source in the setup.
func (s Span) Source() int { return int(s[0]) }

// First is the span's first offset.
func (s Span) First() int64 { return s[1] }

// Last is the span's last offset.
func (s Span) Last() int64 { return s[2] }

// Reject notes a record as rejected. A source's offsets must come in order.
func (e *Entry) Reject(source int, offset int64) {
	if len(e.Rejected) > 0 {
		newest := &e.Rejected[len(e.Rejected)-1]
		if newest.Source() == source && newest.Last() == offset-1 {
			*newest = Span{int64(source), newest.First(), offset}
			return
		}
	}
	e.Rejected = append(e.Rejected, Span{int64(source), offset, offset})
}

// Setup is what a shard runs under. Each new owner writes one before its first
// step. It holds no address and no secret.
type Setup struct {
	Rules
	Times Times `json:"times"`

	Wait       time.Duration `json:"wait"`
	MaxAhead   time.Duration `json:"max_ahead"`
	RejectLate bool          `json:"reject_late,omitempty"`
	// A reader of format 1 may ignore these two, since a step whose outcome they change says so.
	//
	// WaitingLabels, if positive, bounds a target's labels that no open event can take.
	WaitingLabels int `json:"waiting_labels,omitempty"`
	// AnyCase finds a field in any letter case even if it would otherwise count as missing.
	AnyCase bool `json:"any_case,omitempty"`

	// Formats has that of each topic read which is not Avro.
	Formats map[string]string `json:"formats,omitempty"`
	// Retired lists the fields that an output of Protobuf has had and no longer has. No other may get their numbers.
	Retired []string `json:"retired,omitempty"`

	Shard           int      `json:"shard"`
	Shards          int      `json:"shards"`
	InputPartitions int      `json:"input_partitions"`
	Sources         []Source `json:"sources"`
	Output          Output   `json:"output"`
	// Resharding is the layout that an unfinished resharding began from. No instance may run the shard meanwhile.
	Resharding *Layout `json:"resharding,omitempty"`

	// Events and labels stamped before these times are in a seed, and are skipped.
	SkipEvents *int64 `json:"skip_events,omitempty"`
	SkipLabels *int64 `json:"skip_labels,omitempty"`
	Origin     Origin `json:"origin"`
	// Seeds lists the digests of all seeds ever adopted.
	Seeds []string `json:"seeds,omitempty"`
}

// LowestFormat returns the format that whatever holds the setup must have at least.
func (s *Setup) LowestFormat() int {
	if len(s.From) > 0 || len(s.Formats) > 0 || s.isOfResharding() {
		return max(2, s.Spec.Format())
	}
	return s.Spec.Format()
}

// Rules is the part of a setup that a replay may replace with its own.
type Rules struct {
	Spec encoder.Spec `json:"spec"`
	// LabelTopics gives the topic of each target that has a label stream.
	LabelTopics    map[string]string `json:"label_topics,omitempty"`
	OnMissingField string            `json:"on_missing_field"`
	OutputKey      string            `json:"output_key,omitempty"`
	FieldPrefix    string            `json:"field_prefix"`
	// From has, by topic and then by name, the fields that are in a record's key or headers.
	From map[string]map[string]string `json:"from,omitempty"`
}

// Times says how time fields are read.
type Times struct {
	Unit   string `json:"unit,omitempty"`
	Format string `json:"format,omitempty"`
	Zone   string `json:"zone,omitempty"`
}

// Source is a partition of the input, which may have labels too, or of a topic of only labels.
type Source struct {
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	Labels    bool   `json:"labels,omitempty"`
}

func (s Source) String() string { return fmt.Sprintf("%s/%d", s.Topic, s.Partition) }

// Find returns the place of the source with the same topic and partition, or -1.
func (s *Setup) Find(source Source) int {
	return slices.IndexFunc(s.Sources, func(o Source) bool { return o.Topic == source.Topic && o.Partition == source.Partition })
}

// Reads reports whether any source is a partition of the topic.
func (s *Setup) Reads(topic string) bool {
	return slices.ContainsFunc(s.Sources, func(o Source) bool { return o.Topic == topic })
}

// HasLabels reports whether any target's labels are on the topic.
func (r *Rules) HasLabels(topic string) bool {
	return slices.Contains(slices.Collect(maps.Values(r.LabelTopics)), topic)
}

// Output describes the output topic.
type Output struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	// MaxBytes is the size of the largest batch that it takes; 0 is no limit.
	MaxBytes int `json:"max_bytes,omitempty"`
	// TopicID is empty if the build that wrote the setup did not note it. No step
	// depends on it, so a build may ignore it.
	TopicID string `json:"topic_id,omitempty"`
}

// Origin says where the state last began, other than from the entry before.
type Origin struct {
	// Entry is the number of that setup.
	Entry int64 `json:"entry"`
	// Seed is the digest of the snapshot that it began from, if any.
	Seed string `json:"seed,omitempty"`
	// Lost means that it was rebuilt from whatever input was left, which
	// cannot be repeated.
	Lost bool `json:"lost,omitempty"`
	// Regrouped is set if it was made of other shards' states.
	Regrouped *Regrouping `json:"regrouped,omitempty"`
}

// Marshal returns the entry as a line of JSON.
func (e *Entry) Marshal() ([]byte, error) {
	e.Format = e.lowestFormat()
	return json.Marshal(e)
}

// lowestFormat is above 1 for a step that a reader of format 1 would take otherwise.
func (e *Entry) lowestFormat() int {
	switch {
	case e.Setup != nil:
		return e.Setup.LowestFormat()
	case len(e.Outliers) > 0, e.GaveUp > 0, e.FarTimestamps, e.FoundInAnyCase, e.StatedTimes, e.ImpossibleKnownAt, e.Erasure != nil:
		return 2
	}
	return Format
}

// Parse reads an entry of any released format. It refuses one with a key that it does not know.
func Parse(data []byte) (*Entry, error) {
	e, err := storedEntry.Decode(data)
	if errors.Is(err, stored.ErrMalformed) {
		return nil, fmt.Errorf("the record is not a journal entry (%.60q); only streamenc may write to this topic", data)
	}
	return e, err
}

var storedEntry = stored.Kind[Entry]{
	Name: "the entry", Newest: NewestFormat, Format: func(e *Entry) int { return e.Format }, WellFormed: (*Entry).wellFormed,
}

func (e *Entry) wellFormed() bool {
	if e.Erasure != nil && !e.Erasure.WellFormed() {
		return false
	}
	return e.Format >= 1 && e.Number >= 1 && (e.Setup == nil || len(e.Read) == len(e.Setup.Sources))
}

// IsOrigin reports whether the state after the entry does not come from the state before it.
func (e *Entry) IsOrigin() bool { return e.Setup != nil && e.Setup.Origin.Entry == e.Number }
