package protobuf

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// maxDepth bounds the nesting of messages, lists and maps. It leaves a twin room for an empty list in the deepest.
const maxDepth = avrowire.MaxDepth - 1

var (
	errTooDeep = fmt.Errorf("it is nested more than %d levels deep, which is the limit", maxDepth)
	errBroken  = errors.New("it is cut short, or is not Protobuf")
	errNotUTF8 = errors.New("a string is not UTF-8")
)

// Scan checks all of the record, since the output must parse, and a broken end would swallow the features.
func (p *plan) Scan(body []byte, values []codec.Value, scratch []byte) ([]byte, error) {
	clear(p.slots)
	p.scratch = scratch
	if err := p.message(p.root, body, 0); err != nil {
		return scratch, registry.Faultf("the record does not fit %v: %.500s", p.schema, err.Error())
	}
	scratch = p.scratch
	for i := range p.wanted {
		switch w := &p.wanted[i]; {
		case w.slot < 0:
			values[i] = codec.Value{}
		case w.single == nil || p.slots[w.slot].Kind == codec.Null:
			values[i] = p.slots[w.slot]
		default:
			var err error
			if scratch, err = w.single.join(p.slots[w.slot:], &values[i], scratch); err != nil {
				return scratch, &codec.FieldError{Field: w.name, Problem: err.Error()}
			}
		}
	}
	return scratch, nil
}

func (l *layout) fieldOf(number protowire.Number) *field {
	if int(number) < len(l.low) {
		return l.low[number]
	}
	if d := l.message.Fields().ByNumber(number); d != nil {
		return l.fields[d.Index()]
	}
	return nil
}

// preset marks a message as there. A piece that came earlier keeps its values.
func (p *plan) preset(l *layout) {
	for i := range l.presets {
		if slot := &p.slots[l.presets[i].slot]; slot.Kind == codec.Null {
			*slot = l.presets[i].value
		}
	}
}

func (p *plan) forget(slots []int) {
	for _, slot := range slots {
		p.slots[slot] = codec.Value{}
	}
}

func (p *plan) message(l *layout, data []byte, depth int) error {
	if depth >= maxDepth {
		return errTooDeep
	}
	p.preset(l)
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 || number > protowire.MaxValidNumber {
			return errBroken
		}
		data = data[size:]
		var err error
		if f := l.fieldOf(number); f != nil {
			if size, err = p.field(f, wire, data, depth); err != nil {
				return fmt.Errorf("in field %s, %w", f.descriptor.Name(), err)
			}
		} else if size = protowire.ConsumeFieldValue(number, wire, data); size < 0 {
			return errBroken
		} else if depth == 0 && p.refused[number] != nil {
			return p.refused[number]
		}
		data = data[size:]
	}
	return nil
}

// field reads the value that data begins with, and returns its size.
func (p *plan) field(f *field, wire protowire.Type, data []byte, depth int) (size int, err error) {
	isPacked := wire != f.wire && wire == protowire.BytesType && f.repeated && f.inner == nil
	if wire != f.wire && !isPacked {
		// Libraries take this for an unknown field, and would read a zero without a word.
		return 0, fmt.Errorf("the wire type %d is not that of a %v, so the record was written with another schema", wire, f.kind)
	}
	var bits uint64
	var content []byte
	switch wire {
	case protowire.BytesType:
		content, size = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		content, size = protowire.ConsumeGroup(f.descriptor.Number(), data)
	default:
		bits, size = consumeNumber(wire, data)
	}
	if size < 0 {
		return 0, errBroken
	}
	p.forget(f.displaces)
	switch {
	case isPacked:
		err = checkPacked(f.wire, content)
	case f.entries != nil:
		err = p.entry(f, content, depth+1)
	case f.inner != nil && f.repeated && !f.inner.message.IsMapEntry():
		err = p.message(f.inner, content, depth+2)
	case f.inner != nil:
		err = p.message(f.inner, content, depth+1)
	case f.checksUTF8 && !utf8.Valid(content):
		err = errNotUTF8
	case f.slot >= 0 && wire == protowire.BytesType:
		p.slots[f.slot] = text(content)
	case f.slot >= 0:
		p.setNumber(f, bits)
	}
	return size, err
}

func consumeNumber(wire protowire.Type, data []byte) (bits uint64, size int) {
	switch wire {
	case protowire.Fixed32Type:
		short, size := protowire.ConsumeFixed32(data)
		return uint64(short), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	default:
		return protowire.ConsumeVarint(data)
	}
}

func checkPacked(wire protowire.Type, data []byte) error {
	for len(data) > 0 {
		_, size := consumeNumber(wire, data)
		if size < 0 {
			return errBroken
		}
		data = data[size:]
	}
	return nil
}

// entry reads a map's entry twice if it is chosen, since its key may come last. It replaces any earlier one.
func (p *plan) entry(f *field, data []byte, depth int) error {
	key := &p.slots[f.keySlot]
	*key = codec.Value{}
	if err := p.message(f.inner, data, depth); err != nil {
		return err
	}
	var digits [20]byte
	name := key.Text
	if key.Kind != codec.Text {
		name = key.AppendText(digits[:0])
	}
	for _, e := range f.entries {
		if e.key != string(name) {
			continue
		}
		value := e.layout.fields[1]
		p.forget(value.within)
		if value.inner != nil {
			p.preset(value.inner) // an entry with no value has an empty message
		}
		return p.message(e.layout, data, depth)
	}
	return nil
}

func (p *plan) setNumber(f *field, bits uint64) {
	v := &p.slots[f.slot]
	switch f.kind {
	case protoreflect.BoolKind:
		*v = codec.Value{Kind: codec.Bool, Int: int64(min(bits, 1))}
	case protoreflect.EnumKind:
		*v = whole(int64(int32(bits)))
		if symbol := f.symbols[int32(bits)]; symbol != nil {
			*v = text(symbol)
		}
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		*v = whole(int64(int32(bits)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		*v = whole(int64(uint32(bits)))
	case protoreflect.Sint32Kind:
		*v = whole(protowire.DecodeZigZag(bits & math.MaxUint32))
	case protoreflect.Sint64Kind:
		*v = whole(protowire.DecodeZigZag(bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		p.scratch = setUnsigned(v, bits, p.scratch)
	case protoreflect.FloatKind:
		*v = codec.Value{Kind: codec.Float32, Float: float64(math.Float32frombits(uint32(bits)))}
	case protoreflect.DoubleKind:
		*v = codec.Value{Kind: codec.Float, Float: math.Float64frombits(bits)}
	default:
		*v = whole(int64(bits))
	}
}
