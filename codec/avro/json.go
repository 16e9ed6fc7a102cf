package avro

import (
	"fmt"
	"math"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec"
)

// AppendJSON appends a record as plain JSON on one line: fields in order,
// unions bare, decimals as numbers, and times, dates and UUIDs as their text.
// NaN and the infinities are strings. Bytes have a character for each byte, as
// in Avro's own JSON. Errors are *[RecordError], and leave dst as it was.
func (s *Schema) AppendJSON(dst, body []byte) ([]byte, error) {
	p := printer{scanner: scanner{data: body}, out: dst}
	p.value(s.root, 0)
	if err := p.finish(s, ""); err != nil {
		return dst, err
	}
	return p.out, nil
}

type printer struct {
	scanner
	out, scratch []byte
}

func (p *printer) value(n *node, depth int) {
	switch {
	case n.kind == kindUnion:
		if i, ok := p.choice(len(n.branches)); ok {
			p.value(n.branches[i], depth)
		}
	case n.kind < kindRecord:
		p.leaf(n)
	case !p.enter(depth):
	case n.kind == kindRecord:
		p.out = append(p.out, '{')
		for i := range n.fields {
			if n.empty {
				p.countEmpty(1)
			}
			p.key([]byte(n.fields[i].name))
			p.value(n.fields[i].node, depth+1)
		}
		p.out = append(p.out, '}')
	case n.kind == kindMap:
		p.out = append(p.out, '{')
		p.eachItem(n, func(key []byte) {
			p.key(key)
			p.value(n.items, depth+1)
		})
		p.out = append(p.out, '}')
	default:
		p.out = append(p.out, '[')
		p.eachItem(n, func([]byte) {
			p.comma()
			p.value(n.items, depth+1)
		})
		p.out = append(p.out, ']')
	}
}

func (p *printer) comma() {
	if last := p.out[len(p.out)-1]; last != '{' && last != '[' {
		p.out = append(p.out, ',')
	}
}

func (p *printer) key(name []byte) {
	p.comma()
	p.string(name, false)
	p.out = append(p.out, ':')
}

func (p *printer) leaf(n *node) {
	if n.logical == nanos { // a Value would lose the last three digits
		text := time.Unix(0, p.long()).UTC().AppendFormat(p.scratch[:0], time.RFC3339Nano)
		if p.scratch = text; n.local {
			text = text[:len(text)-len("Z")]
		}
		p.string(text, false)
		return
	}
	var v codec.Value
	p.scratch = p.scalar(n, &v, p.scratch[:0])
	switch {
	case v.Kind == codec.Null:
		p.out = append(p.out, "null"...)
	case math.IsNaN(v.Float):
		p.out = append(p.out, `"NaN"`...)
	case v.Kind == codec.Text && n.logical != decimal:
		p.string(v.Text, n.kind == kindBytes || n.kind == kindFixed)
	case v.Kind == codec.Time, v.Kind == codec.Date, math.IsInf(v.Float, 0):
		p.out = append(v.AppendText(append(p.out, '"')), '"')
	default:
		p.out = v.AppendText(p.out)
	}
}

// string escapes every control character, since the text may reach a terminal.
func (p *printer) string(text []byte, binary bool) {
	p.out = append(p.out, '"')
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		if r >= utf8.RuneSelf && !binary {
			r, size = utf8.DecodeRune(text)
		}
		switch text = text[size:]; {
		case r == '"' || r == '\\':
			p.out = append(p.out, '\\', byte(r))
		case unicode.IsControl(r):
			p.out = fmt.Appendf(p.out, `\u%04x`, r)
		default:
			p.out = utf8.AppendRune(p.out, r)
		}
	}
	p.out = append(p.out, '"')
}
