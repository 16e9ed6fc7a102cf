package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/expr"
)

// mark stands in a test's YAML just before the character that an error must point at.
const mark = "‸"

func unmarked(yaml string) []byte { return []byte(strings.Replace(yaml, mark, "", 1)) }

func wantErrorAtMark(t *testing.T, yaml string, err error, want string) {
	t.Helper()
	before, _, _ := strings.Cut(yaml, mark)
	lines := strings.Split(before, "\n")
	place := fmt.Sprintf("c.yaml:%d:%d: ", len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1)
	if !errors.As(err, new(*config.Error)) || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.300s\n got %v\nwant %s... %s", yaml, err, place, want)
	}
}

func wantErrorsAtMarks(t *testing.T, cases map[string]string) {
	t.Helper()
	for yaml, want := range cases {
		_, err := config.Parse("c.yaml", unmarked(yaml))
		wantErrorAtMark(t, yaml, err, want)
	}
}

func TestAMistakeIsFoundUnderEveryKey(t *testing.T) {
	const labelled = counting + "event: {id: id}\ntargets:\n  y:\n    field: y\n    labels:\n      horizon: 1d\n      "
	wantErrorsAtMarks(t, map[string]string{
		counting + `event: {where: op ‸= "d"}`:                   "event.where: = is not an operator; write ==",
		counting + "fields:\n  a: x > 1 ‸AND y":                  "fields.a: AND is not an operator; write and",
		counting + "fields:\n  email: lower(‸email)":             "may not hide a real one",
		counting + "fields:\n  a: ‸b + 1\n  b: x":                "b is derived further down",
		labelled + "where: x ‸<> 1":                              "targets.y.labels.where: <> is not an operator; write !=",
		labelled + "fields: {y: ‸lowr(x)}":                       "targets.y.labels.fields.y: there is no function lowr; did you mean lower?",
		feature(`kind: count, by: [a], where: x ‸IS NULL`):       "features[0].where: IS is not an operator; write x == null",
		feature(`expr: ‸lower(x)`):                               "features[0].expr: this gives text",
		feature(`expr: 1 + ‸f`):                                  "f is this feature's own name",
		"features: [{name: a, expr: ‸b}, {name: b, expr: x}]":    "b is a later feature",
		counting + "event: {where: ‸n > 1}":                      "n is a feature, and only a feature's expr can read one",
		"features: [{name: a, expr: x}, {name: b, expr: x ‸=1}]": "features[1].expr",
	})
}

func TestTheColumnIsRightInEveryStyleOfYAML(t *testing.T) {
	const where = counting + "event:\n  where: "
	cases := map[string]string{}
	for _, written := range []string{
		`a == 1 and b ‸= 2`,
		`'a == ''x'' and b ‸= 2'`,
		`"a == \"\u00e9\\\\\" and\tb ‸= 2"`,
		`a == "é日本" and b ‸= 2   # why`,
		`&shared a == 1 and b ‸= 2`,
		`!!str a == 1 and b ‸= 2`,
		"a == 1\n    and b ‸= 2",
		"# why\n    a == 1 and b ‸= 2",
		"|\n    a == 1\n    and b ‸= 2\n",
		">-\n    a == 1\n\n    and b ‸= 2\n",
		"a == 1\r\n    and b ‸= 2\r\n",
		// The characters of a variable are not in the file, so the error is at the start.
		`‸${UNSET_IN_TESTS:-a == 1} and b = 2`,
	} {
		cases[where+written] = "write =="
	}
	wantErrorsAtMarks(t, cases)
}

func TestWhatYAMLWouldMisreadIsNamed(t *testing.T) {
	const where = counting + "event:\n  where: "
	wantErrorsAtMarks(t, map[string]string{
		feature(`expr: min(a‸, b)`):                            "YAML takes this comma for the end of the value; put the expression in single quotes: expr: 'min(a, b)'",
		feature(`expr: max(a‸, 1) / b, empty: 0`):              "expr: 'max(a, 1) / b'",
		feature(`expr: km(a‸, b, c, d)`):                       "expr: 'km(a, b, c, d)'",
		feature(`expr: a > 1‸,000`):                            "comma",
		counting + `fields: {d: after(email‸, "@"), e: x}`:     `d: 'after(email, "@")'`,
		counting + `fields: {d: after(email‸, '@')}`:           `d: 'after(email, ''@'')'`,
		feature(`kind: count, by: [a], where: x in ‸[1, 2]`):   "where: 'x in [1, 2]'",
		where + `a ? b ‸: c`:                                   "where: 'a ? b : c'",
		where + `"ok‸" == status`:                              "put the whole expression in single quotes",
		where + "‸!ok\n":                                       "write not",
		counting + "fields:\n  big: amount > 5 ? 1 ‸: 0 # why": "big: 'amount > 5 ? 1 : 0'",
	})
}

func TestExpressionsThatYAMLReadsWholeNeedNoQuotes(t *testing.T) {
	for _, source := range []string{`min(a, b) > 1`, `x in [1, 2]`, `status == "a, b"`, `a?b:c`, `-a < 1`} {
		equal(t, "where", parse(t, counting+"event:\n  where: "+source).Spec().Where, source)
	}
	// Here where and expr are names that the user chose.
	parse(t, counting+"targets: {where: {field: a}, expr: {field: b}, fields: {field: c, type: binary}}")
}

func TestTheLimitsOnExpressions(t *testing.T) {
	const where = counting + "event:\n  where: "
	nested := func(depth int) string { return strings.Repeat("(", depth) + "a" + strings.Repeat(")", depth) }
	longest := strings.Repeat("a", expr.MaxLength)
	parse(t, where+longest)
	parse(t, where+nested(expr.MaxDepth))
	wantErrorsAtMarks(t, map[string]string{
		where + longest + "‸a": "longer than the limit of 8192 characters",
		where + strings.Replace(nested(expr.MaxDepth+1), "(a", "‸(a", 1): "deeper than the limit of 128",
	})
}

func TestAFieldThatDoesNotFitTheInputIsLocated(t *testing.T) {
	const labelled = counting + "event: {id: id, where: kind == 1}\ntargets: {y: {field: y, labels: {horizon: 1d, where: ‸kind == 2}}}"
	missing := func(name string) error { return expr.Missing(name, errors.New("no such column")) }
	for _, c := range []struct {
		yaml string
		err  error
		want string
	}{
		{feature("expr: 2 * ‸amout"), missing("amout"), "features[0].expr: no such column"},
		{feature("expr: status == ‸declined"), missing("declined"), `if it is text, write "declined"`},
		{"features: [{name: usual, expr: x}, {name: r, expr: x / ‸usaul}]", missing("usaul"), "did you mean usual"},
		{"features: [{name: n, kind: count, by: [], window: [1h, 1d]}, {name: r, expr: ‸n / 2}]", missing("n"), "name one, as in n_1h"},
		{counting + "fields:\n  ‸card: lower(pan)", expr.Hides("card"), "rename the derived one"},
		{labelled, expr.InLabels(missing("kind")), "targets.y.labels.where"},
	} {
		wantErrorAtMark(t, c.yaml, parse(t, string(unmarked(c.yaml))).LocateField(c.err), c.want)
	}
	for name, hinted := range map[string]bool{"lower(email)": true, "amount * 2": true, "Zip Code": false, "user-id": false, "Amount (USD)": false} {
		err := parse(t, counting).LocateField(missing(name))
		if strings.Contains(err.Error(), "name it under fields") != hinted {
			t.Errorf("by: [%s] gives: %v", name, err)
		}
	}
}

func TestTheLeakGuardRefusesWhatIsNotYetKnown(t *testing.T) {
	const (
		fields = "fields:\n  disputed: disputed_at != null\n  clean: not disputed\n  gap: seconds(disputed_at) - seconds(at)\n"
		known  = fields + "targets: {fraud: {field: disputed, known_at: disputed_at, default: 0}}\n"
		late   = "targets: {fraud: {field: y, delay: 1d}}\n"
	)
	wantErrorsAtMarks(t, map[string]string{
		late + feature("expr: 1 + ‸y"):                                      "y is not yet known at the event's time",
		late + counting + "event: {where: ‸y == 0}":                         "event.where: y is not yet known",
		known + feature("expr: ‸disputed_at != null"):                       "learn from the label with of: fraud",
		known + feature("kind: count, by: [a], where: a and ‸clean"):        "clean reads disputed, which is not yet known",
		known + feature("expr: ‸gap"):                                       "gap reads disputed_at, which",
		feature("expr: ‸raw") + "fields: {y: raw == 1}\n" + late:            "raw is not yet known",
		late + feature(`expr: '‸field("y")'`) + "event: {time: at, id: id}": "y is not yet known",
	})
	for yaml, want := range map[string]string{
		late + feature("kind: sum, by: [a], field: y"):       "features[0].field: y is not yet known",
		late + feature("kind: count, by: [a], read_by: [y]"): "features[0].read_by: y is not yet known",
		known + feature("kind: count, by: [a, clean]"):       "features[0].by: clean reads disputed",

		counting + "targets: {fraud: {field: y, known_at: k, default: 0, weight: y}}": "targets.fraud.weight: y is not yet known",
	} {
		_, err := config.Parse("c.yaml", []byte(yaml))
		wantError(t, err, want)
	}
}

func TestTheLeakGuardAllowsWhatIsKnown(t *testing.T) {
	for _, yaml := range []string{
		// A label's time may be derived from the event's.
		"event: {time: at}\nfields: {due: seconds(at) + days * 86400}\ntargets: {y: {field: y, known_at: due}}\n" + feature("expr: hour(at)"),
		// Another target says that the amount is known at once.
		"targets: {now: {field: x, type: continuous}, later: {field: x, type: continuous, delay: 1d}}\n" + feature("expr: x"),
		// With no default, the weight is not used until the label is known.
		"targets: {y: {field: y, known_at: k, weight: y}}\n" + counting,
		// A real field in by has always been allowed.
		"targets: {y: {field: y, delay: 1d}}\n" + feature("by: [y]"),
		// In an expr, a feature's name goes before a field's.
		"targets: {t: {field: y, delay: 1d}}\nfeatures: [{name: y, by: [a], output: false}, {name: g, expr: y}]",
	} {
		parse(t, yaml)
	}
}
