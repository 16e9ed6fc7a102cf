// Package jsonparse is the one reader of JSON, for files, topics and lookups, so
// that a value means the same in all of them.
package jsonparse

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// parser fills a datum from JSON. It is not encoding/json because that
// builds a map per row, and refuses the NaN and Infinity that Python writes.
type parser struct {
	text   []byte
	at     int
	values int
	most   int
	cure   string
}

// Parse fills d from one JSON value, which holds at most mostValues values in
// all. Cure ends the message about text that is not JSON. The datum points into text.
func Parse(text []byte, d *datum.Datum, mostValues int, cure string) error {
	p := parser{text: text, most: mostValues, cure: cure}
	if err := p.value(d, 0); err != nil {
		return err
	}
	p.skipSpace()
	if p.at < len(p.text) {
		return p.expected("nothing more")
	}
	return nil
}

func (p *parser) expected(what string) error {
	return fmt.Errorf("it is not JSON: expected %s at byte %d; %s", what, p.at+1, p.cure)
}

func (p *parser) skipSpace() {
	for p.at < len(p.text) && isSpace(p.text[p.at]) {
		p.at++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// peek moves to the next byte that is not white space and returns it, or 0 at the end.
func (p *parser) peek() byte {
	p.skipSpace()
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *parser) take(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

func (p *parser) value(d *datum.Datum, depth int) (err error) {
	p.values++
	if p.values > p.most {
		return fmt.Errorf("it holds more than %d values, which is the limit", p.most)
	}
	switch p.peek() {
	case '{':
		d.Reset(datum.ObjectType)
		return p.items(d, '}', depth)
	case '[':
		d.Reset(datum.ListType)
		return p.items(d, ']', depth)
	case '"':
		d.Reset(datum.StringType)
		d.Bytes, err = p.string()
		return err
	}
	start := p.at
	for p.at < len(p.text) && p.text[p.at] > ' ' && p.text[p.at] != ',' && p.text[p.at] != '}' && p.text[p.at] != ']' {
		p.at++
	}
	d.Reset(datum.DoubleType)
	switch word := p.text[start:p.at]; string(word) {
	case "null":
		d.Type = datum.NullType
	case "true":
		d.Type = datum.BoolType
		d.Int = 1
	case "false":
		d.Type = datum.BoolType
		d.Int = 0
	case "NaN", "Infinity", "-Infinity":
		d.Float, _ = strconv.ParseFloat(string(word), 64)
	default:
		if !setNumber(d, word) {
			p.at = start
			return p.expected("a value")
		}
	}
	return nil
}

// setNumber makes d the number that a word spells, and reports whether that is valid JSON.
func setNumber(d *datum.Datum, word []byte) bool {
	digits := bytes.TrimPrefix(word, []byte("-"))
	if len(digits) == 0 || digits[0] < '0' || digits[0] > '9' {
		return false
	}
	if !bytes.ContainsFunc(digits, func(c rune) bool { return c < '0' || c > '9' }) {
		if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			d.SetWhole(n)
		} else {
			d.Type = datum.StringType
			d.Bytes = word // an id too long for any number
		}
		return digits[0] != '0' || len(digits) == 1
	}
	d.Float, _ = strconv.ParseFloat(string(word), 64) // out of range is infinite
	return json.Valid(word)
}

func (p *parser) items(d *datum.Datum, closer byte, depth int) error {
	if depth >= datum.MaxDepth {
		return datum.ErrTooDeep
	}
	p.at++
	if p.take(closer) {
		return nil
	}
	var seen keyFilter
	for {
		var item *datum.Datum
		if closer == '}' {
			key, err := p.key()
			if err != nil {
				return err
			}
			if len(d.Items) >= datum.MaxColumns {
				return fmt.Errorf("an object has more than %d keys, which is the limit", datum.MaxColumns)
			}
			item = seen.itemFor(d, key)
		} else {
			item = d.Add(nil)
		}
		if err := p.value(item, depth+1); err != nil {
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

// key reads an object's key, and the colon after it.
func (p *parser) key() ([]byte, error) {
	if p.peek() != '"' {
		return nil, p.expected("a key in double quotes")
	}
	key, err := p.string()
	if err == nil && !p.take(':') {
		err = p.expected("a colon")
	}
	return key, err
}

// keyFilter has a bit set for each key of an object so far, so that few keys need a search.
type keyFilter struct {
	bits [4]uint64
	// places takes over in an object of so many keys that most bits are set.
	places map[string]int
}

func (seen *keyFilter) itemAmongMany(d *datum.Datum, key []byte) *datum.Datum {
	if seen.places == nil {
		seen.places = map[string]int{}
		for i := range d.Items {
			seen.places[string(d.Items[i].Key)] = i
		}
	}
	if i, ok := seen.places[string(key)]; ok {
		return &d.Items[i]
	}
	seen.places[string(key)] = len(d.Items)
	return d.Add(key)
}

// itemFor returns the object's item for a key. As in other JSON readers, a repeated key replaces the earlier one.
func (seen *keyFilter) itemFor(d *datum.Datum, key []byte) *datum.Datum {
	const many = 256
	if len(d.Items) >= many {
		return seen.itemAmongMany(d, key)
	}
	var hash uint8
	for _, c := range key {
		hash = hash*31 + c
	}
	word := &seen.bits[hash>>6]
	bit := uint64(1) << (hash & 63)
	for i := 0; *word&bit != 0 && i < len(d.Items); i++ {
		if bytes.Equal(d.Items[i].Key, key) {
			return &d.Items[i]
		}
	}
	*word |= bit
	return d.Add(key)
}

func (p *parser) string() ([]byte, error) {
	start := p.at
	escaped := false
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
