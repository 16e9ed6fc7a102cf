package config

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	// maxNodes bounds the file with its aliases expanded.
	maxNodes = 100_000
	maxDepth = 32
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// node is YAML with its aliases and merges resolved, and its scalars left as
// written. The key's type decides what the text means, so a target can be
// called no, and a class 007.
type node struct {
	shape        shape
	line, column int
	text         string
	// keys runs parallel to the items of a mapping.
	keys, items []*node
	// size counts this node and all below it, aliases expanded.
	size int
	// spillOf names the secret that this may be the rest of; see [findSpills].
	spillOf string
}

func (n *node) has(key string) bool {
	return slices.ContainsFunc(n.keys, func(k *node) bool { return k.text == key })
}

func (s *source) parse(text []byte) (*node, error) {
	if len(text) > MaxSize {
		return nil, s.errorAt(0, "%v", errTooLarge)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return nil, s.errorAt(0, "is not UTF-8 text; save it as UTF-8")
	}
	// The lexer counts a CRLF after a comment as two lines.
	content := strings.ReplaceAll(string(text), "\r\n", "\n")
	s.content = NewSecret(content)
	tokens := lexer.Tokenize(maskColons(content))
	if err := s.checkTokens(tokens); err != nil {
		return nil, err
	}
	spills := findSpills(tokens, content)
	if err := s.checkQuoting(tokens, spills); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, s.syntaxError(err, content)
	}
	root := &node{}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.shape != null {
			return nil, s.errorAt(lineOf(doc.Body), "a second YAML document starts here; a config is one pipeline, so remove the ---")
		}
		root, err = (&resolver{source: s, anchors: map[string]*node{}, spills: spills}).resolve(doc.Body)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// colonMask is a Unicode noncharacter, which no text holds.
const colonMask = "\ufdd0"

var innerColon = regexp.MustCompile(`["']?:+[^\s,:\[\]{}]`)

// maskColons hides the colons that YAML treats as text: those with no space
// after them, but for one that follows a quoted key. Within braces the lexer
// would split at them, and make a mapping of {brokers: [localhost:9092]}.
func maskColons(content string) string {
	return innerColon.ReplaceAllStringFunc(content, func(match string) string {
		if match[0] != ':' {
			return match
		}
		return strings.ReplaceAll(match, ":", colonMask)
	})
}

// checkTokens runs before the parser, whose memory is quadratic in depth.
func (s *source) checkTokens(tokens token.Tokens) error {
	var brackets, dashes, line int
	for _, t := range tokens {
		if t.Position.Line != line {
			line = t.Position.Line
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		}
		if brackets+dashes > maxDepth {
			return s.errorAt(line, "is nested more than %d deep", maxDepth)
		}
	}
	return nil
}

// syntaxError leaves out all that the parser quotes of the file, which may hold a secret.
func (s *source) syntaxError(err error, content string) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return s.errorAt(0, "is not valid YAML")
	}
	at := syntax.GetToken().Position.Line
	hint := syntaxHint(lineAt(strings.Split(content, "\n"), at))
	if strings.ContainsAny(syntax.GetMessage(), `'"`) {
		return s.errorAt(at, "is not valid YAML; %s", hint)
	}
	return s.errorAt(at, "is not valid YAML (%s); %s", syntax.GetMessage(), hint)
}

func syntaxHint(line string) string {
	switch {
	case strings.Contains(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(line, "${"):
		return `inside [] or {}, put a variable in quotes: "${VAR}"`
	case mentionsSecret.MatchString(line):
		return "put the secret in quotes, single ones if it has a backslash, and check the indentation and brackets"
	case strings.Contains(line, ": %"):
		return "put a value that starts with % in quotes"
	}
	return "check the indentation, quotes and brackets"
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

type resolver struct {
	*source
	anchors map[string]*node
	spills  map[*token.Token]string
}

func (r *resolver) resolve(from ast.Node) (*node, error) {
	n := &node{line: lineOf(from), column: from.GetToken().Position.Column, size: 1, spillOf: r.spills[from.GetToken()]}
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		value, err := r.resolve(from.Value)
		r.anchors[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		if value := r.anchors[from.Value.GetToken().Value]; value != nil {
			return value, nil
		}
		return nil, r.errorAt(n.line, "this alias has no anchor before it; if it is text that starts with *, put it in quotes")
	case *ast.TagNode:
		if from.Start.Value != string(token.StringTag) {
			return nil, r.errorAt(n.line, "YAML tags are not supported; if this is text that starts with !, put it in quotes")
		}
		return r.resolve(from.Value)
	case *ast.MappingKeyNode:
		return r.resolve(from.Value)
	case *ast.LiteralNode:
		n.shape = scalar
		n.text = from.Value.Value
	case *ast.SequenceNode:
		n.shape = list
		for _, value := range from.Values {
			item, err := r.resolve(value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
			n.size += item.size
		}
	case ast.MapNode:
		if err := r.resolveMapping(from, n); err != nil {
			return nil, err
		}
	case ast.ScalarNode:
		n.shape = scalar
		n.text = from.GetToken().Value
	default:
		return nil, r.errorAt(n.line, "is not valid YAML; check the indentation, quotes and brackets")
	}
	if n.size > maxNodes {
		return nil, r.errorAt(n.line, "has more than %d values once its aliases are expanded", maxNodes)
	}
	n.text = strings.ReplaceAll(n.text, colonMask, ":")
	return n, nil
}

func (r *resolver) repeatedKey(key, value *node, firstLine int) error {
	// A key with no value may be a piece of a secret that starts with a brace.
	if value.shape == null {
		return r.errorAt(key.line, "this key is already set on line %d; keep one, or put text that has brackets in quotes", firstLine)
	}
	return r.redact("", key, r.errorAt(key.line, "%q is already set on line %d; keep one", key.text, firstLine))
}

func (r *resolver) resolveMapping(from ast.MapNode, n *node) error {
	n.shape = mapping
	var merged []*node
	first := map[string]int{}
	for entries := from.MapRange(); entries.Next(); {
		value, err := r.resolve(entries.Value())
		if err != nil {
			return err
		}
		n.size += value.size
		if n.size > maxNodes {
			return nil // the caller refuses it
		}
		if entries.Key().IsMergeKey() {
			if value.shape == list {
				merged = append(merged, value.items...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		key, err := r.resolve(entries.Key())
		if err != nil {
			return err
		}
		if key.shape != scalar {
			return r.errorAt(key.line, "this key is not text; put it in quotes")
		}
		if line, twice := first[key.text]; twice {
			return r.repeatedKey(key, value, line)
		}
		first[key.text] = key.line
		n.keys = append(n.keys, key)
		n.items = append(n.items, value)
	}
	for _, other := range merged {
		if other.shape != mapping {
			return r.errorAt(n.line, "<< takes a mapping, or a list of them")
		}
		for i, key := range other.keys {
			if _, set := first[key.text]; !set {
				first[key.text] = key.line
				n.keys = append(n.keys, key)
				n.items = append(n.items, other.items[i])
			}
		}
	}
	return nil
}
