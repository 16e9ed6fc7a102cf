// Package avrotype is the one description of Avro's types, for topics and for
// files. A schema means the same in both, because both read it with [Parser].
//
// Avro's types can hold those of the other file formats, so they describe the
// columns of CSV, JSON Lines and Parquet too.
package avrotype

import (
	"cmp"
	"slices"

	"github.com/streamenc/streamenc/codec"
)

// Kind is how a value is laid out. The order matters: numbers go from narrow to
// wide, and every kind before Record is a single value.
type Kind uint8

// The kinds of type.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	String
	Bytes
	Fixed
	Enum
	Record
	Array
	Map
	Union
)

// KindNames has Avro's name for each Kind.
var KindNames = []string{
	"null", "boolean", "int", "long", "float", "double", "string", "bytes",
	"fixed", "enum", "record", "array", "map", "union",
}

func (k Kind) String() string { return KindNames[k] }

// IsNamed reports whether types of this kind have a name to refer to them by.
func (k Kind) IsNamed() bool { return k == Fixed || k == Enum || k == Record }

// IsNested reports whether values of this kind hold other values.
func (k Kind) IsNested() bool { return k == Record || k == Array || k == Map }

// Logical is a logical type: what the value of a simple type stands for.
type Logical uint8

// The logical types. Any other, and any that is not valid, is Plain.
const (
	Plain Logical = iota
	Decimal
	UUID
	Duration
	TimeMillis
	TimeMicros
	Date
	TimestampMillis
	TimestampMicros
	TimestampNanos
)

var logicalNames = []string{
	"", "decimal", "uuid", "duration", "time-millis", "time-micros",
	"date", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
}

// IsInstant reports whether the value is a date or a timestamp.
func (l Logical) IsInstant() bool { return l >= Date }

// MaxScale bounds the zeros that pad a decimal's text. Past it, a decimal is plain bytes.
const MaxScale = 1000

// Type is a type with its references resolved, so a recursive type is a cycle.
// It is never changed once it is in use. Unlike in Avro, a field may have any name.
type Type struct {
	Kind    Kind
	Logical Logical
	// Local marks a timestamp with no zone.
	Local bool
	// Empty marks a parsed type whose values take no bytes: null, and records of such.
	Empty bool
	// Wide marks a long that is known to have values which a double would round, and text that holds such numbers.
	Wide bool

	// Unit is what an int or a long counts, if Kafka Connect's name for it says so.
	// Unlike a logical type, that changes neither its text nor how it is copied.
	Unit codec.Unit

	// Name is the full name of a record, enum or fixed, if it has one.
	Name             string
	Size             int // of a fixed
	Precision, Scale int // of a decimal
	Symbols          [][]byte
	Fields           []Field
	Items            *Type // of an array or map
	Branches         []*Type
}

// Field is one field of a record.
type Field struct {
	Name    string
	Aliases []string
	Type    *Type
	// Default is in the form that twmb/avro's SchemaField documents.
	Default    any
	HasDefault bool
}

// String names the type for a message.
func (t *Type) String() string { return cmp.Or(t.Name, t.Kind.String()) }

// LogicalName is Avro's name for the logical type, or "".
func (t *Type) LogicalName() string {
	if t.Local {
		return "local-" + logicalNames[t.Logical]
	}
	return logicalNames[t.Logical]
}

// SymbolNames returns an enum's symbols, and nil for any other type.
func (t *Type) SymbolNames() []string {
	if t.Kind != Enum {
		return nil
	}
	names := make([]string, len(t.Symbols))
	for i, symbol := range t.Symbols {
		names[i] = string(symbol)
	}
	return names
}

// FieldNames returns the names of a record's own fields.
func (t *Type) FieldNames() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

// IsScalar reports whether no value of the type is a record, array or map.
func (t *Type) IsScalar() bool {
	return !t.Kind.IsNested() && !slices.ContainsFunc(t.Branches, func(b *Type) bool { return b.Kind.IsNested() })
}

// IsVariableDecimal reports whether the type is Debezium's VariableScaleDecimal. It
// is known by its fields, since a copy in Parquet has lost its name. In a copy of
// Kafka Connect's JSON, the scale is a long and the bytes are a string in base64.
func (t *Type) IsVariableDecimal() bool {
	is := func(f Field, name string, kinds ...Kind) bool {
		inner := f.Type.WithoutNull()
		return f.Name == name && slices.Contains(kinds, inner.Kind) && inner.Logical == Plain
	}
	return len(t.Fields) == 2 && is(t.Fields[0], "scale", Int, Long) && is(t.Fields[1], "value", Bytes, String)
}

// IsSingle reports whether each value of the type can be read as one field: it is a scalar or a decimal.
func (t *Type) IsSingle() bool {
	isSeveral := func(t *Type) bool { return t.Kind.IsNested() && !t.IsVariableDecimal() }
	return !isSeveral(t) && !slices.ContainsFunc(t.Branches, isSeveral)
}

// IsNullable reports whether null is a value of the type.
func (t *Type) IsNullable() bool {
	return t.Kind == Null || slices.ContainsFunc(t.Branches, (*Type).IsNullable)
}

var null = &Type{Kind: Null, Empty: true}

// WithoutNull returns the type of t's other values. If there are several
// such types, or none, it returns t or the null type.
func (t *Type) WithoutNull() *Type {
	switch {
	case t.Kind != Union:
		return t
	case len(t.Branches) == 0:
		return null
	case len(t.Branches) == 1 || len(t.Branches) == 2 && t.Branches[1].Kind == Null:
		return t.Branches[0]
	case len(t.Branches) == 2 && t.Branches[0].Kind == Null:
		return t.Branches[1]
	}
	return t
}

// OrNull returns a type that holds null and the values of t.
func (t *Type) OrNull() *Type {
	switch {
	case t.IsNullable():
		return t
	case t.Kind == Union:
		return &Type{Kind: Union, Branches: append([]*Type{null}, t.Branches...)}
	}
	return &Type{Kind: Union, Branches: []*Type{null, t}}
}

// Row returns the record that a schema's top level describes: t itself, or the
// record in a union with null. For any other type it returns nil.
func (t *Type) Row() *Type {
	if row := t.WithoutNull(); row.Kind == Record {
		return row
	}
	return nil
}

// Join puts a dot between two parts of a name, unless the first is empty.
func Join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
