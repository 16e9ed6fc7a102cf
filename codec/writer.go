package codec

import "context"

// Writer makes a topic's records from the rows of a file. Each format has a NewWriter.
type Writer struct {
	// Schema is that of the records.
	Schema Schema
	// Convert appends a row as an unframed record. It is nil if each row is one
	// already. A row that does not fit is a *[FieldError].
	Convert func(dst, row []byte) ([]byte, error)
	// Cure says what to do about such a row.
	Cure string
	// Frame returns the bytes that go before each record. It registers the schema if need be.
	Frame func(context.Context) ([]byte, error)
}

// WriterOptions describes the topic and the rows of a [Writer].
type WriterOptions struct {
	Destination
	// SchemaFile is the topic's, or "". Message names the one in it, or in the subject, that Protobuf records are.
	SchemaFile, Message string
	// NewSchema takes the rows' own schema even if the subject has one.
	NewSchema bool

	// RowSchema is the Avro schema of the rows.
	RowSchema string
	// Times says how to read their text as a time.
	Times TimeOptions
}

// FixedFrame returns a [Writer.Frame] for one that is known already.
func FixedFrame(frame []byte) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) { return frame, nil }
}

// The cures for a row that does not fit a schema, by where that came from.
const (
	CureForFile    = "correct the file, or the schema_file"
	CureForSubject = "correct the file, or give --new-schema to register the file's own as a new version"
	CureForOwn     = "spell the column's values alike"
)
