package csv

import (
	"bytes"
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// cells is one row, split.
type cells struct {
	cells [][]byte
	// unquoted holds the cells that had doubled quotes. Its owner empties it.
	unquoted []byte
}

func (c *cells) split(d *dialect, text []byte) error {
	c.cells = c.cells[:0]
	for {
		if d.spaced && len(c.cells) > 0 {
			text = bytes.TrimPrefix(text, []byte(" "))
		}
		var end int
		if len(text) > 0 && text[0] == '"' {
			end = c.addQuoted(text)
			if end < 0 {
				return fmt.Errorf("the quote that opens cell %d is never closed; inside a cell, write a quote twice", len(c.cells)+1)
			}
			if end < len(text) && text[end] != d.separator {
				return fmt.Errorf("cell %d goes on after its closing quote; inside a cell, write a quote twice", len(c.cells))
			}
		} else {
			end = bytes.IndexByte(text, d.separator)
			if end < 0 {
				end = len(text)
			}
			c.cells = append(c.cells, text[:end])
		}
		if end == len(text) {
			return nil
		}
		if len(c.cells) > datum.MaxColumns {
			return fmt.Errorf("it has more than %d cells, which is the limit", datum.MaxColumns)
		}
		text = text[end+1:]
	}
}

// addQuoted takes the quoted cell at the start of text, and returns where it ends, or -1.
func (c *cells) addQuoted(text []byte) int {
	start := len(c.unquoted)
	for at := 1; ; {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return -1
		}
		quote := at + n
		switch {
		case quote+1 < len(text) && text[quote+1] == '"':
			c.unquoted = append(c.unquoted, text[at:quote+1]...)
			at = quote + 2
			continue
		case at == 1:
			c.cells = append(c.cells, text[1:quote])
		default:
			c.unquoted = append(c.unquoted, text[at:quote]...)
			c.cells = append(c.cells, c.unquoted[start:])
		}
		return quote + 1
	}
}
