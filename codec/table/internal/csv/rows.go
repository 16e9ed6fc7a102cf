package csv

import "bytes"

// rowEnds finds where the rows of a dialect end.
type rowEnds struct {
	*dialect
	// width is the number of cells in a row, or 0 if that is not known.
	width int
}

// The places in a row that a byte can be at.
const (
	atCellStart = iota
	inBareCell
	inQuotes
	afterBackslash
	afterQuotes
	afterReturn // after a closing quote and a carriage return, where the line must end
)

// find returns the length of the first row in data, or -1 if it is incomplete,
// and the line breaks in it. Last is true if the row cannot go on past data.
//
// A quote opens a cell only at its start. If the width is known, a row takes
// several lines only if it is well formed. Otherwise it ends with its first line, so
// that a stray quote costs one row, and not all those up to the next quote.
func (e *rowEnds) find(data []byte, last bool) (length, breaks int) {
	firstLine := bytes.IndexByte(data, e.lineEnd)
	if firstLine < 0 || bytes.IndexByte(data[:firstLine], '"') < 0 {
		return firstLine, 0
	}
	place := atCellStart
	cells := 1
	malformed := false
	length = -1
	for i := 0; i < len(data) && length < 0; i++ {
		switch c := data[i]; {
		case place == inQuotes && c == '"':
			place = afterQuotes
		case place == inQuotes && c == '\\' && e.backslash:
			place = afterBackslash
		case place == inQuotes, place == afterBackslash:
			place = inQuotes
			if c == e.lineEnd {
				breaks++
			}
		case c == e.lineEnd:
			length = i
		case c == '\r' && (place == afterQuotes || place == afterReturn):
			place = afterReturn
		case place == afterReturn:
			malformed = true
			place = inBareCell
		case c == e.separator:
			place = atCellStart
			cells++
		case c == '"' && place != inBareCell:
			place = inQuotes
		case place == atCellStart && c == ' ' && e.spaced:
		default:
			malformed = malformed || place == afterQuotes
			place = inBareCell
		}
		// To stop here keeps a file of such rows from being read once for each.
		if e.width > 0 && (malformed || cells > e.width) {
			return firstLine, 0
		}
	}
	isOpen := place == inQuotes || place == afterBackslash
	if e.width > 0 && (length >= 0 || last) && (isOpen || cells != e.width) {
		return firstLine, 0
	}
	return length, breaks
}
