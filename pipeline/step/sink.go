package step

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

// Reason is why a record went to the dead-letter topic.
type Reason int

// The reasons, and how many there are.
const (
	Invalid Reason = iota
	Tombstone
	TooLarge
	Late
	Duplicate
	Unmatched
	Reasons int = iota
)

func (r Reason) String() string {
	return [Reasons]string{"invalid", "tombstone", "too_large", "late", "duplicate", "unmatched"}[r]
}

// Rejection is a record that teaches nothing, and why.
type Rejection struct {
	Record *kgo.Record
	Reason Reason
	Err    error
}

// Output is an encoded event. It is valid only during the call that gets it.
type Output struct {
	// Input is the record that it came from.
	Input *kgo.Record
	// Event is what the encoder was given of it.
	Event *encoder.Event
	encoder.Result
	// Fields are the input's own bytes, to which [Output.Format] adds the features.
	Fields []byte
	Key    []byte
	// Rekeyed means that Key is the output_key field and not the input's key.
	Rekeyed bool

	// Schema is the output's, if the topic has Avro.
	//
	// Deprecated: use [Output.Format], which suits any format.
	Schema *avroSchema

	format codec.OutputSchema
}

// AppendBody appends the event in the topic's format, with no frame.
func (o *Output) AppendBody(dst []byte) []byte {
	return o.Format().AppendRecord(dst, o.Fields, &o.Result)
}

// Sink takes what a step gives. A nil Sink discards it.
type Sink interface {
	Output(*Output) error
	Reject(*Rejection)
}
