package avro

import (
	"errors"

	"github.com/streamenc/streamenc/codec/internal/registry"
)

// RecordError is the fault of one record: the stream can go on without it. Its fields
// are Problem, and Unknown, which is set if the record names a schema that nobody has.
type RecordError registry.RecordError

func (e *RecordError) Error() string { return e.Problem }

// Unwrap makes the error match codec.ErrBadRecord and, if Unknown is set, codec.ErrUnknownSchema.
func (e *RecordError) Unwrap() error { return (*registry.RecordError)(e) }

func recordErrorf(format string, args ...any) *RecordError {
	return (*RecordError)(registry.Faultf(format, args...))
}

// ownError gives a fault that the registry's client has found this package's type.
func ownError(err error) error {
	if fault, ok := errors.AsType[*registry.RecordError](err); ok {
		return (*RecordError)(fault)
	}
	return err
}
