package avrotype

import (
	"cmp"
	"slices"
	"strings"

	twmb "github.com/twmb/avro"

	"github.com/streamenc/streamenc/codec"
)

// LaxNames accepts the names that some writers allow and the specification does not.
var LaxNames = twmb.WithLaxNames(nil)

// Parser reads schemas, each of which may refer to the types of those before it.
// The zero Parser is ready for use.
//
// It accepts mistakes that play no part in reading, as Java's Avro and Confluent's
// registry do. The schema that it returns has them repaired, so that an output
// schema made from it is valid.
type Parser struct {
	cache    twmb.SchemaCache
	repairer repairer
}

// Parse reads the next schema. The result's text is normalized, with its keys sorted.
func (p *Parser) Parse(text string) (*twmb.Schema, error) {
	return p.repairer.parse(text, p.cache.Parse)
}

// Parse reads a schema that refers to no other. It repairs as a [Parser] does,
// and otherwise keeps the text as it was written.
func Parse(text string) (*twmb.Schema, error) { return new(repairer).parse(text, twmb.Parse) }

// IsValid reports whether a self-contained schema needs no repair.
func IsValid(text string) bool {
	_, err := twmb.Parse(text, LaxNames)
	return err == nil
}

// Of returns the type that a parsed schema describes.
func Of(schema *twmb.Schema) *Type {
	b := builder{definitions: map[string]*twmb.SchemaNode{}, built: map[string]*Type{}}
	root := schema.Root()
	b.collect(root)
	return b.build(root, "")
}

// builder resolves a schema's references. Both maps hold named types by full name.
type builder struct {
	definitions map[string]*twmb.SchemaNode
	built       map[string]*Type
}

// kindOf returns the kind of type that a node defines, or false if it is a
// reference. The spelling cannot tell: nothing stops a type being named "map".
func kindOf(n *twmb.SchemaNode) (Kind, bool) {
	if n.Type == "error" {
		return Record, n.Name != ""
	}
	index := slices.Index(KindNames, n.Type)
	switch kind := Kind(index); {
	case index < 0:
		return Null, false
	case kind.IsNamed():
		return kind, n.Name != ""
	case kind == Array:
		return kind, n.Items != nil
	case kind == Map:
		return kind, n.Values != nil
	case kind == Union:
		return kind, n.Branches != nil
	default:
		return kind, true
	}
}

// collect finds every definition, since a reference may come before its own.
func (b builder) collect(n *twmb.SchemaNode) {
	kind, defines := kindOf(n)
	if !defines {
		return
	}
	if kind.IsNamed() {
		name, _ := fullName(n.Name, n.Namespace)
		b.definitions[name] = n
	}
	switch kind {
	case Record:
		for i := range n.Fields {
			b.collect(&n.Fields[i].Type)
		}
	case Array:
		b.collect(n.Items)
	case Map:
		b.collect(n.Values)
	case Union:
		for i := range n.Branches {
			b.collect(&n.Branches[i])
		}
	}
}

// lookup finds what a reference made in a namespace stands for, or nil.
func lookup[T any](byName map[string]*T, reference, namespace string) *T {
	return cmp.Or(byName[Join(namespace, reference)], byName[strings.TrimPrefix(reference, ".")])
}

func (b builder) build(n *twmb.SchemaNode, namespace string) *Type {
	kind, defines := kindOf(n)
	if !defines {
		if t := lookup(b.built, n.Type, namespace); t != nil {
			return t
		}
		return b.build(lookup(b.definitions, n.Type, namespace), namespace)
	}

	t := &Type{Kind: kind}
	if kind.IsNamed() {
		t.Name, namespace = fullName(n.Name, n.Namespace)
		if earlier := b.built[t.Name]; earlier != nil {
			return earlier
		}
		b.built[t.Name] = t
	}
	t.setLogical(n)
	switch kind {
	case Int, Long:
		name, _ := n.Props["connect.name"].(string)
		t.Unit = codec.ConnectUnit(name)
	case Null:
		t.Empty = true
	case Fixed:
		t.Size = n.Size
		t.Empty = n.Size == 0
	case Enum:
		for _, symbol := range n.Symbols {
			t.Symbols = append(t.Symbols, slices.Clip([]byte(symbol)))
		}
	case Record:
		for i := range n.Fields {
			f := &n.Fields[i]
			t.Fields = append(t.Fields, Field{
				Name: f.Name, Aliases: f.Aliases, Type: b.build(&f.Type, namespace), Default: f.Default, HasDefault: f.HasDefault,
			})
		}
		t.Empty = !slices.ContainsFunc(t.Fields, func(f Field) bool { return !f.Type.Empty })
	case Array:
		t.Items = b.build(n.Items, namespace)
	case Map:
		t.Items = b.build(n.Values, namespace)
	case Union:
		for i := range n.Branches {
			t.Branches = append(t.Branches, b.build(&n.Branches[i], namespace))
		}
	}
	return t
}

func (t *Type) setLogical(n *twmb.SchemaNode) {
	name, local := strings.CutPrefix(n.LogicalType, "local-")
	index := slices.Index(logicalNames, name)
	if index <= 0 || !n.OkLogicalType() || n.Scale > MaxScale {
		return
	}
	t.Logical = Logical(index)
	t.Local = local
	t.Precision = n.Precision
	t.Scale = n.Scale
}

// fullName returns a definition's full name, and the namespace of the types inside it.
func fullName(name, namespace string) (full, inner string) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return Join(name[:dot], name[dot+1:]), name[:dot]
	}
	return Join(namespace, name), namespace
}
