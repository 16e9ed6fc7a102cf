package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// jsonParser fills a datum from JSON. It is not encoding/json because that
// builds a map per row, and refuses the NaN and Infinity that Python writes.
type jsonParser struct {
	text   []byte
	at     int
	values int
	// most bounds the values, and cure ends the message about text that is not JSON.
	most int
	cure string
}

func parseJSON(text []byte, d *datum) error {
	p := jsonParser{text: text, most: MaxValues, cure: "write one object on each line"}
	return p.document(d)
}

func (p *jsonParser) document(d *datum) error {
	if err := p.value(d, 0); err != nil {
		return err
	}
	if p.peek(); p.at < len(p.text) {
		return p.expected("nothing more")
	}
	return nil
}

func (p *jsonParser) expected(what string) error {
	return fmt.Errorf("it is not JSON: expected %s at byte %d; %s", what, p.at+1, p.cure)
}

// peek returns the next byte that is not white space, or 0 at the end.
func (p *jsonParser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (p *jsonParser) take(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

func (p *jsonParser) value(d *datum, depth int) (err error) {
	if p.values++; p.values > p.most {
		return fmt.Errorf("it holds more than %d values, which is the limit", p.most)
	}
	switch p.peek() {
	case '{':
		d.reset(objectType)
		return p.items(d, '}', depth)
	case '[':
		d.reset(listType)
		return p.items(d, ']', depth)
	case '"':
		d.reset(stringType)
		d.bytes, err = p.string()
		return err
	}
	start := p.at
	for p.at < len(p.text) && p.text[p.at] > ' ' && p.text[p.at] != ',' && p.text[p.at] != '}' && p.text[p.at] != ']' {
		p.at++
	}
	d.reset(doubleType)
	switch word := p.text[start:p.at]; string(word) {
	case "null":
		d.typ = nullType
	case "true":
		d.typ, d.n = boolType, 1
	case "false":
		d.typ, d.n = boolType, 0
	case "NaN", "Infinity", "-Infinity":
		d.f, _ = strconv.ParseFloat(string(word), 64)
	default:
		if !d.setNumber(word) {
			p.at = start
			return p.expected("a value")
		}
	}
	return nil
}

func (d *datum) setNumber(word []byte) bool {
	digits := bytes.TrimPrefix(word, []byte("-"))
	if len(digits) == 0 || digits[0] < '0' || digits[0] > '9' {
		return false
	}
	if !bytes.ContainsFunc(digits, func(c rune) bool { return c < '0' || c > '9' }) {
		if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			d.setWhole(n)
		} else {
			d.typ, d.bytes = stringType, word // an id too long for any number
		}
		return digits[0] != '0' || len(digits) == 1
	}
	d.f, _ = strconv.ParseFloat(string(word), 64) // out of range is infinite
	return json.Valid(word)
}

func (p *jsonParser) items(d *datum, closer byte, depth int) (err error) {
	if depth >= MaxDepth {
		return errTooDeep
	}
	p.at++
	if p.take(closer) {
		return nil
	}
	var seen keyFilter
	for {
		var key []byte
		if closer == '}' {
			if p.peek() != '"' {
				return p.expected("a key in double quotes")
			}
			if key, err = p.string(); err != nil {
				return err
			}
			if !p.take(':') {
				return p.expected("a colon")
			}
			if len(d.items) >= MaxColumns {
				return fmt.Errorf("an object has more than %d keys, which is the limit", MaxColumns)
			}
		}
		if err := p.value(d.slot(key, closer == '}', &seen), depth+1); err != nil {
			return err
		}
		if p.take(closer) {
			return nil
		}
		if !p.take(',') {
			return p.expected("a comma or " + string(closer))
		}
	}
}

// keyFilter has a bit set for each key of an object so far, so that few keys need a search.
type keyFilter [4]uint64

// slot returns the item for a value. As in other JSON readers, a repeated key replaces the earlier one.
func (d *datum) slot(key []byte, keyed bool, seen *keyFilter) *datum {
	if !keyed {
		return d.add(nil)
	}
	var hash uint8
	for _, c := range key {
		hash = hash*31 + c
	}
	word, bit := &seen[hash>>6], uint64(1)<<(hash&63)
	for i := 0; *word&bit != 0 && i < len(d.items); i++ {
		if bytes.Equal(d.items[i].key, key) {
			return &d.items[i]
		}
	}
	*word |= bit
	return d.add(key)
}

func (p *jsonParser) string() ([]byte, error) {
	start, escaped := p.at, false
	for p.at++; p.at < len(p.text) && p.text[p.at] >= ' '; p.at++ {
		switch p.text[p.at] {
		case '\\':
			escaped = true
			p.at++
		case '"':
			p.at++
			if !escaped {
				return p.text[start+1 : p.at-1], nil
			}
			var s string
			if json.Unmarshal(p.text[start:p.at], &s) != nil {
				p.at = start
				return nil, p.expected("a string with valid escapes")
			}
			return []byte(s), nil
		}
	}
	return nil, p.expected("a closing quote")
}

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// appendJSON appends plain JSON: unions are bare, and what JSON has no type for is its text.
func (d *datum) appendJSON(dst []byte) []byte {
	switch t := d.typ; {
	case t.kind == kindNull:
		return append(dst, "null"...)
	case t.kind == kindString:
		return appendJSONString(dst, d.bytes)
	case t.logical == "decimal",
		t.kind <= kindLong && t.logical == "",
		(t.kind == kindFloat || t.kind == kindDouble) && !math.IsNaN(d.f) && !math.IsInf(d.f, 0):
		return d.appendText(dst)
	case !d.nested():
		return appendJSONString(dst, d.appendText(nil))
	}
	brackets := "{}"
	if d.typ.kind == kindArray {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range d.items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if d.typ.kind != kindArray {
			dst = append(appendJSONString(dst, d.items[i].key), ':')
		}
		dst = d.items[i].appendJSON(dst)
	}
	return append(dst, brackets[1])
}
