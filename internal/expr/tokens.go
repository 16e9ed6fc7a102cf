package expr

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
)

// token is one of the lexer's, with the number of brackets open around it.
type token struct {
	lexer.Token
	depth int
}

// tokens is an expression's source, cut up. Much that the parser would accept
// leaves no trace in its tree, such as a comment or a pipe, and is refused here.
type tokens struct {
	source []rune
	list   []token
}

func tokenize(source string) (*tokens, error) {
	t := &tokens{source: []rune(source)}
	if len(t.source) > MaxLength {
		return nil, errorAt(MaxLength, "the expression is longer than the limit of %d characters; move parts of it to fields", MaxLength)
	}
	lex := lexer.New()
	lex.Reset(file.NewSource(source))
	for {
		next, err := lex.Next()
		if errors.Is(err, io.EOF) || next.Kind == lexer.EOF {
			break
		}
		if err != nil {
			return nil, t.lexerError(err)
		}
		t.list = append(t.list, token{Token: next})
	}
	if err := t.checkGaps(); err != nil {
		return nil, err
	}
	if len(t.list) == 0 {
		return nil, errorAt(0, "the expression is empty; write one or remove the key")
	}
	for i := range t.list {
		if problem := t.refusal(i); problem != "" {
			return nil, errorAt(t.list[i].From, "%s", problem)
		}
	}
	return t, t.matchBrackets()
}

// at returns token i, or an empty one beyond either end.
func (t *tokens) at(i int) token {
	if i < 0 || i >= len(t.list) {
		return token{}
	}
	return t.list[i]
}

// find returns the index of the token that starts at an offset, or -1.
func (t *tokens) find(offset int) int {
	i, found := slices.BinarySearchFunc(t.list, offset, func(t token, offset int) int { return t.From - offset })
	if !found {
		return -1
	}
	return i
}

func (t *tokens) written(i int) string { return string(t.source[t.at(i).From:t.at(i).To]) }

// skipSpace returns the first offset from this one on that is not white space.
func (t *tokens) skipSpace(offset int) int {
	rest := strings.TrimLeftFunc(string(t.source[offset:]), isSpace)
	return len(t.source) - len([]rune(rest))
}

// checkGaps refuses comments, which the lexer drops: a // b would be just a.
func (t *tokens) checkGaps() error {
	for i := range len(t.list) + 1 {
		end := len(t.source)
		if i < len(t.list) {
			end = t.list[i].From
		}
		for at := t.at(i - 1).To; at < end; at++ {
			if !isSpace(t.source[at]) {
				return errorAt(at, "an expression has no // and no comments; for whole division write floor(a / b)")
			}
		}
	}
	return nil
}

func (t *tokens) matchBrackets() error {
	closers := map[string]string{"(": ")", "[": "]"}
	var open []token
	for i := range t.list {
		next := &t.list[i]
		next.depth = len(open)
		switch {
		case next.Kind != lexer.Bracket:
		case closers[next.Value] != "" && len(open) == MaxDepth:
			return tooDeep(next.From)
		case closers[next.Value] != "":
			open = append(open, *next)
		case len(open) == 0 || closers[open[len(open)-1].Value] != next.Value:
			return errorAt(next.From, "this %s closes nothing; check the brackets", next.Value)
		default:
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		return errorAt(last.From, "this %s is never closed; add %s", last.Value, closers[last.Value])
	}
	return nil
}

func tooDeep(offset int) error {
	return errorAt(offset, "the expression is nested deeper than the limit of %d; move parts of it to fields", MaxDepth)
}

// endsValue reports whether an operator could follow token i.
func (t *tokens) endsValue(i int) bool {
	switch last := t.at(i); last.Kind {
	case lexer.Identifier, lexer.Number, lexer.String:
		return true
	case lexer.Bracket:
		return last.Value == ")" || last.Value == "]"
	}
	return t.at(i-1).Is(lexer.Operator, ".")
}
