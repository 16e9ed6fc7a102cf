package config_test

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/streamenc/streamenc/config"
)

const schemaFile = "../api/config.schema.json"

func TestTheCommittedSchemaIsFresh(t *testing.T) {
	if fresh, err := config.JSONSchema(); err != nil || string(fresh) != read(t, schemaFile) {
		t.Errorf("run: go run ./cmd/streamenc schema > api/config.schema.json (%v)", err)
	}
}

// validator returns a check of YAML against the committed schema.
func validator(t *testing.T) func(string) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
}

func TestTheSchemaAcceptsTheConfigsInDocsAndExamples(t *testing.T) {
	validate, tried := validator(t), 0
	whole, connections := regexp.MustCompile(`(?m)^features:`), regexp.MustCompile(`(?m)^(kafka|redis|http):`)
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/*.md", "examples/*/*.yaml", "deploy/*/*.yaml"} {
		paths, _ := fs.Glob(os.DirFS(".."), pattern)
		for _, path := range paths {
			text := read(t, "../"+path)
			blocks := yamlBlock.FindAllStringSubmatch(text, -1)
			if pattern[len(pattern)-1] == 'l' {
				blocks = [][]string{{"", text}}
			}
			for _, block := range blocks {
				text := block[1]
				if !whole.MatchString(text) && !connections.MatchString(text) {
					continue
				} else if !whole.MatchString(text) {
					text += counting
				}
				if tried++; validate(text) != nil {
					t.Errorf("%s: %v", path, validate(text))
				}
			}
		}
	}
	if tried < 5 {
		t.Errorf("found only %d configs", tried)
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	t.Setenv("N", "2")
	validate := validator(t)
	for text, good := range map[string]bool{
		"features: [{name: f, kind: COUNT, by: [7], window: 6d23h}]": true,
		counting + "shards: ${N}\norder:\nlimits: {memory: 2GiB}":    true,
		counting + "http: {token_file: absent}":                      true,
		"features: [{name: f, kind: count}]":                         false,
		"features: [{name: f, kind: median, by: [a]}]":               false,
		"features: [{name: f, kind: count, by: a}]":                  false,
		"features: [{name: f, kind: count, by: [a], window: 1.5h}]":  false,
		"name: a":                                false,
		counting + "shards: 0":                   false,
		counting + "kafka: {broker: [a]}":        false,
		counting + "redis: {cluster: sometimes}": false,
		counting + "targets: {y: {feild: y}}":    false,
	} {
		_, parsed := config.Parse("c.yaml", []byte(text))
		if validated := validate(text); (parsed == nil) != good || (validated == nil) != good {
			t.Errorf("%s\nshould pass: %v; the parser says %v, and the schema %v", text, good, parsed, validated)
		}
	}
}
