package json

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// documents is a JSON Schema: its own document, under the name "", and those
// that it refers to. Nothing is ever fetched by its URL.
type documents struct{ byName map[string]any }

// node is a schema within one of the documents.
type node struct {
	document string
	keywords map[string]any
}

// mostNodes bounds the work on a schema, in which references can multiply. What lies past it is unknown.
const mostNodes = 20_000

// combiners are the keywords whose schemas describe the same value as their parent.
var combiners = []string{"allOf", "anyOf", "oneOf"}

// unmarshal keeps the digits of numbers.
func unmarshal(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func parseRegistered(linked registry.Linked) (*schema, error) {
	d := &documents{byName: map[string]any{}}
	for _, part := range append(linked.Referred, registry.Referred{Schema: linked.Schema}) {
		var document any
		if err := unmarshal(part.Schema.Schema, &document); err != nil {
			return nil, registry.Faultf("the schema with %s is not valid JSON Schema: %v", linked.Key, err)
		}
		d.byName[part.Name] = document
	}
	s := d.schema(linked.Schema)
	s.id = linked.Key.String()
	s.title += " (" + s.id + ")"
	return s, nil
}

func (d *documents) schema(registered sr.Schema) *schema {
	budget := mostNodes
	return &schema{
		title: "schema " + d.name(), text: registered.Schema, shape: d.shapeOf(d.root(), 0, &budget),
		documents: d, references: registered.References,
	}
}

func (d *documents) root() node { return node{}.inner(d.byName[""]) }

// inner returns a schema inside this one. True and false have no keywords.
func (n node) inner(schema any) node {
	keywords, _ := schema.(map[string]any)
	return node{n.document, keywords}
}

func (n node) text(keyword string) string {
	text, _ := n.keywords[keyword].(string)
	return text
}

func (n node) object(keyword string) map[string]any { return n.inner(n.keywords[keyword]).keywords }

func (n node) list(keyword string) []any {
	list, _ := n.keywords[keyword].([]any)
	return list
}

// name is what Confluent's serializers call the record.
func (d *documents) name() string { return cmp.Or(d.root().text("title"), "Row") }

func (s *schema) entry() registry.Entry {
	return registry.Entry{Schema: sr.Schema{Schema: s.text, Type: sr.TypeJSON, References: s.references}, Record: s.documents.name(), Title: s.title}
}

// target follows a node's $ref. It has no keywords if it cannot be found.
func (d *documents) target(n node) node {
	name, pointer, _ := strings.Cut(n.text("$ref"), "#")
	if name != "" {
		n.document = d.documentNamed(name)
	}
	at := d.byName[n.document]
	pointer, _ = url.PathUnescape(pointer)
	if pointer != "" && pointer[0] != '/' {
		return node{}
	}
	for _, token := range strings.Split(pointer, "/")[1:] {
		at = n.inner(at).keywords[strings.NewReplacer("~1", "/", "~0", "~").Replace(token)]
	}
	return n.inner(at)
}

// documentNamed also finds one whose name is absolute where the reference is relative, or the reverse.
func (d *documents) documentNamed(name string) string {
	if d.byName[name] != nil {
		return name
	}
	for _, known := range slices.Sorted(maps.Keys(d.byName)) {
		if path.Base(known) == path.Base(name) {
			return known
		}
	}
	return name
}

// parts lists a node and all that describe the same value. One with no keywords is unknown.
func (d *documents) parts(list []node, n node, depth int, budget *int) []node {
	*budget--
	if *budget < 0 || depth > datum.MaxDepth {
		return append(list, node{})
	}
	list = append(list, n)
	if n.text("$ref") != "" {
		list = d.parts(list, d.target(n), depth+1, budget)
	}
	for _, combiner := range combiners {
		for _, member := range n.list(combiner) {
			list = d.parts(list, n.inner(member), depth+1, budget)
		}
	}
	return list
}

func (n node) isClosed() bool {
	return (n.keywords["additionalProperties"] == false || n.keywords["unevaluatedProperties"] == false) && n.keywords["patternProperties"] == nil
}

// shapeOf calls an object closed only if it is sure, since a field that it then lacks stops the run.
func (d *documents) shapeOf(n node, depth int, budget *int) *shape {
	const deepest = 8 // a schema may contain itself
	s := &shape{fields: map[string]*shape{}}
	parts := d.parts(nil, n, 0, budget)
	mayBeOpen := func(part node) bool {
		return len(part.keywords) == 0 || (part.keywords["properties"] != nil || part.text("type") == "object") && !part.isClosed()
	}
	s.closed = depth < deepest && slices.ContainsFunc(parts, node.isClosed) && !slices.ContainsFunc(parts, mayBeOpen)
	for _, part := range parts {
		// Confluent's converter for Kafka Connect keeps the name there.
		s.noteConnect(part.text("title"), part.inner(part.keywords["connect.parameters"]).text("scale"))
		properties := part.object("properties")
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			switch {
			case depth == deepest:
			case s.fields[name] != nil: // two branches have it, perhaps with other fields inside
				s.fields[name].open()
			default:
				s.fields[name] = d.shapeOf(part.inner(properties[name]), depth+1, budget)
			}
		}
	}
	return s
}

func (s *shape) open() {
	s.closed = false
	for _, field := range s.fields {
		field.open()
	}
}

// extendDocuments returns the schema with properties added. None is required, so
// that it still suits an object of the same schema inside a record.
func (s *schema) extendDocuments(added []addedField) (*schema, error) {
	properties := map[string]any{}
	for _, f := range added {
		properties[f.name] = f.kind.jsonSchema()
	}
	budget := mostNodes
	root := s.documents.extend(s.documents.root(), properties, 0, &budget)
	if budget < 0 {
		return nil, fmt.Errorf("%v refers to itself with no object between, or to more than %d schemas, so features cannot be added to it", s, mostNodes)
	}
	root["title"] = s.documents.name() + "Encoded"
	text, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	extended := &documents{byName: maps.Clone(s.documents.byName)}
	extended.byName[""] = root
	return extended.schema(sr.Schema{Schema: string(text), References: s.references}), nil
}

// extend returns a copy of a node that allows the properties. Each of its parts may
// forbid those that it does not list, so each gets them, and one that it refers to is copied in.
func (d *documents) extend(n node, added map[string]any, depth int, budget *int) map[string]any {
	*budget--
	if depth > datum.MaxDepth {
		*budget = -1
	}
	extended := map[string]any{}
	if *budget < 0 {
		return extended
	}
	for keyword, value := range n.keywords {
		extended[keyword] = qualify(value, n.document)
	}
	if depth > 0 {
		for _, keyword := range []string{"$id", "$schema", "$anchor", "$defs", "definitions"} {
			delete(extended, keyword)
		}
	}
	delete(extended, "maxProperties")
	delete(extended, "propertyNames")
	properties := map[string]any{}
	maps.Copy(properties, n.inner(extended["properties"]).keywords)
	maps.Copy(properties, added)
	extended["properties"] = properties

	members := map[string][]any{}
	for _, combiner := range combiners {
		for _, member := range n.list(combiner) {
			if inner := n.inner(member); inner.keywords != nil {
				member = d.extend(inner, added, depth+1, budget)
			}
			members[combiner] = append(members[combiner], member)
		}
	}
	if target := d.target(n); n.text("$ref") != "" && target.keywords != nil {
		delete(extended, "$ref")
		members["allOf"] = append(members["allOf"], d.extend(target, added, depth+1, budget))
	}
	for combiner, list := range members {
		extended[combiner] = list
	}
	return extended
}

// qualify makes the references within a document work from outside it.
func qualify(value any, document string) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = qualify(item, document)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for key, item := range value {
			object[key] = qualify(item, document)
		}
		if ref, ok := value["$ref"].(string); ok && strings.HasPrefix(ref, "#") {
			object["$ref"] = document + ref
		}
		return object
	}
	return value
}

func (k addedKind) jsonSchema() map[string]any {
	switch k {
	case asOf:
		return map[string]any{"type": "string", "format": "date-time"}
	case late:
		return map[string]any{"type": "boolean"}
	case nullableFeature:
		return map[string]any{"type": []string{"null", "number"}}
	default:
		return map[string]any{"type": "number"}
	}
}
