package folder

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// nullValue is how Hive, Spark and Arrow name the folder of rows that have no value.
const nullValue = "__HIVE_DEFAULT_PARTITION__"

var escapes = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// unescape leaves a % alone unless two digits follow, as Hive does and net/url does not.
func unescape(text string) []byte {
	return escapes.ReplaceAllFunc([]byte(text), func(escape []byte) []byte {
		b, _ := hex.DecodeString(string(escape[1:])) // the pattern has checked it
		return b
	})
}

func isPartition(name string) bool { return strings.Index(name, "=") > 0 }

// Partitions returns the values that the folders named KEY=VALUE on a path give,
// with their columns' names as keys. Of two for one column, the inner counts.
//
// A value is a number only if that keeps its spelling: 007 stays text, as in CSV.
func Partitions(folder string) (values []datum.Datum) {
	for name := range strings.SplitSeq(folder, string(filepath.Separator)) {
		if !isPartition(name) {
			continue
		}
		key, text, _ := strings.Cut(name, "=")
		d := datum.Datum{Type: datum.StringType, Key: unescape(key), Bytes: unescape(text)}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
			d.SetWhole(n)
		}
		if text == nullValue || text == "" {
			d.Type = datum.NullType
		}
		values = slices.DeleteFunc(values, func(outer datum.Datum) bool { return bytes.Equal(outer.Key, d.Key) })
		values = append(values, d)
	}
	return values
}
