package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/internal/suggest"
)

var (
	secretType     = reflect.TypeFor[Secret]()
	derivedType    = reflect.TypeFor[Derived]()
	expressionType = reflect.TypeFor[Expression]()

	featureKeys, _ = keysOf(reflect.TypeFor[Feature]())
)

// key is one place in the file, with the tags of the field that it fills.
type key struct {
	path string
	tag  reflect.StructTag
	lazy bool
	// name is the key as it was written, if it is in a mapping.
	name *node
}

func (k key) child(name string, tag reflect.StructTag) key {
	return key{path: strings.TrimPrefix(k.path+"."+name, "."), tag: tag, lazy: k.lazy || tag.Get("lazy") != ""}
}

// keysOf lists a section's keys, and the field that each fills.
func keysOf(section reflect.Type) (names []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for field := range section.Fields() {
		name := field.Tag.Get("yaml")
		if name == "" || name == "-" {
			continue
		}
		names = append(names, name)
		fields[name] = field
		if field.Type == secretType {
			names = append(names, name+"_file")
			fields[name+"_file"] = field
		}
	}
	return names, fields
}

// sectionOf returns the struct that a field's keys belong to, or nil if it holds values.
func sectionOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == secretType || t == derivedType {
		return nil
	}
	return t
}

func (s *source) decode(n *node, v reflect.Value, k key) error {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return s.decode(n, v.Elem(), k)
	case t.Kind() == reflect.Map || k.tag.Get("keyed") != "":
		return s.decodeNamed(n, v, k)
	case t.Kind() == reflect.Slice:
		return s.decodeList(n, v, k)
	case sectionOf(t) != nil:
		return s.decodeSection(n, v, k)
	}
	return s.decodeValue(n, v, k)
}

func (s *source) decodeSection(n *node, v reflect.Value, k key) error {
	names, fields := keysOf(v.Type())
	if n.shape != mapping && n.shape != null {
		return s.errorf(k.path, "must be a mapping with keys among %s", strings.Join(names, ", "))
	}
	if err := setDefaults(v); err != nil {
		return err
	}
	for i, name := range n.keys {
		field, known := fields[name.text]
		child := k.child(name.text, field.Tag)
		child.name = name
		s.lines[child.path] = name.line
		if !known {
			return s.redact(k.path, name, s.unknownKey(k, name, v.Type()))
		}
		if field.Type == secretType && n.has(name.text+"_file") {
			return s.errorf(child.path, "is also given as %s_file; keep one", name.text)
		}
		if err := s.decodeField(n.items[i], v, field, child); err != nil {
			return s.redact(k.path, name, err)
		}
	}
	for _, name := range names {
		if tag := fields[name].Tag; tag.Get("required") != "" && !n.has(name) && !n.has(tag.Get("unless")) {
			doc := docOf(tag)
			return s.errorf(k.child(name, tag).path, "is missing; give %s", strings.ToLower(doc[:1])+strings.TrimSuffix(doc[1:], "."))
		}
	}
	return nil
}

func (s *source) decodeField(n *node, section reflect.Value, field reflect.StructField, k key) error {
	several := field.Tag.Get("several")
	if several == "" || n.shape != list {
		return s.decode(n, section.FieldByIndex(field.Index), k)
	}
	if len(n.items) == 0 {
		return s.errorf(k.path, "is an empty list; give a value or remove the key")
	}
	for _, item := range n.items {
		if err := s.decode(item, reflect.New(field.Type).Elem(), k); err != nil {
			return err
		}
	}
	return s.decodeList(n, section.FieldByName(several), k)
}

func setDefaults(section reflect.Value) error {
	for field, v := range section.Fields() {
		var err error
		if text := field.Tag.Get("default"); text != "" {
			err = setValue(v, text, field.Tag)
		} else if field.IsExported() && sectionOf(field.Type) == field.Type {
			err = setDefaults(v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *source) unknownKey(in key, name *node, section reflect.Type) error {
	names, _ := keysOf(section)
	// In {password:hunter2} all of that is the key, and it must not be shown.
	word := name.text
	if end := strings.IndexAny(word, `: ="'`); end >= 0 {
		word = word[:end]
	}
	hasValue := word != name.text
	path := in.child(word, "").path
	s.lines[path] = name.line
	if hasValue && slices.Contains(names, word) {
		return s.errorf(path, "needs a colon and a space before its value")
	}
	near := suggest.Near(name.text, names)
	paths := pathsTo(word, reflect.TypeFor[Config](), "")
	setting, isOfTimes := strings.CutPrefix(word, "time_")
	switch {
	case isOfTimes && len(paths) > 0 && section == reflect.TypeFor[Labels]():
		return s.errorf(path, "is not a key here; write times: {FIELD: {%s: ...}}, with the field that labels.time names", setting)
	case isOfTimes && len(paths) > 0 && section == reflect.TypeFor[Target]():
		return s.errorf(path, "is not a key here; at the top level, write times: {FIELD: {%s: ...}}, with the field that known_at names", setting)
	case len(paths) > 0 && len(paths) <= 2:
		return s.errorf(path, "is not a key here; move it to %s", strings.Join(paths, " or "))
	case len(near) > 0:
		return s.errorf(path, "unknown key; did you mean %s?", near[0])
	}
	return s.errorf(path, "unknown key; the keys here are %s", strings.Join(names, ", "))
}

// pathsTo lists the paths below a section that end in the key name.
func pathsTo(name string, section reflect.Type, prefix string) []string {
	var paths []string
	names, fields := keysOf(section)
	for _, candidate := range names {
		path := prefix + candidate
		field := fields[candidate]
		if candidate == name {
			paths = append(paths, path)
		}
		if field.Tag.Get("keyed") != "" {
			path += ".NAME"
		} else if field.Type.Kind() == reflect.Slice {
			path += "[N]"
		}
		if inner := sectionOf(field.Type); inner != nil {
			paths = append(paths, pathsTo(name, inner, path+".")...)
		}
	}
	return paths
}

func (s *source) decodeList(n *node, v reflect.Value, k key) error {
	switch {
	case n.shape == list:
	case sectionOf(v.Type()) != nil:
		return s.errorf(k.path, `must be a list; start each entry with "- "`)
	default:
		return s.errorf(k.path, "must be a list; write it in brackets, as in [a] or [a, b]")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		child := key{path: fmt.Sprintf("%s[%d]", k.path, i), lazy: k.lazy}
		s.lines[child.path] = item.line
		if err := s.decode(item, v.Index(i), child); err != nil {
			return err
		}
	}
	return nil
}

// decodeNamed reads a mapping whose keys the user chooses.
func (s *source) decodeNamed(n *node, v reflect.Value, k key) error {
	if n.shape != mapping && n.shape != null {
		return s.errorf(k.path, `must be a mapping; start each entry with "NAME:"`)
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for i, name := range n.keys {
		child := k.child(name.text, "")
		child.name = name
		item := reflect.New(v.Type().Elem()).Elem()
		s.lines[child.path] = name.line
		if err := s.decode(n.items[i], item, child); err != nil {
			return s.redact(k.path, name, err)
		}
		if v.Kind() == reflect.Map {
			v.SetMapIndex(reflect.ValueOf(name.text), item)
			continue
		}
		item.FieldByName(k.tag.Get("keyed")).SetString(name.text)
		v.Set(reflect.Append(v, item))
	}
	return nil
}

func (s *source) decodeValue(n *node, v reflect.Value, k key) error {
	if n.shape == list && (k.path == "event.time" || strings.HasSuffix(k.path, ".labels.time") || strings.HasSuffix(k.path, ".known_at")) {
		return s.errorf(k.path, "names one field; to make a time from several, %s", joinCure(n.items))
	}
	switch n.shape {
	case null:
		return s.errorf(k.path, `has no value; give one or remove it (the text null needs quotes)`)
	case list, mapping:
		return s.errorf(k.path, `must be a single value; put text that has brackets or "${VAR}" in quotes`)
	}
	text, err := expand(n.text)
	// In ab${cd} the name may be a part of the secret that only looks like a variable.
	if v.Type() == secretType && errors.As(err, new(unresolvedError)) && variable.FindString(n.text) != n.text && !strings.HasSuffix(k.path, "_file") {
		err = unresolvedError{errors.New("has a ${NAME} that is not set; set it, or write $${ for the text itself")}
	}
	if err == nil {
		err = s.store(v, text, k)
	}
	if v.Type() == expressionType || v.Type() == derivedType {
		s.expressions[k.path] = writtenExpression{key: k.name, text: []rune(text), expanded: text != n.text}
	}
	if err == nil {
		return nil
	}
	problem := s.errorf(k.path, "%v", err)
	if k.lazy && errors.As(err, new(unresolvedError)) {
		s.unresolved = append(s.unresolved, problem)
		return nil
	}
	return problem
}

// store sets v from text whose variables have been expanded.
func (s *source) store(v reflect.Value, text string, k key) error {
	isPath := strings.HasSuffix(k.path, "_file") && k.tag != "" && text != ""
	if isPath && !filepath.IsAbs(text) {
		text = filepath.Join(filepath.Dir(s.file), text)
	}
	if isPath {
		s.named = append(s.named, text)
	}
	secret, ok := reflect.TypeAssert[*Secret](v.Addr())
	switch {
	case !ok:
		return setValue(v, text, k.tag)
	case isPath:
		return secret.load(text)
	}
	*secret = NewSecret(text)
	return nil
}

func setValue(v reflect.Value, text string, tag reflect.StructTag) error {
	// An empty choice leaves the default, so that "${MECHANISM:-}" can switch SASL off.
	if choices := enumOf(tag); choices != "" {
		if text == "" {
			return nil
		}
		return setChoice(v, text, strings.Split(choices, ","))
	}
	if err := parseInto(v, text); err != nil {
		return err
	}
	bound := reflect.New(v.Type()).Elem()
	if least := tag.Get("min"); least != "" && parseInto(bound, least) == nil && v.Int() < bound.Int() {
		return fmt.Errorf("must be at least %s; raise it or leave the key out", least)
	}
	if most := tag.Get("max"); most != "" && parseInto(bound, most) == nil && v.Int() > bound.Int() {
		return fmt.Errorf("must be at most %s", most)
	}
	return nil
}

func setChoice(v reflect.Value, text string, choices []string) error {
	if choice := strings.ToLower(text); slices.Contains(choices, choice) {
		v.SetString(choice)
		return nil
	}
	problem := fmt.Sprintf("%q is not one of %s", text, strings.Join(choices, ", "))
	if near := suggest.Near(text, choices); len(near) > 0 {
		problem += "; did you mean " + near[0] + "?"
	}
	return errors.New(problem)
}

func parseInto(v reflect.Value, text string) error {
	switch p := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return p.UnmarshalText([]byte(text))
	case *bool:
		value, ok := parseBool(text)
		if !ok {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		*p = value
	case *int:
		value, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		*p = value
	case *float64:
		value, ok := parseNumber(text)
		if !ok {
			return fmt.Errorf("%q is not a number, such as 5 or 0.25", text)
		}
		*p = value
	default:
		v.SetString(text)
	}
	return nil
}

func parseBool(text string) (value, ok bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

func parseNumber(text string) (value float64, ok bool) {
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}
