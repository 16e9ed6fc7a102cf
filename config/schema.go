package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// object is a JSON Schema, or a part of one.
type object = map[string]any

// JSONSchema describes the file's keys and values, for editors and linters. It
// knows nothing of the rules between keys, which only [Parse] applies.
func JSONSchema() ([]byte, error) {
	schema := schemaOf(reflect.TypeFor[Config](), "")
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "streamenc config"
	schema["definitions"] = object{
		"variable": object{"type": "string", "pattern": `\$\{`},
		"text":     object{"type": []string{"string", "number", "boolean"}},
		"duration": orVariable(object{"type": "string", "pattern": wholeDuration.String()}),
		"size":     orVariable(object{"type": []string{"string", "integer"}, "pattern": wholeBytes.String(), "minimum": 0}),
	}
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

func definition(name string) object { return object{"$ref": "#/definitions/" + name} }

func orVariable(choices ...object) object {
	return object{"anyOf": append(choices, definition("variable"))}
}

// defined wraps a reference, since draft 7 ignores whatever is beside one.
func defined(name string) object { return object{"allOf": []object{definition(name)}} }

func schemaOf(t reflect.Type, tag reflect.StructTag) object {
	// A section with all of its keys commented out is null.
	mapping := []string{"object", "null"}
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), tag)
	case t.Kind() == reflect.Map || tag.Get("keyed") != "":
		return object{"type": mapping, "additionalProperties": schemaOf(t.Elem(), "")}
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem(), "")}
	case sectionOf(t) != nil:
		return sectionSchema(t, mapping)
	case t == reflect.TypeFor[Duration]():
		return defined("duration")
	case t == reflect.TypeFor[Bytes]():
		return defined("size")
	case enumOf(tag) != "":
		choices := enumOf(tag)
		return orVariable(object{"enum": strings.Split(choices, ",")}, object{"type": "string", "pattern": anyCase(choices)})
	}
	kind, ok := map[reflect.Kind]string{reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number"}[t.Kind()]
	if !ok {
		return defined("text")
	}
	value := object{"type": kind}
	for key, keyword := range map[string]string{"min": "minimum", "max": "maximum"} {
		if bound := tag.Get(key); bound != "" {
			value[keyword] = json.Number(bound)
		}
	}
	return orVariable(value)
}

func sectionSchema(section reflect.Type, mapping []string) object {
	properties := object{}
	required := []string{}
	var choices []object
	names, fields := keysOf(section)
	for _, name := range names {
		field := fields[name]
		property := schemaOf(field.Type, field.Tag)
		if field.Tag.Get("several") != "" {
			property = object{"anyOf": []object{property, {"type": "array", "items": property, "minItems": 1}}}
		}
		property["description"] = docOf(field.Tag)
		if name != field.Tag.Get("yaml") {
			property["description"] = "A file that holds " + field.Tag.Get("yaml") + "."
		}
		if text := field.Tag.Get("default"); json.Valid([]byte(text)) {
			property["default"] = json.RawMessage(text)
		} else if text != "" {
			property["default"] = text
		}
		properties[name] = property
		if other := field.Tag.Get("unless"); other != "" {
			choices = append(choices, object{"anyOf": []object{{"required": []string{name}}, {"required": []string{other}}}})
		} else if field.Tag.Get("required") != "" {
			required = append(required, name)
		}
	}
	schema := object{"type": mapping, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["type"] = "object"
		schema["required"] = required
	}
	if len(choices) > 0 {
		schema["allOf"] = choices
	}
	return schema
}

// anyCase returns a pattern for words with commas between. JSON Schema has no flag for this.
func anyCase(words string) string {
	var pattern strings.Builder
	for _, c := range strings.ReplaceAll(words, ",", "|") {
		if c >= 'a' && c <= 'z' {
			fmt.Fprintf(&pattern, "[%c%c]", c, c-'a'+'A')
		} else {
			pattern.WriteRune(c)
		}
	}
	return "^(" + pattern.String() + ")$"
}
