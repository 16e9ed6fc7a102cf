package config

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/token"
)

// An expression that is not in quotes may hold characters that YAML takes for its
// own. The parser would then complain of something else, or split the expression
// into keys. So this check runs first, on the tokens.

// lookAhead is how many tokens after a key are examined.
const lookAhead = 5

// checkQuoting finds the first expression that YAML will not read whole.
func (s *source) checkQuoting(tokens token.Tokens, spills map[*token.Token]string) error {
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(t *token.Token) bool { return t.Type == token.CommentType })
	written := len(tokens)
	// Blank tokens at the end make it safe to look ahead.
	tokens = append(tokens, slices.Repeat(token.Tokens{{Position: new(token.Position)}}, lookAhead)...)
	var nesting keyNesting
	for i, t := range tokens[:written] {
		if tokens[i+1].Type != token.MappingValueType {
			nesting.pass(t)
			continue
		}
		parent := nesting.enter(t)
		if t.Value != "expr" && t.Value != "where" && parent != "fields" || spills[t] != "" {
			continue
		}
		if culprit, problem := misreading(tokens[i:], nesting.braces > 0); problem != "" {
			return s.quotingError(t, tokens[i+2], culprit, problem, nesting.braces > 0)
		}
	}
	return nil
}

// keyNesting follows which keys a token is under.
type keyNesting struct {
	open []openKey
	// braces counts the open brackets of either kind.
	braces int
}

type openKey struct {
	name           string
	column, braces int
}

func (n *keyNesting) pass(t *token.Token) {
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		n.braces++
	case token.SequenceEndType, token.MappingEndType:
		n.braces = max(0, n.braces-1)
	}
}

// enter takes a key, and returns the name of the one that it is under.
func (n *keyNesting) enter(key *token.Token) (parent string) {
	for len(n.open) > 0 {
		last := n.open[len(n.open)-1]
		if last.braces < n.braces || last.braces == 0 && last.column < key.Position.Column {
			parent = last.name
			break
		}
		n.open = n.open[:len(n.open)-1]
	}
	n.open = append(n.open, openKey{key.Value, key.Position.Column, n.braces})
	return parent
}

// keyLike matches what is more likely a key with a mistake than the rest of an expression.
var keyLike = regexp.MustCompile(`^[a-z_]+($|` + colonMask + `)`)

// misreading takes the tokens from an expression's key on. It returns what YAML
// will get wrong, if anything, and the character at fault.
func misreading(tokens token.Tokens, inBraces bool) (culprit rune, problem string) {
	key, value, next := tokens[0], tokens[2], tokens[3]
	follows := next.Position.Line == value.Position.Line
	switch value.Type {
	case token.MappingStartType, token.SequenceStartType, token.SequenceEntryType, token.AnchorType, token.AliasType,
		token.LiteralType, token.FoldedType, token.CollectEntryType, token.MappingEndType:
		return 0, ""
	case token.TagType:
		if value.Value == string(token.StringTag) {
			return 0, ""
		}
		return '!', "! is not an operator; write not"
	case token.SingleQuoteType, token.DoubleQuoteType:
		if follows && next.Type != token.CollectEntryType && next.Type != token.MappingEndType && next.Type != token.MappingValueType {
			return '"', `YAML ends the value at this quote; put the whole expression in single quotes and its text in double ones, as in 'status == "ok"'`
		}
		return 0, ""
	}
	switch {
	case next.Type == token.MappingValueType && value.Position.Line == key.Position.Line && strings.Contains(value.Value, "?"):
		return ':', "YAML takes this colon for that of a key"
	case inBraces && next.Type == token.SequenceStartType:
		return '[', "inside {}, YAML takes this bracket for the start of a list"
	case !inBraces || next.Type != token.CollectEntryType:
		return 0, ""
	}
	after := tokens[4]
	isWhole := expressionLength([]rune(value.Value), true) >= 0
	if after.Type == token.MappingEndType || tokens[5].Type == token.MappingValueType || isWhole && keyLike.MatchString(after.Value) {
		return 0, ""
	}
	return ',', "inside {}, YAML takes this comma for the end of the value"
}

func (s *source) quotingError(key, value *token.Token, culprit rune, problem string, inBraces bool) error {
	name := strings.ReplaceAll(key.Value, colonMask, ":")
	err := s.errorAt(value.Position.Line, "%s", problem)
	err.Key = name
	_, c, found := s.findKey(&node{text: name, line: key.Position.Line, column: key.Position.Column})
	if !found {
		return err
	}
	c.skipWhile(unicode.IsSpace)
	start := c
	switch culprit {
	case '!':
	case '"':
		quote := c.enterValue()
		c.advance([]rune(value.Value), quote)
		c.skipBlanks(quote)
	default:
		c.advance([]rune(value.Value), 0)
		c.skipBlanks(0)
		err.Problem += "; put the expression in single quotes" + quotedExample(name, start, inBraces)
	}
	err.Line, err.Column = c.position()
	return err
}

// quotedExample spells the cure, if the expression clearly ends on its first line.
func quotedExample(key string, start cursor, inBraces bool) string {
	end := start
	end.skipLine()
	rest := start.text[start.at:end.at]
	length := expressionLength(rest, inBraces)
	if length < 0 || mentionsSecret.MatchString(string(rest)) {
		return ""
	}
	return ": " + key + ": '" + strings.ReplaceAll(strings.TrimSpace(string(rest[:length])), "'", "''") + "'"
}

var nextEntry = regexp.MustCompile(`^,\s*($|\}|[^\s,:()]+:\s)`)

// expressionLength returns where the expression that starts the text ends, or -1
// if a bracket or a quote is still open at the end of the text.
func expressionLength(text []rune, inBraces bool) int {
	var depth int
	var quote rune
	for i, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case depth > 0:
		case r == '#', inBraces && r == '}', inBraces && r == ',' && nextEntry.MatchString(string(text[i:min(i+100, len(text))])):
			return i
		}
	}
	if depth > 0 || quote != 0 {
		return -1
	}
	return len(text)
}
