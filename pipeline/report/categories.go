package report

import (
	"encoding/binary"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// categories numbers the values of some fields.
type categories struct {
	places  []int // in an event's Fields
	numbers map[string]uint32
	// keys has each category's values, each after its length.
	keys []string
	key  []byte
}

func newCategories(spec encoder.Spec, by []string) *categories {
	c := &categories{numbers: map[string]uint32{}}
	for _, name := range by {
		c.places = append(c.places, slices.Index(spec.Fields(), name))
	}
	return c
}

// number returns that of a row's category, which may be new.
func (c *categories) number(fields [][]byte) uint32 {
	c.key = c.key[:0]
	for _, at := range c.places {
		c.key = append(binary.AppendUvarint(c.key, uint64(len(fields[at]))), fields[at]...)
	}
	number, ok := c.numbers[string(c.key)]
	if !ok {
		number = uint32(len(c.keys))
		c.keys = append(c.keys, string(c.key))
		c.numbers[c.keys[number]] = number
	}
	return number
}

func (c *categories) values(number int) (values []string) {
	for key := []byte(c.keys[number]); len(key) > 0; {
		length, n := binary.Uvarint(key)
		values = append(values, string(key[n:][:length]))
		key = key[n:][length:]
	}
	return values
}
