package expr

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// builder turns the parser's tree into nodes, and refuses what it has no node for.
type builder struct {
	scope  *Scope
	tokens *tokens
	// columns names the features that may be read.
	columns []string
	depth   int
}

// parse checks an expression whose result is read as the given type.
func (s *Scope) parse(source string, columns []string, as Type) (*Expr, error) {
	tokens, err := tokenize(source)
	if err != nil {
		return nil, err
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, tokens.parserError(err)
	}
	b := &builder{scope: s, tokens: tokens, columns: columns}
	root, err := b.build(tree.Node)
	if err != nil {
		return nil, err
	}
	if err := root.readAs(as); err != nil {
		return nil, err
	}
	return newExpr(root), nil
}

func (b *builder) build(from ast.Node) (*node, error) {
	at := from.Location().From
	b.depth++
	defer func() { b.depth-- }()
	if b.depth > MaxDepth {
		return nil, tooDeep(at)
	}
	switch from := from.(type) {
	case *ast.IntegerNode:
		return &node{op: opLiteral, at: at, typ: Number, number: float64(from.Value)}, nil
	case *ast.FloatNode:
		return &node{op: opLiteral, at: at, typ: Number, number: from.Value}, nil
	case *ast.BoolNode:
		return &node{op: opLiteral, at: at, typ: Truth, number: truth(from.Value)}, nil
	case *ast.StringNode:
		return &node{op: opLiteral, at: at, typ: Text, text: from.Value}, nil
	case *ast.IdentifierNode:
		if from.Value == "null" {
			return &node{op: opLiteral, at: at, number: null}, nil
		}
		return b.name(from.Value, at), nil
	case *ast.MemberNode:
		return b.dotted(from)
	case *ast.UnaryNode:
		return b.unary(from)
	case *ast.BinaryNode:
		return b.binary(from)
	case *ast.ConditionalNode:
		return b.operation("?", from.Cond.Location().From, from.Cond, from.Exp1, from.Exp2)
	case *ast.BuiltinNode:
		return b.operation(from.Name, at, from.Arguments...)
	case *ast.CallNode:
		return b.call(from)
	}
	return nil, errorAt(at, "this is not a part of the expression language")
}

func (b *builder) operation(op string, at int, args ...ast.Node) (*node, error) {
	n := &node{op: op, at: at}
	for _, from := range args {
		arg, err := b.build(from)
		if err != nil {
			return nil, err
		}
		n.args = append(n.args, arg)
		n.readsFeature = n.readsFeature || arg.readsFeature
	}
	return n, n.check()
}

func (b *builder) name(name string, at int) *node {
	if i := slices.Index(b.columns, name); i >= 0 {
		return &node{op: opColumn, at: at, typ: Number, text: name, index: i, readsFeature: true}
	}
	return b.scope.fieldNode(name, at)
}

// dotted reads a name such as merchant.id.
func (b *builder) dotted(member *ast.MemberNode) (*node, error) {
	var rest string
	for {
		property, ok := member.Property.(*ast.StringNode)
		if !ok {
			break
		}
		rest = "." + property.Value + rest
		if first, ok := member.Node.(*ast.IdentifierNode); ok {
			return b.name(first.Value+rest, first.Location().From), nil
		}
		inner, ok := member.Node.(*ast.MemberNode)
		if !ok {
			break
		}
		member = inner
	}
	return nil, errorAt(member.Location().From, `a dot goes only between names; write the whole path in one field("a b.c")`)
}

func (b *builder) call(from *ast.CallNode) (*node, error) {
	at := from.Location().From
	callee, ok := from.Callee.(*ast.IdentifierNode)
	if !ok {
		return nil, errorAt(at, "only a function can be called")
	}
	if callee.Value != "field" {
		return b.operation(callee.Value, at, from.Arguments...)
	}
	if len(from.Arguments) == 1 {
		if name, ok := from.Arguments[0].(*ast.StringNode); ok && name.Value != "" {
			return b.name(name.Value, at), nil
		}
	}
	return nil, errorAt(at, `field takes one name in quotes, as in field("Zip Code")`)
}

func (b *builder) unary(from *ast.UnaryNode) (*node, error) {
	at := from.Location().From
	if from.Operator != "-" {
		return b.operation(from.Operator, at, from.Node)
	}
	n, err := b.operation(opNegate, at, from.Node)
	if err == nil && n.args[0].isLiteral(Number) {
		return &node{op: opLiteral, at: at, typ: Number, number: -n.args[0].number}, nil
	}
	return n, err
}

func (b *builder) binary(from *ast.BinaryNode) (*node, error) {
	at := from.Location().From
	op := from.Operator
	if op == "&&" { // the parser's own, since one in the source has been refused
		return nil, errorAt(at, "comparisons do not chain; write a < b and b < c")
	}
	if not, ok := b.bareNot(from); ok {
		return nil, errorAt(not, "not binds tighter than %s; write not (a %[1]s b), or (not a) %[1]s b if that is meant", op)
	}
	if op == "in" {
		list, ok := from.Right.(*ast.ArrayNode)
		if !ok || len(list.Nodes) == 0 {
			return nil, errorAt(at, "in takes a list of one value or more, as in x in [1, 2]")
		}
		return b.operation(op, at, append([]ast.Node{from.Left}, list.Nodes...)...)
	}
	n, err := b.operation(op, at, from.Left, from.Right)
	if err != nil || op != "==" && op != "!=" {
		return n, err
	}
	return nullTest(n), nil
}

// bareNot finds the not in "not a == b", which SQL and the parser read differently.
func (b *builder) bareNot(from *ast.BinaryNode) (offset int, found bool) {
	left, ok := from.Left.(*ast.UnaryNode)
	if !ok || from.Operator == "and" || from.Operator == "or" {
		return 0, false
	}
	not := b.tokens.at(b.tokens.find(left.Location().From))
	operator := b.tokens.at(b.tokens.find(from.Location().From))
	return not.From, not.Value == "not" && not.depth == operator.depth
}

// nullTest turns x == null and x != null into their own operation.
func nullTest(comparison *node) *node {
	i := slices.IndexFunc(comparison.args, func(arg *node) bool { return arg.isLiteral(Untyped) })
	if i < 0 {
		return comparison
	}
	tested := comparison.args[1-i]
	tested.as = tested.typ
	test := &node{op: opIsNull, at: comparison.at, typ: Truth, args: []*node{tested}, readsFeature: tested.readsFeature}
	if comparison.op == "==" {
		return test
	}
	test.as = Truth
	return &node{op: "not", at: test.at, typ: Truth, args: []*node{test}, readsFeature: test.readsFeature}
}
