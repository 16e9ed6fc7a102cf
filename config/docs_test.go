package config_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/config"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	topKey    = regexp.MustCompile(`(?m)^(\w+):`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A block with features is a whole config. One with only connections is tried
// with a feature added. Other YAML, such as a Kubernetes object, is left alone.
func TestDocumentedConfigsLoad(t *testing.T) {
	t.Setenv("KAFKA_BROKERS", "localhost:9092")
	var pages []string
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/*.md"} {
		found, _ := fs.Glob(os.DirFS(".."), pattern)
		pages = append(pages, found...)
	}
	loaded := 0
	for _, page := range pages {
		text := read(t, filepath.Join("..", page))
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			// Blank lines in front make an error's line that of the page.
			block := strings.Repeat("\n", strings.Count(text[:at[2]], "\n")) + text[at[2]:at[3]]
			has := map[string]bool{}
			for _, key := range topKey.FindAllStringSubmatch(block, -1) {
				has[key[1]] = true
			}
			if !has["features"] && (has["kafka"] || has["redis"] || has["state"] || has["http"]) {
				block += counting
			} else if !has["features"] {
				continue
			}
			c, err := config.Parse(page, []byte(block))
			if err == nil && has["name"] && has["features"] && has["kafka"] && has["redis"] {
				err = c.RequireLive()
			}
			if loaded++; err != nil && !strings.Contains(err.Error(), "environment variable") {
				t.Error(err)
			}
		}
	}
	if loaded < 2 {
		t.Errorf("found only %d configs in %q", loaded, pages)
	}
}

// declaredKeys maps each key below a section to its default. TLS keys have a table of their own.
func declaredKeys(section reflect.Type, prefix string, keys map[string]string) {
	for field := range section.Fields() {
		name, inner := field.Tag.Get("yaml"), field.Type
		if name == "" || name == "-" {
			continue
		}
		if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		switch {
		case inner == reflect.TypeFor[config.TLS]():
			keys[prefix+name] = ""
			declaredKeys(inner, "TLS.", keys)
		case inner.Kind() == reflect.Struct && inner != reflect.TypeFor[config.Secret]() && inner != reflect.TypeFor[config.Derived]():
			declaredKeys(inner, prefix+name+".", keys)
		default:
			keys[prefix+name] = field.Tag.Get("default")
		}
	}
}

func TestTheManualListsEveryKeyWithItsDefault(t *testing.T) {
	declared, documented := map[string]string{}, map[string]string{}
	declaredKeys(reflect.TypeFor[config.Config](), "", declared)
	var section string
	for line := range strings.Lines(read(t, "../docs/config.md")) {
		if heading, ok := strings.CutPrefix(line, "## "); ok {
			section = strings.TrimPrefix(strings.Trim(heading, "`\n")+".", "Top level.")
		} else if strings.HasPrefix(line, "| `") {
			cells := strings.Split(line, "|")
			documented[section+strings.Trim(cells[1], "` ")] = strings.Trim(cells[2], "` ")
		}
	}
	equal(t, "documented keys", slices.Sorted(maps.Keys(documented)), slices.Sorted(maps.Keys(declared)))
	for key, value := range declared {
		if value != "" {
			equal(t, "the documented default of "+key, documented[key], value)
		}
	}
}
