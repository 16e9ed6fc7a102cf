package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/streamenc/streamenc/config"
)

const (
	// maxName bounds the bytes of a field's name or a class, so that the config stays within its own limit.
	maxName = 500
	// Comments start at commentColumn, and warnings wrap at lineWidth.
	commentColumn, lineWidth = 48, 100
)

func (d *draft) line(format string, args ...any) { fmt.Fprintf(&d.text, format+"\n", args...) }

func (d *draft) setting(text, comment string) { d.line("%-*s # %s", commentColumn, text, comment) }

// warn writes a comment that the command also prints. Like any comment, it must
// have the user's text in quotes, or a line break there would end it.
func (d *draft) warn(indent, format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	d.warnings = append(d.warnings, warning)
	line := indent + "# WARNING:"
	for word := range strings.SplitSeq(warning, " ") {
		if len(line)+len(word) >= lineWidth {
			d.line("%s", line)
			line = indent + "#"
		}
		line += " " + word
	}
	d.line("%s", line)
}

func writable(text string) bool { return utf8.ValidString(text) && len(text) <= maxName }

var (
	plain = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// reserved are the words that some YAML reader takes for a null or a boolean.
	reserved = strings.Fields("null true false yes no on off y n")
)

// scalar spells text so that a config reads it back unchanged. Go's escapes are also YAML's.
func scalar(text string) string {
	if plain.MatchString(text) && !slices.Contains(reserved, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// expression spells one so that a config reads it back unchanged, and as plainly as YAML allows.
func expression(source string) string {
	return "'" + strings.NewReplacer("'", "''", "${", "$${").Replace(source) + "'"
}

func duration(d time.Duration) string { return config.Duration(d).String() }

func list(items ...string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = scalar(item)
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}

var (
	notInName = regexp.MustCompile(`\W+`)
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
)

// identifier keeps what an Avro name or a topic's can hold, which may be nothing.
func identifier(text string) string {
	const longest = 60
	name := strings.ToLower(notInName.ReplaceAllString(camelHump.ReplaceAllString(text, "${1}_$2"), "_"))
	return strings.Trim(name[:min(len(name), longest)], "_")
}

// namer names fields and features so that none of their columns is in the input or the output already.
type namer struct {
	taken map[string]bool
	// classes each give a feature one more column.
	classes []string
}

func newNamer(columns []*column) namer {
	n := namer{taken: map[string]bool{"streamenc_as_of": true, "streamenc_late": true}}
	for _, c := range columns {
		// Publishing gives a column with an awkward name one like the second.
		n.taken[c.Name] = true
		n.taken[identifier(c.Name)] = true
	}
	return n
}

func (n namer) take(base string) string {
	if base[0] <= '9' {
		base = "by_" + base
	}
	suffixes := []string{""}
	for _, class := range n.classes {
		suffixes = append(suffixes, "_"+class)
	}
	name := base
	for i := 2; slices.ContainsFunc(suffixes, func(suffix string) bool { return n.taken[name+suffix] }); i++ {
		name = fmt.Sprintf("%s_%d", base, i)
	}
	for _, suffix := range suffixes {
		n.taken[name+suffix] = true
	}
	return name
}
