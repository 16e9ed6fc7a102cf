package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
)

// RecordError is the fault of one record: the stream can go on without it.
type RecordError struct {
	// Unknown is set if the record names a schema that nobody has.
	Unknown bool
	Problem string

	schemaID string
}

// SchemaID returns the name by which the record looked for its schema, if the
// registry lacks that schema or one that it refers to, and could yet get it.
// Otherwise it returns "". It is the ID that the schema would have had.
func (e *RecordError) SchemaID() string { return e.schemaID }

func (e *RecordError) Error() string { return e.Problem }

// Is makes the error match [codec.ErrBadRecord] and, if Unknown is set, [codec.ErrUnknownSchema].
func (e *RecordError) Is(target error) bool {
	return target == codec.ErrBadRecord || (e.Unknown && target == codec.ErrUnknownSchema)
}

// Faultf returns a [RecordError].
func Faultf(format string, args ...any) *RecordError {
	return &RecordError{Problem: fmt.Sprintf(format, args...)}
}

// isNotFound needs the registry's own code. A proxy with nothing behind it also
// answers 404, and that must not send good records to the dead-letter topic.
func isNotFound(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && response.StatusCode == http.StatusNotFound && response.ErrorCode/100 == http.StatusNotFound
}

// mayPass reports whether a failed request says no more than that the registry is unwell.
func mayPass(err error) bool {
	response, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return true
	}
	status := response.StatusCode
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// conflictError is the registry's 409: a schema is incompatible, or two clients have raced.
type conflictError struct{ refusal string }

func (e conflictError) Error() string {
	return e.refusal + "; write to a new topic, or relax the subject's compatibility level"
}

// registryError says what was being done, and whether to try it again.
func registryError(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	response, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return fmt.Errorf("%s: %w: %w", doing, codec.ErrUnavailable, err)
	}
	// The body is left out: from a proxy it is a page of HTML.
	said := fmt.Sprintf("HTTP %d %.500s", response.StatusCode, cmp.Or(response.Message, http.StatusText(response.StatusCode)))
	switch status := response.StatusCode; {
	case mayPass(err):
		return fmt.Errorf("%s: %w: %s", doing, codec.ErrUnavailable, said)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%s: the registry answered %s; check the credentials under kafka.registry, and their rights", doing, said)
	case status == http.StatusConflict:
		return conflictError{fmt.Sprintf("%s: the registry answered %s", doing, said)}
	default:
		return fmt.Errorf("%s: the registry answered %s", doing, said)
	}
}

// Unknown is the fault of a record that names what the registry lacks.
func Unknown(what string) error {
	return &RecordError{Unknown: true, Problem: "the registry has no " + what}
}

func fetchError(ctx context.Context, what string, err error) error {
	if isNotFound(err) {
		return Unknown(what)
	}
	return registryError(ctx, "fetch "+what, err)
}
