package feed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/recordpart"
)

// isPlainKey reports whether a part of a record is its key as publish writes one.
func isPlainKey(text string) bool {
	part, err := recordpart.Parse(text)
	return err == nil && part.Header == "" && (part.As == recordpart.Text || part.As == recordpart.Bytes)
}

// fieldInKey returns the field that the config takes from such a key, or "".
func fieldInKey(from config.From) string {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if isPlainKey(from[name]) {
			return name
		}
	}
	return ""
}

// unwrittenParts has a finding for each field that the pipeline will seek where publish does not put it.
func unwrittenParts(from config.From, key string, rows int64) (found finding.List) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if rows > 0 && (name != key || !isPlainKey(from[name])) {
			found.Add(finding.Finding{
				Kind: finding.AlwaysMissing, Subject: name, Count: rows, Noun: "row",
				Problem: fmt.Sprintf("the config takes field %s from %s, and publish will not put it there", name, from[name]),
				Cure:    "it writes no headers, and only a key that is one field's text, so leave the field out of from, or use another producer",
			})
		}
	}
	return found
}
