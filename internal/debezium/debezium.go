// Package debezium knows the names that Debezium gives the fields of a change.
// Only messages depend on them: what is computed is all said by the config.
package debezium

import (
	"slices"
	"strings"
)

// SnapshotRead is the op of a row that was in its table before the connector started.
const SnapshotRead = "r"

// Envelope reports whether a field is in a change's new row, and returns what comes
// before "after.": nothing, or "payload." where Kafka Connect has wrapped the change.
func Envelope(field string) (prefix string, ok bool) {
	for _, prefix := range [...]string{"", "payload."} {
		if strings.HasPrefix(field, prefix+"after.") {
			return prefix, true
		}
	}
	return "", false
}

// OpIn returns the place of the field that says what kind of change a record is, or -1.
// That is op beside a new row, or __op in a change that has been flattened.
func OpIn(fields []string) int {
	for _, field := range fields {
		if prefix, ok := Envelope(field); ok {
			return slices.Index(fields, prefix+"op")
		}
	}
	return slices.IndexFunc(fields, func(field string) bool { return field == "__op" || field == "payload.__op" })
}
