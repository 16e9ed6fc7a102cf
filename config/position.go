package config

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file finds a character of a value in the file. The YAML parser gives only
// the value's text, with its quotes, escapes and line breaks gone.

// cursor is a place in the file's text, in code points.
type cursor struct {
	text []rune
	at   int
}

// peek returns the code point so far ahead, or 0 past the end.
func (c *cursor) peek(ahead int) rune {
	if c.at+ahead >= len(c.text) {
		return 0
	}
	return c.text[c.at+ahead]
}

func (c *cursor) skipWhile(test func(rune) bool) {
	for c.at < len(c.text) && test(c.text[c.at]) {
		c.at++
	}
}

func (c *cursor) skipLine() { c.skipWhile(func(r rune) bool { return r != '\n' }) }

// position counts from 1.
func (c *cursor) position() (line, column int) {
	before := string(c.text[:min(c.at, len(c.text))])
	lastLine := before[strings.LastIndexByte(before, '\n')+1:]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(lastLine) + 1
}

// findKey returns the start of a key, and the place after its colon. The lexer's
// column can be off by a few, so the nearest match on the key's line is taken.
func (s *source) findKey(key *node) (start, end cursor, found bool) {
	lines := strings.SplitAfter(s.content.Reveal(), "\n")
	line := lineAt(lines, key.line)
	lineStart := utf8.RuneCountInString(strings.Join(lines[:min(max(key.line-1, 0), len(lines))], ""))
	pattern, err := regexp.Compile(`["']?` + regexp.QuoteMeta(key.text) + `["']?\s*:`)
	if err != nil {
		return start, end, false
	}
	matches := pattern.FindAllStringIndex(line, -1)
	if matches == nil {
		return start, end, false
	}
	distance := func(match []int) int {
		d := utf8.RuneCountInString(line[:match[0]]) + 1 - key.column
		return max(d, -d)
	}
	match := slices.MinFunc(matches, func(a, b []int) int { return distance(a) - distance(b) })
	text := []rune(s.content.Reveal())
	start = cursor{text, lineStart + utf8.RuneCountInString(line[:match[0]])}
	end = cursor{text, lineStart + utf8.RuneCountInString(line[:match[1]])}
	return start, end, true
}

// enterValue goes from a key's colon to the first character of its value, and
// returns the quote around that, or 0.
func (c *cursor) enterValue() (quote rune) {
	for {
		c.skipWhile(unicode.IsSpace)
		switch r := c.peek(0); r {
		case '#':
			c.skipLine()
		case '&', '!': // an anchor or a tag
			c.skipWhile(func(r rune) bool { return !unicode.IsSpace(r) })
		case '|', '>':
			c.skipLine()
			c.skipWhile(unicode.IsSpace)
			return 0
		case '"', '\'':
			c.at++
			return r
		default:
			return 0
		}
	}
}

// escapeLengths has the escapes of double quotes that are longer than two characters.
var escapeLengths = map[rune]int{'x': 4, 'u': 6, 'U': 10}

// advance passes over the file's spelling of a value's first characters, and stops
// at the next one. It counts only those that are not white space, since YAML
// folds and drops that.
func (c *cursor) advance(passed []rune, quote rune) {
	for _, r := range passed {
		if unicode.IsSpace(r) {
			continue
		}
		c.skipBlanks(quote)
		switch {
		case quote == '"' && c.peek(0) == '\\':
			c.at += max(2, escapeLengths[c.peek(1)])
		case quote == '\'' && c.peek(0) == '\'':
			c.at += 2
		default:
			c.at++
		}
	}
}

func (c *cursor) skipBlanks(quote rune) {
	c.skipWhile(unicode.IsSpace)
	for quote == '"' && c.peek(0) == '\\' && strings.ContainsRune("ntr \n", c.peek(1)) {
		c.at += 2
		c.skipWhile(unicode.IsSpace)
	}
}

// writtenExpression is where an expression is in the file.
type writtenExpression struct {
	key *node
	// text has its variables expanded, and expanded says whether it had any.
	text     []rune
	expanded bool
}

// errorIn blames the character of a key's expression that has offset others before it.
func (s *source) errorIn(path string, offset int, format string, args ...any) *Error {
	err := s.errorf(path, format, args...)
	written, isExpression := s.expressions[path]
	if !isExpression {
		return err
	}
	_, c, found := s.findKey(written.key)
	if !found {
		return err
	}
	quote := c.enterValue()
	// With a variable or an alias, the characters are not here to point at.
	if isAlias := quote == 0 && c.peek(0) == '*'; !isAlias && !written.expanded {
		c.advance(written.text[:min(offset, len(written.text))], quote)
		if offset < len(written.text) && !unicode.IsSpace(written.text[offset]) {
			c.skipBlanks(quote)
		}
	}
	err.Line, err.Column = c.position()
	return err
}

// errorAtKey blames the key of an expression itself.
func (s *source) errorAtKey(path, format string, args ...any) *Error {
	err := s.errorf(path, format, args...)
	if written, isExpression := s.expressions[path]; isExpression {
		if c, _, found := s.findKey(written.key); found {
			err.Line, err.Column = c.position()
		}
	}
	return err
}
