package avro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	twmb "github.com/twmb/avro"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/internal/avroname"
)

// Output describes a topic to be written.
type Output struct {
	// Columns name the features. Prefix starts the names of the two fields after
	// them; the default is streamenc. [Schema.Enriched] needs only these and Nullable.
	Columns []string
	Prefix  string
	// Nullable marks the Columns that are a union of null and double. It may be nil.
	Nullable []bool

	// Strategy names the subject: TOPIC-value for "topic", which is the default,
	// the record's full name for "record", and both for "topic_record". Without
	// AutoRegister the schema must be there already. [Catalog.Frame] needs only these.
	Topic        string
	Strategy     string
	AutoRegister bool
}

// Subject returns the registry subject of a schema on this topic.
func (o Output) Subject(s *Schema) string { return registry.SubjectOf(o.destination(), s.name()) }

func (o Output) destination() codec.Destination {
	return codec.Destination{Topic: o.Topic, Strategy: o.Strategy, AutoRegister: o.AutoRegister}
}

// Enriched returns the schema of a record of s followed by [Schema.AppendFeatures].
// The added fields have defaults, so two enriched schemas are as compatible as
// the writer versions that they came from, even if features were added.
//
// The record Payment becomes PaymentEncoded. Under its own name it would land
// in the input's subject with the record strategy, and a Payment nested in a
// Payment would be expected to have features too.
//
// A union of null and a record stays such a union, since the input's bytes begin
// with the number of their branch.
func (s *Schema) Enriched(o Output) (*Schema, error) {
	if s.record == nil {
		return nil, fmt.Errorf("%v is not a record, so features cannot be added to it", s)
	}
	var added []twmb.SchemaField
	add := func(name string, typ twmb.SchemaNode, fallback any) {
		added = append(added, twmb.SchemaField{Name: name, Type: typ, Default: fallback, HasDefault: true})
	}
	// A class in a feature's name may be any text.
	for i, name := range avroname.TakeAll(o.Columns, map[string]bool{}) {
		if i < len(o.Nullable) && o.Nullable[i] {
			add(name, twmb.SchemaNode{Type: "union", Branches: []twmb.SchemaNode{{Type: "null"}, {Type: "double"}}}, nil)
		} else {
			add(name, twmb.SchemaNode{Type: "double"}, 0.0)
		}
		if name != o.Columns[i] {
			added[i].Aliases = []string{o.Columns[i]}
		}
	}
	prefix := cmp.Or(o.Prefix, "streamenc")
	add(prefix+"_as_of", twmb.SchemaNode{Type: "long", LogicalType: "timestamp-micros"}, int64(0))
	add(prefix+"_late", twmb.SchemaNode{Type: "boolean"}, false)

	for i, f := range added {
		cure := "rename the feature, or the class that ends its name"
		if i >= len(o.Columns) {
			cure = "choose another kafka.field_prefix"
		}
		if !avroname.Valid(f.Name) {
			return nil, fmt.Errorf("%q cannot name an Avro field, which has only ASCII letters, digits and _, and no digit first; %s", f.Name, cure)
		}
		if hasField(s.record, f.Name, intoRecords) {
			return nil, fmt.Errorf("%v already has a field or alias %q; %s", s, f.Name, cure)
		}
		if slices.ContainsFunc(added[:i], func(earlier twmb.SchemaField) bool { return earlier.Name == f.Name }) {
			return nil, fmt.Errorf("the output would have two fields named %q; %s", f.Name, cure)
		}
	}

	root := *s.parsed.Root() // a copy: references to the record must still find the original
	record := &root
	if s.root.Kind == avrotype.Union {
		root.Branches = slices.Clone(root.Branches)
		record = &root.Branches[slices.Index(s.root.Branches, s.record)]
	}
	suffix := "Encoded"
	for strings.Contains(string(s.parsed.Canonical()), `"name":"`+s.name()+suffix+`"`) {
		suffix += "_"
	}
	record.Name += suffix
	record.Aliases = slices.Clone(record.Aliases)
	for i := range record.Aliases {
		record.Aliases[i] += suffix // so that a renamed record's versions stay compatible
	}
	record.Fields = slices.Concat(record.Fields, added)
	parsed, err := root.Schema(avrotype.LaxNames)
	if err != nil {
		return nil, fmt.Errorf("add features to %v: %w", s, err)
	}
	enriched := newSchema(parsed, "")
	if slices.Contains(o.Nullable, true) {
		enriched.features = &nullableFeatures{nullable: make([]bool, len(o.Columns))}
		copy(enriched.features.nullable, o.Nullable)
	}
	return enriched, nil
}

// nullableFeatures says, for each feature of a schema, whether it is a union with null.
type nullableFeatures struct{ nullable []bool }

// The branches of a nullable feature, as Avro writes their numbers.
const nullFeature, doubleFeature = 0, 2

// AppendFeatures appends the fields that [Schema.Enriched] added to make s. NaN
// in a nullable column is null.
func (s *Schema) AppendFeatures(dst []byte, values []float64, asOf int64, late bool) []byte {
	if s.features == nil {
		return AppendFeatures(dst, values, asOf, late)
	}
	for i, v := range values {
		if s.features.nullable[i] {
			if math.IsNaN(v) {
				dst = append(dst, nullFeature)
				continue
			}
			dst = append(dst, doubleFeature)
		}
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	}
	return AppendFeatures(dst, nil, asOf, late)
}

// featuresSize is the most that [Schema.AppendFeatures] appends for so many values.
func (s *Schema) featuresSize(columns int) int {
	size := FeaturesSize(columns)
	if s.features == nil {
		return size
	}
	for _, nullable := range s.features.nullable {
		if nullable {
			size++
		}
	}
	return size
}

// AppendFeatures is [Schema.AppendFeatures] for an output with no nullable column.
func AppendFeatures(dst []byte, values []float64, asOf int64, late bool) []byte {
	for _, v := range values {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	}
	return appendBoolean(binary.AppendVarint(dst, asOf), late)
}

func appendBoolean(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// FeaturesSize is the most that [AppendFeatures] appends for so many values.
func FeaturesSize(columns int) int { return 8*columns + binary.MaxVarintLen64 + 1 }
