package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

func TestEveryKeyOfTheLanguageReachesTheSpec(t *testing.T) {
	const text = `
event: {time: created_at, id: payment_id, time_zone: Europe/Paris, where: 'op != "d"'}
fields:
  domain: after(lower(email), "@")
  disputed: disputed_at != null
targets:
  fraud: {field: disputed, known_at: disputed_at, default: false, default_after: 1h}
  refund:
    field: whole
    labels: {time: at, horizon: 1d, where: kind == "refund", fields: {whole: share >= 1}}
features:
  - {name: since_fraud, kind: since_last, by: [shop], of: fraud, label: 1, empty: -1}
  - {name: declines, kind: count, by: [card], where: 'status == "declined"', window: [1h, 24h], ties: seen}
  - {name: p90, kind: quantile, q: 0.9, field: amount, by: [domain], offset: 1d, output: false}
  - {name: received, kind: sum, field: amount, by: [payee], read_by: [payer]}
  - {name: at_night, expr: 'hour(created_at) < 6 ? amount / p90 : declines_24h', empty: 0}
`
	declines := func(name string, window time.Duration) encoder.Feature {
		return encoder.Feature{Name: name, Kind: encoder.Count, By: []string{"card"}, Where: `status == "declined"`, Window: window, SeesTies: true}
	}
	equal(t, "spec", parse(t, text).Spec(), encoder.Spec{
		Time: "created_at", ID: "payment_id", Where: `op != "d"`, Times: &encoder.Times{Zone: "Europe/Paris"},
		Derived: []encoder.Derived{{Name: "domain", Expr: `after(lower(email), "@")`}, {Name: "disputed", Expr: "disputed_at != null"}},
		Targets: []encoder.Target{
			{Name: "fraud", Type: encoder.Binary, Field: "disputed", KnownAt: "disputed_at", Default: new(0.0), DefaultAfter: time.Hour},
			{
				Name: "refund", Type: encoder.Binary, Field: "whole", LabelFields: []encoder.Derived{{Name: "whole", Expr: "share >= 1"}},
				Stream: &encoder.Stream{ID: "payment_id", Time: "at", Where: `kind == "refund"`, Horizon: day, Early: time.Hour},
			},
		},
		Features: []encoder.Feature{
			{Name: "since_fraud", Kind: encoder.SinceLast, By: []string{"shop"}, Of: "fraud", Label: new(1.0), Empty: new(-1.0)},
			declines("declines_1h", time.Hour),
			declines("declines_24h", day),
			{Name: "p90", Kind: encoder.Quantile, Q: 0.9, Field: "amount", By: []string{"domain"}, Offset: day, Hidden: true},
			{Name: "received", Kind: encoder.Sum, Field: "amount", By: []string{"payee"}, ReadBy: []string{"payer"}},
			{Name: "at_night", Expr: "hour(created_at) < 6 ? amount / p90 : declines_24h", Empty: new(0.0)},
		},
	})
	if err := validator(t)(text); err != nil {
		t.Errorf("the JSON Schema: %v", err)
	}
}

// feature is a config of one line, with one feature.
func feature(keys string) string { return "features: [{name: f, " + keys + "}]\n" }

func TestMistakesInFeaturesNameTheKeyAndTheCure(t *testing.T) {
	const (
		defaulted = "targets: {y: {field: y, known_at: k, default: 0}}\n"
		classes   = "targets: {y: {field: y, type: multiclass, classes: [a, b]}}\n"
	)
	for yaml, want := range map[string]string{
		feature("kind: count, by: [a], window: []"):                       "window: is an empty list",
		feature("kind: count, by: [a], window: [1h, soon]"):               `window: "soon"`,
		feature("kind: count, by: [a], window: [1h, 0s]"):                 "window: must be at least 1us",
		feature("kind: count, by: [a], window: [1h, 1h]"):                 "features[0].name: f_1h is already taken",
		feature("kind: count, by: [a], read_by: []"):                      "read_by: must list as many fields as by, which has 1",
		feature("kind: count, by: [a], ties: yes"):                        `ties: "yes" is not one of seen`,
		feature("kind: count, by: [a], ties: seen, offset: 1h"):           "ties: cannot be combined with offset",
		feature("kind: count, by: [a], q: 0.5"):                           "q: applies only to kind: quantile",
		feature("kind: count, by: [a], output: false"):                    "there is nothing to write",
		feature("kind: quantile, by: [a], field: x"):                      "q: quantile needs a share",
		feature("kind: quantile, by: [a], field: x, q: 50"):               "q: quantile needs a share",
		feature("kind: distinct, by: [a]"):                                "field: distinct needs the field",
		feature("kind: avg, by: [a]"):                                     "avg needs a target or a field",
		feature("kind: max, by: [a], field: x, half_life: 1d"):            "half_life: applies only to",
		feature("kind: streak, by: [a], field: x, window: 1d"):            "window: applies only to",
		feature("kind: since_last, by: [a], offset: 1d"):                  "offset: applies only to",
		feature("kind: since_last, by: [a], label: 1"):                    "label: chooses among a target's labels",
		feature("by: [a], field: x"):                                      "for a field's plain average use kind: avg",
		feature("expr: x, kind: sum"):                                     "kind: does not go with expr",
		feature("expr: x, by: []"):                                        "by: does not go with expr",
		feature("expr: x, where: y"):                                      "write CONDITION ? VALUE : null",
		feature("expr: x, empty: none"):                                   `empty: "none" is not a number`,
		feature("expr: ''"):                                               "the expression is empty",
		feature("kind: count, by: [a], where: ''"):                        "the expression is empty",
		target + feature("by: [a], ties: seen"):                           "which is a leak",
		target + feature("kind: since_last, by: [a], of: y, label: 2"):    "features[0].label: ",
		classes + feature("kind: avg, by: [a]"):                           "avg needs a binary or continuous target",
		defaulted + feature("kind: max, by: [a]"):                         "max cannot take back a label",
		defaulted + feature("by: [a], offset: 1d"):                        "offset: needs labels that stay",
		defaulted + feature("by: [a], forget_after: 1d"):                  "forget_after: a default of y can be replaced",
		defaulted + feature("by: [a], smoothing: auto"):                   "smoothing: auto cannot be combined",
		counting + "targets: {y: {field: y, default: 0}}":                 "c.yaml:2: targets.y.default: stands in until a label is known",
		counting + "targets: {y: {field: y, known_at: k, default: nope}}": `targets.y.default: "nope" is not a binary label`,

		// A list of windows must not shift the blame to another entry.
		"features:\n- {name: n, kind: count, by: [a], window: [1h, 1d]}\n- {name: m, kind: distinct, by: [a]}": "c.yaml:3: features[1].field",
	} {
		_, err := config.Parse("c.yaml", []byte(yaml))
		wantError(t, err, want)
	}
}

func TestAFileWithNoTimeRefusesWhatMeasuresIt(t *testing.T) {
	for keys, want := range map[string]string{
		"kind: since_last, by: [a]":              "features[0].kind: needs event.time",
		"kind: since_first, by: [a]":             "features[0].kind: needs event.time",
		"kind: count, by: [a], offset: 1d":       "features[0].offset: needs event.time",
		"kind: count, by: [a], window: [1h, 1d]": "features[0].window: needs event.time",
	} {
		wantError(t, parse(t, feature(keys)).RequireFiles(), want)
	}
}

func TestShardsTakeOnlyWhatOneShardCanAnswer(t *testing.T) {
	for keys, want := range map[string]string{
		"expr: amount > 5":                         "",
		"kind: count, by: [k, a], read_by: [k, b]": "",
		"kind: count, by: [k, a], read_by: [a, k]": "read_by: must name k in the place where by does",
		"kind: distinct, by: [a], field: k":        "by: must include k",
	} {
		err := parse(t, sharded+feature(keys)).RequireLive()
		if want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	const amount = "targets: {paid: {field: amount, type: continuous}}\n"
	for yaml, want := range map[string]string{
		amount + feature("by: [card]"):                   "c.yaml:2: features[0].smoothing: f is a mean of the continuous target paid",
		amount + feature("by: [card], window: [1h, 1d]"): "write kind: avg",
		amount + feature("by: [card], smoothing: 10"):    "",
		amount + feature("by: [card], prior: 50"):        "",
		amount + feature("by: [card], kind: avg"):        "",
		amount + feature("expr: amount * 2"):             "",
		target + feature("by: [card]"):                   "",
		target + feature("expr: 1 + y"):                  "c.yaml:2:32: features[0].expr: y tells the event's own label of target y",

		target + feature("expr: z") + "fields: {z: not y}": "z reads y, which tells the event's own label",

		target + feature("by: [card, y], window: [1h, 1d]"): "features[0].by: y tells the event's own label of target y",
		target + feature("by: [y], read_by: [card]"):        "",
		target + feature("by: [y], kind: count"):            "",

		feature("kind: count, by: [after.shop]"):                                       "after.shop is in a row of Debezium's, and event.where does not read op",
		feature("kind: count, by: []") + "event: {time: after.at, where: after.x > 0}": "each update of a row counts as one more event",
		feature("kind: count, by: [after.shop]") + `event: {where: op != "d"}`:         "",
		feature("kind: count, by: [after.shop]") + "event: {where: before.id == null}": "",
		feature("kind: count, by: [thereafter.shop]"):                                  "",
	} {
		warnings := parse(t, yaml).Warnings()
		if len(warnings) != min(len(want), 1) || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%swarns %v, want %q", yaml, warnings, want)
		}
	}
}
