package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/jsonparse"
	"github.com/streamenc/streamenc/internal/avroname"
)

// JSONEvent is one JSON object. Its fields have the values that they would have
// on a line of a JSON Lines file.
type JSONEvent struct{ object *datum.Datum }

// ParseJSONEvents reads one object, or with list an array of them, that holds
// at most mostValues values in all. The events point into text.
func ParseJSONEvents(text []byte, mostValues int) (events []JSONEvent, list bool, err error) {
	const cure = "send an object, or an array of objects"
	root := new(datum.Datum)
	if err := jsonparse.Parse(text, root, mostValues, cure); err != nil {
		return nil, false, err
	}
	switch root.Type {
	case datum.ObjectType:
		return []JSONEvent{{root}}, false, nil
	case datum.ListType:
	default:
		return nil, false, errors.New("it is a single value; " + cure)
	}
	for i := range root.Items {
		if root.Items[i].Type != datum.ObjectType {
			return nil, true, fmt.Errorf("its item %d is not an object; %s", i, cure)
		}
		events = append(events, JSONEvent{&root.Items[i]})
	}
	return events, true, nil
}

// Field returns the value under a dotted name, and whether the event has it. As
// in Avro, the fields of a null record are there, and are null. A name that Avro
// does not allow is also found as publish spells it.
func (e JSONEvent) Field(name string) (value codec.Value, found bool, err error) {
	d := e.object.Lookup(name)
	for outer := name; d == datum.Absent; {
		dot := strings.LastIndexByte(outer, '.')
		if dot < 0 {
			if safe := avroname.Safe(name); safe != name {
				return e.Field(safe)
			}
			return value, false, nil
		}
		outer = outer[:dot]
		if record := e.object.Lookup(outer); record.Type == datum.NullType {
			d = record
		}
	}
	if _, err := d.Single(&value, nil); err != nil {
		return value, true, &codec.FieldError{Field: name, Problem: err.Error()}
	}
	return value, true, nil
}

// FieldNames lists some of the event's dotted names, to suggest from.
func (e JSONEvent) FieldNames() []string { return e.object.DottedNames() }
