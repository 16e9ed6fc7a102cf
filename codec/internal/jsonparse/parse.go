// Package jsonparse is the one reader of JSON, for files, topics and lookups, so
// that a value means the same in all of them.
package jsonparse

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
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
	p.peek()
	if p.at < len(p.text) {
		return p.expected("nothing more")
	}
	return nil
}

func (p *parser) expected(what string) error {
	return fmt.Errorf("it is not JSON: expected %s at byte %d; %s", what, p.at+1, p.cure)
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// peek moves to the next byte that is not white space and returns it, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || !isSpace(c) {
			return c
		}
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
	unsigned := bytes.TrimPrefix(word, []byte("-"))
	rest, ok := cutDigits(unsigned)
	if !ok || unsigned[0] == '0' && len(unsigned)-len(rest) > 1 {
		return false
	}
	if len(rest) == 0 {
		if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			d.SetWhole(n)
		} else {
			d.Type = datum.StringType
			d.Bytes = word // an id too long for any number
		}
		return true
	}
	if rest[0] == '.' {
		rest, ok = cutDigits(rest[1:])
	}
	if !ok || len(rest) > 0 && rest[0] != 'e' && rest[0] != 'E' {
		return false
	}
	// That leaves only the exponent to check, in which Go also allows an underscore.
	var err error
	d.Float, err = strconv.ParseFloat(string(word), 64)
	return (err == nil || errors.Is(err, strconv.ErrRange)) && bytes.IndexByte(rest, '_') < 0 // out of range is infinite
}

// cutDigits returns what follows the digits that text begins with, and whether there are any.
func cutDigits(text []byte) (rest []byte, ok bool) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[n:], n > 0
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
	for p.at = skipPlain(p.text, start+1); p.at < len(p.text) && p.text[p.at] >= ' '; p.at = skipPlain(p.text, p.at+1) {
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

// skipPlain moves on through a string eight bytes at a time, up to a quote, a
// backslash or a control character. It stops short in the text's last seven bytes.
func skipPlain(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		// A subtraction sets the high bit of the first byte that is less than what it takes away.
		quotes := (word ^ ones*'"') - ones
		backslashes := (word ^ ones*'\\') - ones
		controls := word - ones*' '
		if found := (quotes | backslashes | controls) &^ word & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	return at
}
