package table

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/streamenc/streamenc/internal/avroname"
)

// maxScale bounds the zeros that a decimal's text can be padded with.
const maxScale = 1000

// parseAvroSchema returns the type of a self-contained Avro schema of records.
func parseAvroSchema(schema string) (*typ, error) {
	parsed, err := avro.Parse(schema, avro.WithLaxNames(nil))
	if err != nil {
		return nil, fmt.Errorf("its Avro schema is not valid: %w", err)
	}
	t := avroTypes{}.convert(parsed.Root(), "")
	if t.kind != kindRecord {
		return nil, fmt.Errorf("its rows are of type %s; only records have columns", kindNames[t.kind])
	}
	return t, nil
}

// nameRecord names a schema's record if its name is empty, as Polars leaves it.
func nameRecord(schema string) string {
	var record map[string]json.RawMessage
	if json.Unmarshal([]byte(schema), &record) != nil || string(record["name"]) != `""` {
		return schema
	}
	record["name"] = json.RawMessage(`"Row"`)
	named, _ := json.Marshal(record) // it was just read as JSON
	return string(named)
}

// avroTypes holds the named types met so far, by full name.
type avroTypes map[string]*typ

func (named avroTypes) convert(n *avro.SchemaNode, namespace string) *typ {
	k := slices.Index(kindNames, strings.Replace(n.Type, "error", "record", 1))
	if k < 0 || kind(k) == kindUnion && n.Branches == nil {
		return cmp.Or(named[namespace+"."+n.Type], named[n.Type], nullType)
	}
	t := &typ{kind: kind(k), size: n.Size, symbols: n.Symbols}
	if n.OkLogicalType() && n.LogicalType != "big-decimal" && n.Scale <= maxScale {
		t.logical, t.precision, t.scale = n.LogicalType, n.Precision, n.Scale
	}
	switch t.kind {
	case kindRecord, kindEnum, kindFixed:
		t.name, namespace = n.Name, n.Namespace
		if dot := strings.LastIndexByte(n.Name, '.'); dot >= 0 {
			namespace = n.Name[:dot]
		} else if namespace != "" {
			t.name = namespace + "." + n.Name
		}
		named[t.name] = t
		for i := 0; t.kind == kindRecord && i < len(n.Fields); i++ {
			f := &n.Fields[i]
			t.fields = append(t.fields, field{f.Name, f.Aliases, named.convert(&f.Type, namespace)})
		}
	case kindArray:
		t.elem = named.convert(n.Items, namespace)
	case kindMap:
		t.elem = named.convert(n.Values, namespace)
	case kindUnion:
		for i := range n.Branches {
			t.branches = append(t.branches, named.convert(&n.Branches[i], namespace))
		}
	default:
	}
	return t
}

// avroSpeller turns types into Avro's JSON, defining each named type once.
type avroSpeller struct {
	defined map[*typ]string
	taken   map[string]bool
}

type avroField struct {
	Name    string          `json:"name"`
	Aliases []string        `json:"aliases,omitempty"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// fields spells a record's fields. One whose name Avro does not allow keeps it as an alias.
func (s avroSpeller) fields(t *typ, taken map[string]bool) []avroField {
	fields := make([]avroField, len(t.fields))
	for i, name := range avroname.TakeAll(t.names(), taken) {
		fields[i].Name = name
	}
	for i, f := range t.fields {
		fields[i].Type, fields[i].Aliases = s.spell(f.typ, fields[i].Name), f.aliases
		if fields[i].Name != f.name && f.name != "" {
			fields[i].Aliases = append(slices.Clone(f.aliases), f.name)
		}
		if f.typ.kind == kindNull || len(f.typ.branches) > 0 && f.typ.branches[0].kind == kindNull {
			fields[i].Default = json.RawMessage("null")
		}
	}
	return fields
}

func (s avroSpeller) spell(t *typ, hint string) any {
	if name, ok := s.defined[t]; ok {
		return name
	}
	node := map[string]any{"type": kindNames[t.kind]}
	if t.logical != "" {
		node["logicalType"] = t.logical
	}
	if t.logical == "decimal" {
		node["precision"], node["scale"] = t.precision, t.scale
	}
	if t.kind == kindRecord || t.kind == kindEnum || t.kind == kindFixed {
		name := cmp.Or(t.name, hint)
		s.defined[t] = avroname.Take(name[strings.LastIndexByte(name, '.')+1:], s.taken)
		node["name"] = s.defined[t]
	}
	switch t.kind {
	case kindRecord:
		node["fields"] = s.fields(t, map[string]bool{})
	case kindEnum:
		node["symbols"] = t.symbols
	case kindFixed:
		node["size"] = t.size
	case kindArray:
		node["items"] = s.spell(t.elem, hint)
	case kindMap:
		node["values"] = s.spell(t.elem, hint)
	case kindUnion:
		branches := make([]any, len(t.branches))
		for i, b := range t.branches {
			branches[i] = s.spell(b, hint)
		}
		return branches
	default:
		if t.logical == "" {
			return kindNames[t.kind]
		}
	}
	return node
}

func newAvroSpeller() avroSpeller {
	s := avroSpeller{map[*typ]string{}, map[string]bool{}}
	for _, name := range kindNames {
		s.taken[name] = true
	}
	return s
}

// avroSchema spells a row type as an Avro schema.
func avroSchema(t *typ) (string, error) {
	schema, err := json.Marshal(newAvroSpeller().spell(t, "Row"))
	return string(schema), err
}

// extendAvroSchema adds fields to a record's schema, and keeps the rest as it
// was written: docs, defaults and properties.
func extendAvroSchema(schema string, t, extra *typ) (string, error) {
	if len(extra.fields) == 0 {
		return schema, nil
	}
	if t.contains(t, map[*typ]bool{}) {
		return "", errors.New("the input's record contains itself, so fields cannot be added to it in Avro; write .jsonl or .parquet")
	}
	var (
		record map[string]json.RawMessage
		fields []any
		old    []avroField
		raw    []json.RawMessage
	)
	if err := json.Unmarshal([]byte(schema), &record); err != nil {
		return "", err
	}
	if err := errors.Join(json.Unmarshal(record["fields"], &old), json.Unmarshal(record["fields"], &raw)); err != nil {
		return "", err
	}
	taken := map[string]bool{}
	for i, f := range old {
		taken[f.Name] = true
		fields = append(fields, raw[i])
	}
	for _, f := range newAvroSpeller().fields(extra, taken) {
		fields = append(fields, f)
	}
	var err error
	if record["fields"], err = json.Marshal(fields); err != nil {
		return "", err
	}
	extended, err := json.Marshal(record)
	return string(extended), err
}

// contains says whether target is among the types inside t.
func (t *typ) contains(target *typ, seen map[*typ]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	is := func(inner *typ) bool { return inner == target || inner.contains(target, seen) }
	return t.elem != nil && is(t.elem) || slices.ContainsFunc(t.branches, is) ||
		slices.ContainsFunc(t.fields, func(f field) bool { return is(f.typ) })
}
