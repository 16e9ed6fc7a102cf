package protobuf

import (
	"encoding/json"
	"fmt"
	"math"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// twin is the Avro schema that holds a message's values, with the same fields in
// the same order. Through it, names are found, rows are converted and tables are
// written by the rules of Avro topics, so the two formats cannot drift apart.
type twin struct {
	schema *avro.Schema
	root   *avrotype.Type
}

func newTwin(message protoreflect.MessageDescriptor) (*twin, error) {
	text, err := json.Marshal(speller{}.record(message))
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("its fields cannot be read as a table's: %w", err)
	}
	parsed, err := avrotype.Parse(string(text))
	if err != nil {
		return nil, err
	}
	return &twin{schema, avrotype.Of(parsed)}, nil
}

// speller notes the messages that have been defined.
type speller map[protoreflect.FullName]bool

func (defined speller) record(message protoreflect.MessageDescriptor) any {
	// A name with no package would fall into the namespace around it.
	name := string(message.FullName())
	if message.FullName().Parent() == "" {
		name = "protobuf." + name
	}
	if defined[message.FullName()] {
		return name
	}
	defined[message.FullName()] = true
	fields := []any{}
	for d := range all(message.Fields()) {
		field := map[string]any{"name": d.Name(), "type": defined.nullableIf(isNullable(d), d), "default": defaultOf(d)}
		if d.JSONName() != string(d.Name()) && message.Fields().ByName(protoreflect.Name(d.JSONName())) == nil {
			field["aliases"] = []string{d.JSONName()}
		}
		fields = append(fields, field)
	}
	return map[string]any{"type": "record", "name": name, "fields": fields}
}

// isNullable is true of lists and maps too, since a row of a file may lack one.
func isNullable(d protoreflect.FieldDescriptor) bool { return d.IsList() || !isNeverNull(d) }

func (defined speller) nullableIf(nullable bool, d protoreflect.FieldDescriptor) any {
	var t any
	switch {
	case d.IsMap():
		t = map[string]any{"type": "map", "values": defined.item(d.MapValue())}
	case d.IsList():
		t = map[string]any{"type": "array", "items": defined.item(d)}
	default:
		t = defined.value(d)
	}
	if nullable {
		return []any{"null", t}
	}
	return t
}

// item is the type of a value in a list or a map. A single may stand for null, as an empty date does.
func (defined speller) item(d protoreflect.FieldDescriptor) any {
	if singleOf(d.Message()) != nil {
		return []any{"null", defined.value(d)}
	}
	return defined.value(d)
}

// value gives an enum as a string, since a record may have a number that its schema has no name for.
func (defined speller) value(d protoreflect.FieldDescriptor) any {
	if s := singleOf(d.Message()); s != nil && s.avroType != nil {
		return s.avroType
	} else if s != nil {
		d = d.Message().Fields().Get(0)
	}
	switch d.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return defined.record(d.Message())
	case protoreflect.BoolKind:
		return "boolean"
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return "int"
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return map[string]any{"type": "bytes", "logicalType": "decimal", "precision": 20}
	case protoreflect.StringKind, protoreflect.EnumKind:
		return "string"
	case protoreflect.FloatKind, protoreflect.DoubleKind, protoreflect.BytesKind:
		return d.Kind().String()
	default:
		return "long"
	}
}

// defaultOf spells as Avro's JSON what a field is when a row has no column for it.
func defaultOf(d protoreflect.FieldDescriptor) any {
	if isNullable(d) {
		return nil
	}
	switch x := d.Default().Interface().(type) {
	case protoreflect.EnumNumber:
		v, _ := valueOf(d, d.Default()) // it is a scalar
		return string(v.AppendText(nil))
	case uint64:
		return runesOf(unscaledOf(x))
	case []byte:
		return runesOf(x)
	case float32, float64:
		if n := d.Default().Float(); math.IsNaN(n) || math.IsInf(n, 0) {
			return nil // JSON has none of these, so the field has no default
		}
	}
	return d.Default().Interface()
}

// runesOf gives each byte a character.
func runesOf(data []byte) string {
	runes := make([]rune, len(data))
	for i, b := range data {
		runes[i] = rune(b)
	}
	return string(runes)
}
