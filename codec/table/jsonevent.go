package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/avroname"
)

// JSONEvent is one JSON object. Its fields have the values that they would have
// on a line of a JSON Lines file.
type JSONEvent struct{ object *datum }

// ParseJSONEvents reads one object, or with list an array of them, that holds
// at most mostValues values in all. The events point into text.
func ParseJSONEvents(text []byte, mostValues int) (events []JSONEvent, list bool, err error) {
	const cure = "send an object, or an array of objects"
	p, root := jsonParser{text: text, most: mostValues, cure: cure}, new(datum)
	if err := p.document(root); err != nil {
		return nil, false, err
	}
	switch root.typ {
	case objectType:
		return []JSONEvent{{root}}, false, nil
	case listType:
	default:
		return nil, false, errors.New("it is a single value; " + cure)
	}
	for i := range root.items {
		if root.items[i].typ != objectType {
			return nil, true, fmt.Errorf("its item %d is not an object; %s", i, cure)
		}
		events = append(events, JSONEvent{&root.items[i]})
	}
	return events, true, nil
}

// Field returns the value under a dotted name, and whether the event has it. As
// in Avro, the fields of a null record are there, and are null. A name that Avro
// does not allow is also found as publish spells it.
func (e JSONEvent) Field(name string) (value codec.Value, found bool, err error) {
	d := e.object.lookup(name)
	if d.nested() {
		return value, true, &codec.FieldError{Field: name, Problem: fmt.Sprintf("it is of type %s, not a single value", kindNames[d.typ.kind])}
	}
	for outer := name; d == nullDatum; {
		dot := strings.LastIndexByte(outer, '.')
		if dot < 0 {
			if safe := avroname.Safe(name); safe != name {
				return e.Field(safe)
			}
			return value, false, nil
		}
		outer = outer[:dot]
		if record := e.object.lookup(outer); record.typ == nullType {
			d = record
		}
	}
	d.value(&value, nil)
	return value, true, nil
}

// FieldNames lists some of the event's dotted names, to suggest from.
func (e JSONEvent) FieldNames() []string { return appendNames(nil, e.object, "") }

func appendNames(names []string, object *datum, prefix string) []string {
	const mostNames, longest = 1000, 200
	for i := 0; i < len(object.items) && len(names) < mostNames; i++ {
		switch item := &object.items[i]; {
		case len(prefix)+len(item.key) > longest:
		case item.typ == objectType:
			names = appendNames(names, item, prefix+string(item.key)+".")
		default:
			names = append(names, prefix+string(item.key))
		}
	}
	return names
}
