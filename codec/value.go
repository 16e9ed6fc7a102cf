// Package codec turns the fields of a record, from Kafka or from a file, into
// the encoder's events. Both go through the same [Value] and the same rules,
// so a category or a time means the same in training as in production.
package codec

// Kind says which part of a [Value] is set.
type Kind uint8

// The kinds of value. The zero Value is Null.
const (
	Null    Kind = iota
	Bool         // Int is 0 or 1
	Int          // Int
	Float        // Float
	Float32      // Float, widened from 32 bits; its text is the shortest that names the float32
	Text         // Text: a string, bytes, an enum symbol, a CSV cell, or the digits of a decimal
	Time         // Int, in microseconds since 1970 UTC
	Date         // Int, in microseconds since 1970 UTC, at midnight
)

// Value is one field of one record. Text may point into the record's bytes.
type Value struct {
	Kind  Kind
	Int   int64
	Float float64
	Text  []byte
}
