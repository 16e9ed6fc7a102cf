// Package expr is the expression language of docs/expressions.md.
//
// A [Scope] parses and checks expressions, and answers questions about them. A
// [Program] compiles them to closures that read one record and do not allocate.
// A [Formula] is an expression that may also read features.
//
// expr-lang/expr does the parsing only. Its own runtime boxes every value, and
// has clocks and loops, so only what the tables here list gets through.
package expr

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// The limits bound the time and the stack that a config can ask for.
const (
	// MaxLength is the most code points in an expression.
	MaxLength = 8192
	// MaxDepth is how deeply its brackets, and its operations, may nest.
	MaxDepth = 128
	// MaxFields is the most derived fields in a scope.
	MaxFields = 1000
	// MaxText is the most bytes of text that a function makes. More is null.
	MaxText = 64 << 10
)

// Error is a mistake in an expression.
type Error struct {
	// Field names the derived field at fault, if the error is from [NewScope].
	Field string
	// Offset counts the code points before the mistake.
	Offset  int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("at character %d: %s", e.Offset+1, e.Problem) }

func errorAt(offset int, format string, args ...any) error {
	return &Error{Offset: offset, Problem: fmt.Sprintf(format, args...)}
}

// Field is a derived field.
type Field struct{ Name, Source string }

// Scope gives names their meaning: a derived field, or else a field of the
// record. It never changes once made.
type Scope struct{ derived map[string]*Expr }

// NewScope checks derived fields, each of which may read those before it.
func NewScope(fields []Field) (*Scope, error) {
	s := &Scope{derived: map[string]*Expr{}}
	for i, field := range fields {
		e, err := s.define(field, fields[i+1:])
		if err != nil {
			if fault, ok := err.(*Error); ok { //nolint:errorlint // this package does not wrap them
				fault.Field = field.Name
			}
			return nil, err
		}
		s.derived[field.Name] = e
	}
	return s, nil
}

func (s *Scope) define(field Field, later []Field) (*Expr, error) {
	switch {
	case field.Name == "":
		return nil, errorAt(0, "a derived field needs a name")
	case s.IsDerived(field.Name):
		return nil, errorAt(0, "%s is derived twice; keep one", field.Name)
	case len(s.derived) == MaxFields:
		return nil, errorAt(0, "there are more derived fields than the limit of %d", MaxFields)
	}
	e, err := s.parse(field.Source, nil, Untyped)
	if err != nil {
		return nil, err
	}
	for _, m := range e.mentions {
		if m.Name == field.Name {
			return nil, errorAt(m.Offset, "%s reads itself; a derived field may not hide a real one, so give it another name, such as %[1]s_2", m.Name)
		}
		if slices.ContainsFunc(later, func(f Field) bool { return f.Name == m.Name }) {
			return nil, errorAt(m.Offset, "%s is derived further down; move it above %s", m.Name, field.Name)
		}
	}
	return e, nil
}

// IsDerived reports whether the name is that of a derived field.
func (s *Scope) IsDerived(name string) bool { return s.derived[name] != nil }

// Named returns the expression that is just one field, real or derived.
func (s *Scope) Named(name string) *Expr { return newExpr(s.fieldNode(name, 0)) }

// Definition returns what a derived field is made from, or nil for any other name.
func (s *Scope) Definition(name string) *Expr { return s.derived[name] }

// Condition checks an expression that is read as true or false.
func (s *Scope) Condition(source string) (*Expr, error) { return s.parse(source, nil, Truth) }

func (s *Scope) fieldNode(name string, at int) *node {
	if e := s.derived[name]; e != nil {
		return &node{op: opDerived, at: at, text: name, typ: e.root.typ, definition: e}
	}
	return &node{op: opField, at: at, text: name}
}

// Expr is an expression that has been checked.
type Expr struct {
	root         *node
	mentions     []Mention
	reads, names []string
	// choices has the real fields that the result may be, if it is untyped.
	choices   []string
	readsTime bool
	identity  string
}

// Mention is a field's name in the source of an expression.
type Mention struct {
	Name string
	// Offset counts the code points before it.
	Offset int
	// Compared is true right of == or !=, where it may be text that lacks its quotes.
	Compared bool
}

func newExpr(root *node) *Expr {
	e := &Expr{root: root, choices: root.choices()}
	seen := map[string]bool{}
	add := func(name string, isReal bool) {
		if seen[name] {
			return
		}
		seen[name] = true
		e.names = append(e.names, name)
		if isReal {
			e.reads = append(e.reads, name)
		}
	}
	compared := map[*node]bool{}
	root.walk(func(n *node) {
		if n.op == "==" || n.op == "!=" {
			compared[n.args[1]] = n.args[1].as == Text
		}
		e.readsTime = e.readsTime || n.as == Time || n.op == opDerived && n.definition.readsTime
		if n.op != opField && n.op != opDerived {
			return
		}
		e.mentions = append(e.mentions, Mention{n.text, n.at, compared[n]})
		if n.op == opDerived && !seen[n.text] {
			for _, name := range n.definition.reads {
				add(name, true)
			}
			for _, name := range n.definition.names {
				add(name, false)
			}
		}
		add(n.text, n.op == opField)
	})
	switch root.op {
	case opField:
		e.identity = root.text
	case opDerived:
		e.identity = root.definition.identity
	default:
		// A digest, as a field that is spelled out in full can double at each step.
		e.identity = fmt.Sprintf("=%x", sha256.Sum256([]byte(root.spell(byIdentity))))
	}
	return e
}

// Reads lists the record's own fields that the expression reads, directly or
// through derived fields.
func (e *Expr) Reads() []string { return slices.Clone(e.reads) }

// Names is [Expr.Reads] together with the derived fields on the way.
func (e *Expr) Names() []string { return slices.Clone(e.names) }

// Mentions lists the fields, real or derived, that the source itself names.
func (e *Expr) Mentions() []Mention { return slices.Clone(e.mentions) }

// ReadsTime reports whether the result depends on how times are read, and on their zone.
func (e *Expr) ReadsTime() bool { return e.readsTime }

// TimeNames lists the fields whose values the expression itself reads as times:
// those that it names so, and the real ones that they choose among.
func (e *Expr) TimeNames() (names []string) {
	e.root.walk(func(n *node) {
		if n.as != Time {
			return
		}
		names = append(names, n.choices()...)
		if n.op == opDerived {
			names = append(names, n.text)
		}
	})
	return names
}

// Choices lists the real fields that the result may be, unchanged: both in coalesce(a, b).
func (e *Expr) Choices() []string { return slices.Clone(e.choices) }

// Identity is equal for two expressions that differ only in spacing, needless
// brackets and the names of derived fields. For a real field it is its name.
// It may change between releases, so it must not be stored.
func (e *Expr) Identity() string { return e.identity }
