package json

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/encoder"
)

// addedField is a key that the output adds.
type addedField struct {
	name string
	kind addedKind
}

type addedKind int

const (
	feature addedKind = iota
	nullableFeature
	asOf
	late
)

// output is a [codec.OutputSchema].
type output struct {
	*schema
	input *schema
	names []string
	// keys has, for each of the names, a comma, the key and its colon.
	keys [][]byte
}

func (s *schema) Enrich(features codec.Features) (codec.OutputSchema, error) {
	o := &output{schema: s, input: s, names: features.Names()}
	var added []addedField
	for i, name := range o.names {
		if s.shape.fields[name] != nil {
			return nil, fmt.Errorf("%v already has a field %q; %s", s, name, features.Cure(i))
		}
		if slices.Contains(o.names[:i], name) {
			return nil, fmt.Errorf("the output would have two fields named %q; %s", name, features.Cure(i))
		}
		added = append(added, addedField{name, kindOf(features, i)})
		o.keys = append(o.keys, append(datum.AppendJSONString([]byte(","), []byte(name)), ':'))
	}
	var err error
	if s.documents != nil {
		o.schema, err = s.extendDocuments(added)
	} else if s.envelope != nil {
		o.schema, err = s.extendEnvelope(added)
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

func kindOf(features codec.Features, i int) addedKind {
	switch {
	case i == len(features.Columns):
		return asOf
	case i > len(features.Columns):
		return late
	case i < len(features.Nullable) && features.Nullable[i]:
		return nullableFeature
	}
	return feature
}

// FieldNames has the added ones even if no schema lists them.
func (o *output) FieldNames() []string {
	if len(o.shape.fields) == 0 {
		return slices.Clone(o.names)
	}
	return o.schema.FieldNames()
}

func (o *output) AppendRecord(dst, body []byte, result *encoder.Result) []byte {
	object := o.input.payload(body)
	object = object[:len(object)-len("}")]
	dst = append(append(dst, o.envelope...), object...)
	first := len(dst)
	for i, v := range result.Values {
		dst = append(dst, o.keys[i]...)
		if math.IsNaN(v) || math.IsInf(v, 0) {
			dst = append(dst, "null"...)
		} else {
			dst = datum.AppendFloat(dst, v, 64)
		}
	}
	dst = append(append(dst, o.keys[len(result.Values)]...), '"')
	dst = append(time.UnixMicro(result.AsOf).UTC().AppendFormat(dst, time.RFC3339Nano), '"')
	dst = append(strconv.AppendBool(append(dst, o.keys[len(result.Values)+1]...), result.Late), '}')
	if bytes.HasSuffix(bytes.TrimRight(object, space), []byte("{")) {
		dst[first] = ' ' // an empty object needs no comma
	}
	if o.envelope != nil {
		dst = append(dst, '}')
	}
	return dst
}

func (o *output) MaxGrowth() int {
	const longestValue = len(`"-292277-12-31T23:59:59.999999Z"`) // a number takes at most 25
	size := registry.FrameSize + max(len(o.envelope)-len(o.input.envelope), 0)
	for _, key := range o.keys {
		size += len(key) + longestValue
	}
	return size
}

func (*output) Headers(input []codec.Header) []codec.Header {
	return registry.StripSchemaHeaders(input)
}

func (o *output) TableRow(record []byte) (string, []byte, error) {
	row, err := o.AppendJSON(nil, record)
	return codec.JSONRows, row, err
}
