package starter

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
)

// Distinct values are counted up to a limit, lower in a wide table, to bound memory.
const (
	distinctPerColumn = 100_000
	distinctPerTable  = 5_000_000
)

// column is what has been seen of one field.
type column struct {
	table.Field
	words []string

	// filled counts the values looked at that are not a spelling of null, and missing the others.
	filled, missing int64
	// missingWithLabel counts the rows that have a label but no value here, and missingWithPositive those whose label is not 0.
	missingWithLabel, missingWithPositive int64
	// distinct has the values among the first counted.
	distinct       map[uint64]struct{}
	counted, limit int
	// hasText and hasFractions are false for a column of whole numbers.
	hasText, hasFractions bool
	hasNegatives          bool
	example               string
	// isID is true if the name suggests one.
	isID bool
	// readings are the ways in which the values can be times.
	readings []*reading
	text     []byte
}

func newColumn(f table.Field, columns int) *column {
	c := &column{
		Field: f, words: wordsOf(ownName(f.Name)),
		distinct: map[uint64]struct{}{}, limit: min(distinctPerColumn, distinctPerTable/columns),
	}
	c.isID = c.named(idWords)
	return c
}

// needsEveryRow is true while the column may be the id or a time, which one bad row would rule out.
func (c *column) needsEveryRow() bool { return c.isID || len(c.readings) > 0 || c.filled == 0 }

// add takes one value, in a slice as a [codec.Binder] wants it, and reports whether it is there.
func (c *column) add(value []codec.Value) (present bool) {
	c.text = value[0].AppendText(c.text[:0])
	text := bytes.TrimSpace(c.text)
	// As a category, NA is a value like any other.
	if len(c.text) > 0 && len(c.distinct) < c.limit {
		c.counted++
		c.distinct[xxh3.Hash(c.text)] = struct{}{}
	}
	if codec.IsMissing(text) {
		c.missing++
		return false
	}
	c.filled++
	if c.filled == 1 {
		c.example = string(text)
		c.readings = c.readingsOf(&value[0], string(text))
	}
	if !c.hasText {
		number, err := value[0].Number()
		c.hasText = err != nil
		c.hasFractions = c.hasFractions || number != math.Trunc(number)
		c.hasNegatives = c.hasNegatives || number < 0
	}
	for _, r := range c.readings {
		r.add(value)
	}
	c.readings = slices.DeleteFunc(c.readings, (*reading).mostlyFails)
	return true
}

// assumeFromType stands in for add where there is only a schema.
func (c *column) assumeFromType() {
	c.hasFractions = c.Type == "float" || c.Type == "double" || c.Logical == "decimal"
	c.hasText = !c.hasFractions && c.Type != "int" && c.Type != "long"
	switch {
	case c.Unit != 0 || c.Logical == "date" || strings.Contains(c.Logical, "timestamp"):
		c.readings = []*reading{{}}
	case c.Logical != "" || !c.named(timeWords):
	case c.Type == "string":
		c.readings = []*reading{{}}
	case c.Type == "long":
		unit := c.words[len(c.words)-1]
		if !slices.Contains(units, unit) {
			unit = "ms"
		}
		c.readings = []*reading{{options: codec.TimeOptions{Unit: unit}}}
	}
}

// mostlyUnique is true of a column that would leave a category no earlier labels.
// In a few rows, anything can be.
func (c *column) mostlyUnique() bool { return c.counted >= 50 && len(c.distinct) > c.counted*95/100 }

// isAmount is true of numbers that are on a scale, as far as their name and fractions show.
func (c *column) isAmount() bool {
	return !c.hasText && c.asTime() == nil && (c.hasFractions || c.named(measureWords) && !c.isID)
}

// The words in a name that hint at what a field is.
var (
	idWords      = strings.Fields("id uuid guid key reference")
	entityWords  = strings.Fields("card cc ip email account merchant customer client user store shop seller product item device session")
	codeWords    = slices.Concat(idWords, entityWords, strings.Fields("code zip zipcode postcode mcc bin sku type category class group no num number"))
	moneyWords   = strings.Fields("amount amt price total cost value gross sales revenue")
	measureWords = slices.Concat(moneyWords, strings.Fields("count quantity qty units score age duration"))
	timeWords    = strings.Fields("time timestamp datetime date ts dt at epoch created")
	eventWords   = strings.Fields("event created timestamp occurred transaction")
	outcomeWords = strings.Fields("label labelled labeled known reported resolved closed outcome settled confirmed")
	// otherTimeWords name times that are not the event's.
	otherTimeWords = strings.Fields("birth birthday birthdate born dob expiry expires expiration due updated modified end ended last since shipped delivered")
)

var word = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+`)

// wordsOf splits created_at, createdAt and "Created At" alike.
func wordsOf(name string) []string {
	words := word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

func (c *column) named(words []string) bool {
	return slices.ContainsFunc(c.words, func(w string) bool { return slices.Contains(words, w) })
}
