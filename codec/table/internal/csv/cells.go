package csv

import (
	"bytes"
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// cells is one row, split.
type cells struct {
	cells [][]byte
	// unquoted holds the cells that had escapes. Its owner empties it.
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
			end = c.addQuoted(text, d.backslash)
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
func (c *cells) addQuoted(text []byte, backslash bool) int {
	start := len(c.unquoted)
	copied := 1 // the text before this is in c.unquoted
	for at := 1; ; {
		n := indexSpecial(text[at:], backslash)
		if n < 0 {
			return -1
		}
		at += n
		switch next := text[at+1:]; {
		case len(next) > 0 && (next[0] == '"' || next[0] == text[at]): // "" or \" or \\
			c.unquoted = append(c.unquoted, text[copied:at]...)
			copied = at + 1
			at += 2
		case text[at] == '\\':
			at++
		case copied == 1:
			c.cells = append(c.cells, text[1:at])
			return at + 1
		default:
			c.unquoted = append(c.unquoted, text[copied:at]...)
			c.cells = append(c.cells, c.unquoted[start:])
			return at + 1
		}
	}
}

// indexSpecial finds the first byte that may end a quoted cell or start an escape.
func indexSpecial(text []byte, backslash bool) int {
	if backslash {
		return bytes.IndexAny(text, `"\`)
	}
	return bytes.IndexByte(text, '"')
}
