package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
)

// Header is a Kafka record header.
type Header = kgo.RecordHeader

// A [Format] says whose fault an error is by matching one of these with
// [errors.Is]. An error that matches none, such as a refused password, would
// fail every record, and stops the run.
var (
	// ErrBadRecord is the fault of one record.
	ErrBadRecord = errors.New("the record cannot be read")
	// ErrUnknownSchema means that a record names a schema which the registry does
	// not have. Such an error matches ErrBadRecord too.
	ErrUnknownSchema = errors.New("the record's schema is unknown")
	// ErrUnavailable says nothing about the record: the call may succeed later.
	ErrUnavailable = errors.New("the schema registry is unavailable")
)

// Format is how the records of one topic are encoded. The live run, recovery,
// replay, verify and check know a topic only through it. An implementation must
// be safe for concurrent use.
type Format interface {
	Resolver
	// Declared lists the schemas that the topic is said to have, by a file or by
	// a registry, without reading any record.
	Declared(ctx context.Context, topic string) ([]Schema, error)
	// Frame returns the bytes that go before each record of a schema that this
	// format has made. It registers the schema if need be.
	Frame(ctx context.Context, schema OutputSchema, to Destination) ([]byte, error)
	// CheckFrame returns the error that Frame would, and changes nothing. If that
	// cannot be found out, its error matches [errors.ErrUnsupported].
	CheckFrame(ctx context.Context, schema OutputSchema, to Destination) error
}

// Resolver is the part of a [Format] that reading a record needs.
type Resolver interface {
	// Resolve returns a record's schema, and its value without any frame. Records
	// of one schema must give equal Schemas, since callers keep plans by them.
	Resolve(ctx context.Context, value []byte, headers []Header) (Schema, []byte, error)
}

// RetryingResolver is a [Resolver] that waits a while for a schema which the
// registry says it lacks, and then blames the record. It is told of the cases in
// which the registry must be wrong, and in those it never gives up.
type RetryingResolver interface {
	Resolver
	// Trust names a schema, by its [Schema.ID], that accepted records have had.
	Trust(schemaID string)
	// ResolveAccepted is Resolve for a record that was accepted before.
	ResolveAccepted(ctx context.Context, value []byte, headers []Header) (Schema, []byte, error)
}

// CachingResolver is a [Resolver] that can answer from what it has met before. Its
// topic's records are read on several cores.
type CachingResolver interface {
	Resolver
	// ResolveCached is Resolve, but fails where that would ask a server or wait.
	// It must be safe for concurrent use.
	ResolveCached(value []byte, headers []Header) (Schema, []byte, error)
}

// Schema is one layout of records. A format with no schemas has one for all.
type Schema interface {
	// String names the schema in a message.
	fmt.Stringer
	// ID returns the name by which records find the schema in a registry, or "".
	// It is stored in checkpoints, so its spelling must never change.
	ID() string
	// Text returns the schema in its own language.
	Text() string
	// FieldNames lists the dotted names of the scalar fields.
	FieldNames() []string
	// Plan prepares to read the named fields.
	Plan(fields []string) (Plan, error)
	// PlanLoosely is Plan, but a name that no field has exactly is matched as a
	// file's columns are, in any letter case.
	PlanLoosely(fields []string) (Plan, error)
	// Enrich returns the schema of these records with features added.
	Enrich(features Features) (OutputSchema, error)
	// AppendJSON appends an unframed record as one line of JSON, for people.
	AppendJSON(dst, body []byte) ([]byte, error)
}

// Plan reads chosen fields from the records of one schema. It need not be safe for concurrent use.
type Plan interface {
	// Missing lists the fields that the schema lacks. They scan as Null.
	Missing() []string
	// HasOneType reports whether the schema fixes the type of the field at that
	// place in the plan, leaving null aside.
	HasOneType(field int) bool
	// Scan checks an unframed record, and fills values with the plan's fields in
	// order. Their text may point into body, or into scratch, which it appends
	// to and returns. It runs for every record, and should not allocate.
	Scan(body []byte, values []Value, scratch []byte) ([]byte, error)
}

// Refuser is a [Plan] for records that may have fields which their schema does not list.
type Refuser interface {
	// Refuse makes Scan fail, with the error's text, for a record that has such a field.
	Refuse(name string, err error)
}

// OpenPlan is a [Plan] for records that name their own fields. One that a record
// leaves out is null, so only many records show that a name is misspelt.
type OpenPlan interface {
	// TakeAbsences returns what the scans since the last call have shown of the
	// fields that no earlier record had.
	TakeAbsences() []Absence
}

// Absence is what some records have shown of one field.
type Absence struct {
	Field string
	// Found means that a record or a schema has it. Until then, Records counts those that could have.
	Found   bool
	Records int
	// Others has some of the names in a record without it.
	Others []string
}

// Features names the fields that the output adds to a record.
type Features struct {
	Columns []string
	// Nullable marks the columns in which NaN is written as null. It may be nil.
	Nullable []bool
	// Prefix starts the names of the time used and of the late flag.
	Prefix string
}

// Names lists the columns, and then the time used and the late flag.
func (f Features) Names() []string {
	prefix := cmp.Or(f.Prefix, "streamenc")
	return slices.Concat(f.Columns, []string{prefix + "_as_of", prefix + "_late"})
}

// Cure says how to change one of the Names, by its place.
func (f Features) Cure(i int) string {
	if i >= len(f.Columns) {
		return "choose another kafka.field_prefix"
	}
	return "rename the feature, or the class that ends its name"
}

// JSONRows stands in for a schema of [OutputSchema.TableRow] if the row is a JSON object, and not Avro.
const JSONRows = "json"

// OutputSchema writes the records of one input schema with their features. It must be safe for concurrent use.
type OutputSchema interface {
	Schema
	// AppendRecord appends the unframed output for an unframed input.
	AppendRecord(dst, body []byte, result *encoder.Result) []byte
	// MaxGrowth bounds how much longer than its unframed input a framed output is.
	MaxGrowth() int
	// Headers returns those of an input's headers that its output keeps. It does
	// not change its argument.
	Headers(input []Header) []Header
	// TableRow turns an unframed output into the arguments of a
	// table.RecordWriter's Write. The row is valid as long as the record is.
	TableRow(record []byte) (schema string, row []byte, err error)
}

// Destination says where an output's schema is registered.
type Destination struct {
	Topic string
	// Strategy is a value of kafka.registry.subject_strategy.
	Strategy string
	// AutoRegister allows a new schema. Without it the registry must have it already.
	AutoRegister bool
}
