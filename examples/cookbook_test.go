package examples_test

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// recipe matches a section's title, its config and its table.
var recipe = regexp.MustCompile("(?s)^([^\n]+)\n.*?```yaml\n(.*?)```\n\n((?:\\|[^\n]*\n)+)")

func TestCookbookRecipesGiveTheirTables(t *testing.T) {
	sections := strings.Split(read(t, "../docs/cookbook.md"), "\n### ")[1:]
	if len(sections) == 0 {
		t.Fatal("the cookbook has no recipes")
	}
	for _, section := range sections {
		parts := recipe.FindStringSubmatch(section)
		if parts == nil {
			t.Fatalf("this is not a config and a table: %.60s", section)
		}
		t.Run(parts[1], func(t *testing.T) {
			want := cellsOf(parts[3])
			inputs := slices.IndexFunc(want[0], func(heading string) bool { return strings.HasPrefix(heading, "**") })
			var events strings.Builder
			for _, row := range want {
				events.WriteString(strings.Join(row[:inputs], ",") + "\n")
			}
			got := backfill(t, parts[2], events.String())
			if !slices.EqualFunc(got, want, func(got, want []string) bool { return slices.EqualFunc(got, want, isShownAs) }) {
				t.Errorf("backfill gives\n%q\nthe page shows\n%q", got, want)
			}
		})
	}
}

// cellsOf reads a Markdown table.
func cellsOf(markdown string) (rows [][]string) {
	for line := range strings.Lines(markdown) {
		cells := strings.Split(line, "|")
		cells = cells[1 : len(cells)-1]
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if cells[0] != "---" {
			rows = append(rows, cells)
		}
	}
	return rows
}

// isShownAs allows the page to round a number, by less than 1%.
func isShownAs(cell, shown string) bool {
	got, gotErr := strconv.ParseFloat(cell, 64)
	want, wantErr := strconv.ParseFloat(shown, 64)
	if gotErr != nil || wantErr != nil {
		return cell == strings.Trim(shown, "*")
	}
	_, decimals, _ := strings.Cut(shown, ".")
	return strconv.FormatFloat(got, 'f', len(decimals), 64) == shown && math.Abs(got-want) <= 0.01*want
}

func backfill(t *testing.T, yaml, events string) [][]string {
	c, err := config.Parse("cookbook.yaml", []byte(yaml))
	must(t, err)
	must(t, c.RequireFiles())
	input := filepath.Join(t.TempDir(), "events.csv")
	must(t, os.WriteFile(input, []byte(events), 0o600))
	var output strings.Builder
	files := batch.Files{Input: input, Output: table.Output{Path: table.Stdio, Stdout: &output}}
	_, err = batch.Backfill{Files: files, Spec: c.Spec(), Times: codec.TimeOptions(c.Times())}.Run(t.Context())
	must(t, err)
	rows, err := csv.NewReader(strings.NewReader(output.String())).ReadAll()
	must(t, err)
	return rows
}
