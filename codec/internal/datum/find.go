package datum

import (
	"bytes"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// Follow returns the value at the end of a path, which is null if a record or an entry on the way is not there.
func (d *Datum) Follow(path avrotype.Path) *Datum {
	for i := range path {
		switch step := &path[i]; {
		case step.IsEntry() && d.Type.Kind == avrotype.Map:
			d = d.entry(step.Name)
		case !step.IsEntry() && d.Type.Kind == avrotype.Record:
			d = d.Field(step.Name, step.Index)
		default:
			return Absent
		}
	}
	return d
}

// entry returns a map's last entry with a key, as other readers do.
func (d *Datum) entry(key string) *Datum {
	for i := len(d.Items) - 1; i >= 0; i-- {
		if string(d.Items[i].Key) == key {
			return &d.Items[i]
		}
	}
	return Absent
}

// Lookup finds a dotted name in a JSON object. It returns Absent if there is no such key.
//
// Avro's JSON wraps a union's value in an object whose one key names its type, as
// in {"string": "a"}. Lookup sees through those that can hardly be anything else.
func (d *Datum) Lookup(name string) *Datum {
	found := d.Field(name, 0)
	if inner := found.unionBranch(); inner != nil && !inner.IsNested() {
		return inner
	}
	for i := 0; found == Absent && i < len(d.Items); i++ {
		item := &d.Items[i]
		dot := len(item.Key)
		if item.Type != ObjectType || dot >= len(name) || name[dot] != '.' || name[:dot] != string(item.Key) {
			continue
		}
		found = item.Lookup(name[dot+1:])
		if inner := item.unionBranch(); found == Absent && inner != nil && inner.Type == ObjectType {
			found = inner.Lookup(name[dot+1:])
		}
	}
	return found
}

// wrappedKinds leaves out bytes, which are most often a decimal's and would be misread as text.
var wrappedKinds = []string{"string", "int", "long", "float", "double", "boolean"}

// unionBranch returns the value in a wrapped union, or nil.
func (d *Datum) unionBranch() *Datum {
	if d.Type != ObjectType || len(d.Items) != 1 {
		return nil
	}
	inner := &d.Items[0]
	// A logical type may follow the name, as in long.timestamp-millis.
	kind, _, _ := bytes.Cut(inner.Key, []byte("."))
	isPrimitive := !inner.IsNested() && slices.Contains(wrappedKinds, string(kind))
	isNamed := isFullName(inner.Key) && (inner.Type == ObjectType || inner.Type == StringType)
	if isPrimitive || isNamed || string(inner.Key) == "map" && inner.Type == ObjectType {
		return inner
	}
	return nil
}

// isFullName is true of shop.Payment, and not of example.com.
func isFullName(key []byte) bool {
	dot := bytes.LastIndexByte(key, '.')
	return dot > 0 && dot+1 < len(key) && 'A' <= key[dot+1] && key[dot+1] <= 'Z'
}
