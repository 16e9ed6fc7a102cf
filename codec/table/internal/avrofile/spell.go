package avrofile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/internal/avroname"
)

// speller turns types into Avro's JSON, defining each named type once.
type speller struct {
	defined map[*avrotype.Type]string
	taken   map[string]bool
}

// fieldJSON is a field as a schema spells it.
type fieldJSON struct {
	Name    string          `json:"name"`
	Aliases []string        `json:"aliases,omitempty"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// spellFields spells a record's fields. One whose name Avro does not allow keeps it as an alias.
func (s speller) spellFields(t *avrotype.Type, taken map[string]bool) []fieldJSON {
	fields := make([]fieldJSON, len(t.Fields))
	for i, name := range avroname.TakeAll(t.FieldNames(), taken) {
		fields[i].Name = name
	}
	for i, f := range t.Fields {
		fields[i].Type = s.spell(f.Type, fields[i].Name)
		fields[i].Aliases = f.Aliases
		if fields[i].Name != f.Name && f.Name != "" {
			fields[i].Aliases = append(slices.Clone(f.Aliases), f.Name)
		}
		if f.Type.Kind == avrotype.Null || len(f.Type.Branches) > 0 && f.Type.Branches[0].Kind == avrotype.Null {
			fields[i].Default = json.RawMessage("null")
		}
	}
	return fields
}

// spell returns a type's JSON. Hint names a record, enum or fixed that has no name.
func (s speller) spell(t *avrotype.Type, hint string) any {
	if name, ok := s.defined[t]; ok {
		return name
	}
	node := map[string]any{"type": t.Kind.String()}
	if t.Logical != avrotype.Plain {
		node["logicalType"] = t.LogicalName()
	}
	if t.Unit != 0 && t.Logical == avrotype.Plain {
		node["connect.name"] = t.Unit.ConnectName()
	}
	if t.Logical == avrotype.Decimal {
		node["precision"] = t.Precision
		node["scale"] = t.Scale
	}
	if t.Kind.IsNamed() {
		name := cmp.Or(t.Name, hint)
		s.defined[t] = avroname.Take(name[strings.LastIndexByte(name, '.')+1:], s.taken)
		node["name"] = s.defined[t]
	}
	switch t.Kind {
	case avrotype.Record:
		node["fields"] = s.spellFields(t, map[string]bool{})
	case avrotype.Enum:
		node["symbols"] = t.SymbolNames()
	case avrotype.Fixed:
		node["size"] = t.Size
	case avrotype.Array:
		node["items"] = s.spell(t.Items, hint)
	case avrotype.Map:
		node["values"] = s.spell(t.Items, hint)
	case avrotype.Union:
		branches := make([]any, len(t.Branches))
		for i, b := range t.Branches {
			branches[i] = s.spell(b, hint)
		}
		return branches
	default:
		if len(node) == 1 {
			return t.Kind.String()
		}
	}
	return node
}

func newSpeller() speller {
	s := speller{map[*avrotype.Type]string{}, map[string]bool{}}
	for _, name := range avrotype.KindNames {
		s.taken[name] = true
	}
	return s
}
