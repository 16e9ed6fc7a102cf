package lookalike

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/finding"
)

// A field with more values than mostValues is then watched only for nulls and
// rounded numbers, as is any text longer than longestValue.
const (
	mostValues   = 10_000
	longestValue = 128
)

// slip is how a value differs from what was meant.
type slip int

const (
	noSlip slip = iota
	otherText
	otherCase // no slip among ids whose case matters
	nullWord
	wordNA // no slip among other codes
	roundedNumber
	slips
)

// field watches the values of one field.
type field struct {
	name string
	// isKey is true of a category or an id, and learns of a category.
	isKey, learns bool
	// usual has, by its folded text, the spelling that others are held to.
	usual map[string]spelling
	// seen has the verdict on each value so far, so that few are folded.
	seen map[string]slip
	// nullsOnly is true if other values need not be looked up.
	// Once rows come, it and hasCodes only ever turn true.
	nullsOnly, hasCodes atomic.Bool
	harmless            harmlessSet

	innerCapitals int
	found         [slips]finding.Finding
}

// spelling is a text, and where it is from, in words that follow it.
type spelling struct{ text, from string }

func newField(name string) *field {
	f := &field{name: name, usual: map[string]spelling{}, seen: map[string]slip{}}
	f.nullsOnly.Store(true)
	return f
}

// expect takes a spelling as right.
func (f *field) expect(text []byte, from string) {
	if _, known := f.seen[string(text)]; !known && hasInnerCapital(text) {
		f.innerCapitals++
	}
	f.seen[string(text)] = noSlip
	f.noteCode(text)
	if len(text) > 0 {
		f.nullsOnly.Store(false)
	}
	// To name a word for null, as its cure does, is not to ask for null.
	if folded := fold(text); f.learns || folded != "" || len(text) == 0 {
		f.usual[folded] = spelling{string(text), from}
	}
}

func (f *field) noteCode(text []byte) {
	if !f.hasCodes.Load() && isCode(text) {
		f.hasCodes.Store(true)
	}
}

func (f *field) look(text []byte, place func() string) {
	f.noteCode(text)
	verdict := noSlip
	switch {
	case f.isKey && isRounded(text):
		verdict = roundedNumber
	case len(text) > longestValue, f.nullsOnly.Load() && !isNull(text):
	default:
		var known bool
		verdict, known = f.seen[string(text)]
		if !known {
			verdict = f.judge(text)
			f.seen[string(text)] = verdict
			if len(f.seen) >= mostValues {
				f.nullsOnly.Store(true)
			}
		}
		if verdict == noSlip {
			f.harmless.add(text)
		}
	}
	if verdict == noSlip {
		return
	}
	if f.found[verdict].Count == 0 {
		f.found[verdict] = f.describe(verdict, text, place())
	}
	f.found[verdict].Count++
}

// judge takes a value that is new.
func (f *field) judge(text []byte) slip {
	if hasInnerCapital(text) {
		f.innerCapitals++
	}
	folded := fold(text)
	usual, known := f.usual[folded]
	switch {
	case !known:
		if f.learns {
			f.usual[folded] = spelling{string(text), "in an earlier row"}
		}
		return noSlip
	case string(text) == "NA" || usual.text == "NA":
		return wordNA
	case folded == "":
		return nullWord
	case !strings.EqualFold(string(text), usual.text):
		return otherText
	case f.learns && len(text) == 1:
		return noSlip // codes of one letter often use both cases
	case f.learns && isNumberOrTruth(folded):
		return noSlip // package advice judges those, on topics too
	}
	return otherCase
}

func (f *field) describe(verdict slip, text []byte, place string) finding.Finding {
	usual := f.usual[fold(text)]
	source := expr.FieldSource(f.name)
	described := finding.Finding{Subject: f.name, Noun: "row", Example: fmt.Sprintf("%s at %s", show(string(text)), place)}
	switch verdict {
	case roundedNumber:
		described.Kind = finding.RoundedID
		described.Problem = fmt.Sprintf("field %s has long numbers with an exponent, which have likely lost digits, so that different ones count as one", f.name)
		described.Cure = "export it again, and keep it as text in any spreadsheet or data frame on the way"
	case nullWord, wordNA:
		described.Kind = finding.NullAsText
		described.Problem = fmt.Sprintf("field %s has text that stands for null, but counts as a value", f.name)
		described.Cure = "export nulls as empty cells, or " + derive(fmt.Sprintf("%s == %q ? null : %[1]s", source, cmp.Or(string(text), usual.text)))
		if len(text) == 0 {
			described.Example += fmt.Sprintf(", and %s %s", show(usual.text), usual.from)
		}
	default:
		described.Kind = finding.Lookalike
		described.Problem = fmt.Sprintf("field %s has texts that look alike, but count as different values", f.name)
		described.Example += fmt.Sprintf(", and %s %s", show(usual.text), usual.from)
		described.Cure = "give them one spelling, and save every file as UTF-8"
		if tidy := strings.ToLower(strings.TrimSpace(string(text))); isASCII(tidy) && tidy == strings.ToLower(strings.TrimSpace(usual.text)) {
			described.Cure = "give them one spelling, or " + derive(fmt.Sprintf("lower(trim(%s))", source))
		}
	}
	return described
}

// show quotes a text so that what the eye would miss in it can be seen.
func show(text string) string {
	if isASCII(text) {
		return cell.Quote([]byte(text))
	}
	return fmt.Sprintf("%+.64q", text)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
}

func derive(expression string) string {
	return fmt.Sprintf("derive a field under fields as '%s', and use that in its place", strings.ReplaceAll(expression, "'", "''"))
}

// findings leaves out what the field as a whole shows to be meant.
func (f *field) findings() (found finding.List) {
	caseMatters := f.innerCapitals > 2+len(f.seen)/10 // a few are brands and surnames
	for verdict, mistake := range f.found {
		isMeant := slip(verdict) == otherCase && caseMatters || slip(verdict) == wordNA && f.hasCodes.Load()
		if mistake.Count > 0 && !isMeant {
			found.Add(mistake)
		}
	}
	return found
}
