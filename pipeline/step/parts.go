package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/recordpart"
)

// parts reads the fields that are in a record's key or headers, in any format.
type parts struct {
	whole []wholePart
	// inKey names the fields of the key that are read, and keyPlaces their places among the reader's.
	inKey     []string
	keyPlaces []int
	keyValues []codec.Value
	keyPlans  map[codec.Schema]*plan

	// inValue names the reader's other fields, and valuePlaces their places.
	inValue     []string
	valuePlaces []int
	values      []codec.Value
}

// wholePart is a field that is a header or all of the key.
type wholePart struct {
	recordpart.Part
	name  string
	place int
}

// newParts returns nil if all of the fields are in the value.
func newParts(fields []string, from map[string]string) (*parts, error) {
	p := &parts{keyPlans: map[codec.Schema]*plan{}}
	for place, name := range fields {
		if from[name] == "" {
			p.inValue = append(p.inValue, name)
			p.valuePlaces = append(p.valuePlaces, place)
			continue
		}
		part, err := recordpart.Parse(from[name])
		if err != nil {
			return nil, err
		}
		if part.Field == "" {
			p.whole = append(p.whole, wholePart{part, name, place})
			continue
		}
		p.inKey = append(p.inKey, part.Field)
		p.keyPlaces = append(p.keyPlaces, place)
	}
	if len(p.inValue) == len(fields) {
		return nil, nil
	}
	p.values = make([]codec.Value, len(p.inValue))
	p.keyValues = make([]codec.Value, len(p.inKey))
	return p, nil
}

// badPart is the fault of a record's key or header.
type badPart struct{ error }

func (badPart) Is(target error) bool { return target == codec.ErrBadRecord }

func (b badPart) Unwrap() error { return b.error }

// readParts fills in r.values all that is not in the record's value. An error
// stops the run, unless it is a [codec.ErrBadRecord].
func (r *reader) readParts(ctx context.Context, it *item, resolve resolveMethod) error {
	p := r.parts
	for _, part := range p.whole {
		var err error
		data := partOf(it.record, part.Header)
		if part.As == recordpart.Framed && len(data) > 0 {
			r.values[part.place], err = r.readFramedKey(ctx, it, resolve)
		} else {
			r.values[part.place], err = part.decode(data)
		}
		if err != nil {
			return err
		}
	}
	if len(p.inKey) == 0 {
		return nil
	}
	var err error
	switch key := bytes.TrimSpace(it.record.Key); {
	case len(key) == 0:
		clear(p.keyValues)
	case key[0] == '{' && keySchemaHeader(it.record) == nil:
		err = r.scanJSONKey(key)
	default:
		err = r.scanFramedKey(ctx, it, resolve)
	}
	for i, place := range p.keyPlaces {
		r.values[place] = p.keyValues[i]
	}
	return err
}

// partOf returns the last header with a name, as Kafka's clients do, or for no name the key.
func partOf(record *kgo.Record, header string) []byte {
	if header == "" {
		return record.Key
	}
	for _, h := range slices.Backward(record.Headers) {
		if h.Key == header {
			return h.Value
		}
	}
	return nil
}

func (p *wholePart) decode(data []byte) (codec.Value, error) {
	switch {
	case len(data) == 0:
		return codec.Value{}, nil
	case p.As == recordpart.Integer && len(data) <= 8 && len(data)&(len(data)-1) == 0:
		n := int64(int8(data[0]))
		for _, b := range data[1:] {
			n = n<<8 | int64(b)
		}
		return codec.Value{Kind: codec.Int, Int: n}, nil
	case p.As == recordpart.Integer:
		return codec.Value{}, p.fault(data, "is not an integer of 1, 2, 4 or 8 bytes; if it is digits, write just %v", p.Part)
	case p.As == recordpart.Bytes, utf8.Valid(data) && bytes.IndexByte(data, 0) < 0:
		return codec.Value{Kind: codec.Text, Text: data}, nil
	case p.Header != "":
		return codec.Value{}, p.fault(data, "is not text; write %v as integer, or %[1]v as bytes", p.Part)
	}
	// Taken as it is, it would never equal the same id or category in a file.
	return codec.Value{}, p.fault(data, "is not text; write key.FIELD or key as framed if its schema is in the registry, or else key as integer or key as bytes")
}

func (p *wholePart) fault(data []byte, format string, args ...any) error {
	return badPart{&codec.FieldError{Field: p.name, Problem: fmt.Sprintf("its %v, %s, %s", p.Part, cell.Quote(data), fmt.Sprintf(format, args...))}}
}

func (r *reader) scanJSONKey(key []byte) error {
	const mostValues = 10_000
	objects, _, err := table.ParseJSONEvents(key, mostValues)
	if err != nil {
		return badPart{fmt.Errorf("the key starts as a JSON object does, but %w", err)}
	}
	for i, name := range r.parts.inKey {
		var found bool
		r.parts.keyValues[i], found, err = objects[0].Field(name)
		if _, enveloped, _ := objects[0].Field("schema"); !found && enveloped {
			r.parts.keyValues[i], found, err = objects[0].Field("payload." + name) // as Kafka Connect wraps it
		}
		if err == nil && !found && r.onMissing != "missing" {
			err = fmt.Errorf("it has no field %s, only %q; correct the config, or set kafka.on_missing_field: missing", name, objects[0].FieldNames())
		}
		if err != nil {
			return badPart{fmt.Errorf("the key: %w", err)}
		}
	}
	return nil
}

func keySchemaHeader(record *kgo.Record) []byte { return partOf(record, "__key_schema_id") }

// resolveKey finds a key's schema as a value's is found. A key with no frame is
// refused first, or it would be read by the values' schema file.
func (r *reader) resolveKey(ctx context.Context, it *item, resolve resolveMethod) (body []byte, err error) {
	var headers []codec.Header
	if id := keySchemaHeader(it.record); id != nil {
		headers = []codec.Header{{Key: "__value_schema_id", Value: id}}
	} else if it.record.Key[0] != 0 {
		return nil, badPart{fmt.Errorf("the key, %s, is neither a JSON object nor framed for the registry; to read it as text, write just key", cell.Quote(it.record.Key))}
	}
	schema, body, err := resolve(r.resolver, ctx, it.record.Key, headers)
	if err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	it.keyPlan = r.parts.keyPlans[schema]
	if it.keyPlan == nil {
		it.keyPlan = r.newKeyPlan(schema)
		r.parts.keyPlans[schema] = it.keyPlan
	}
	return body, nil
}

func (r *reader) newKeyPlan(schema codec.Schema) *plan {
	p := &plan{schema: schema}
	p.fields, p.unusable = schema.PlanLoosely(r.parts.inKey)
	if p.unusable == nil && len(p.fields.Missing()) > 0 && r.onMissing != "missing" {
		p.unusable = missingField(schema, p.fields.Missing()[0])
	}
	return p
}

func (r *reader) scanFramedKey(ctx context.Context, it *item, resolve resolveMethod) error {
	body, err := r.resolveKey(ctx, it, resolve)
	if err != nil {
		return err
	}
	err = it.keyPlan.unusable
	if err != nil && r.onMissing != "reject" {
		return fmt.Errorf("the key: %w; correct the config's from, or %s", err, rejectSuchRecords)
	}
	if err == nil {
		it.scratch, err = it.keyPlan.fields.Scan(body, r.parts.keyValues, it.scratch)
	}
	if err != nil {
		return badPart{fmt.Errorf("the key: %w", err)}
	}
	return nil
}

// readFramedKey reads a key that is a single value by way of JSON, since a plan reads only records.
func (r *reader) readFramedKey(ctx context.Context, it *item, resolve resolveMethod) (codec.Value, error) {
	body, err := r.resolveKey(ctx, it, resolve)
	if err != nil {
		return codec.Value{}, err
	}
	object, err := it.keyPlan.schema.AppendJSON([]byte(`{"key":`), body)
	if err != nil {
		return codec.Value{}, badPart{fmt.Errorf("the key: %w", err)}
	}
	objects, _, err := table.ParseJSONEvents(append(object, '}'), 2)
	var value codec.Value
	if err == nil {
		value, _, err = objects[0].Field("key")
	}
	if err != nil {
		return value, badPart{errors.New("the key is not a single value; name one of its fields, as in key.id")}
	}
	return value, nil
}
