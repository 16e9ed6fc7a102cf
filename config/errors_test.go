package config_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/config"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v\n   want a config error with %s", err, want)
	} else if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows a secret: %v", err)
	}
}

func aliasBomb() string {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := range 30 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [%s x]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return bomb.String()
}

const target = "targets: {y: {field: y}}\n"

var mistakes = []struct{ yaml, want string }{
	// The file as YAML.
	{"", "c.yaml: features: is missing"},
	{"# nothing\n", "c.yaml: features: is missing"},
	{"- a\n- b", "c.yaml: must be a mapping with keys among name, event"},
	{counting + "name: a\nname: b", `c.yaml:3: "name" is already set on line 2`},
	{"# a\r\n# b\r\nname: a\r\nnaame: b\r\n", "c.yaml:4: naame: unknown key; did you mean name?"},
	{counting + "---\nname: b", "c.yaml:3: a second YAML document"},
	{counting + "event:\n\ttime: t", "indent with spaces, not tabs"},
	{counting + "kafka:\n  brokers: [${BROKERS}]", `"${VAR}"`},
	{counting + "event: {time_format: %d/%m/%Y}", "starts with % in quotes"},
	{counting + "http: {token: \"hunter2}", "c.yaml:2: is not valid YAML"},
	{counting + "http: {token: *hunter2}", "c.yaml:2: this alias has no anchor"},
	{counting + "http:\n  token: !hunter2 x", "c.yaml:3: YAML tags are not supported"},
	{counting + "http: {token:hunter2}", "c.yaml:2: http.token: needs a colon and a space"},
	{"a: &a [*a]", "c.yaml:1: this alias has no anchor"},
	{"name: \xff", "is not UTF-8"},
	{aliasBomb(), "c.yaml:6: has more than 100000 values"},
	{"a: " + strings.Repeat("[", 100_000), "c.yaml:1: is nested more than 32 deep"},
	{strings.Repeat("- ", 100_000), "c.yaml:1: is nested more than 32 deep"},
	{strings.Repeat("#", config.MaxSize+1), "larger than the limit of 256KiB"},

	// Keys and values.
	{"features:\n- name: n\n  by: [a]\n  halfLife: 1d", "c.yaml:4: features[0].halfLife: unknown key; did you mean half_life?"},
	{counting + "colour: red", "c.yaml:2: colour: unknown key; the keys here are name, event, fields, times, targets"},
	{counting + "targets:\n  y:\n    horizon: 1d", "c.yaml:4: targets.y.horizon: is not a key here; move it to targets.NAME.labels.horizon"},
	{"features:\n- name: n\n  kind: count", "c.yaml:2: features[0].by: is missing; give the fields"},
	{"features:\n- name: n\n  by: card", "c.yaml:3: features[0].by: must be a list; write it in brackets"},
	{"features:\n  name: n", `c.yaml:1: features: must be a list; start each entry with "- "`},
	{"features: [{name: n, by: [null]}]", "features[0].by[0]: has no value"},
	{counting + "targets: [y]", `c.yaml:2: targets: must be a mapping`},
	{counting + "redis: redis://:hunter2@cache", "c.yaml:2: redis: must be a mapping with keys among url"},
	{counting + "shards:", "c.yaml:2: shards: has no value"},
	{counting + "shards: 0", "shards: must be at least 1"},
	{counting + "shards: 5000", "shards: must be at most 4096"},
	{counting + "shards: 2.5", `shards: "2.5" is not a whole number`},
	{counting + "shards: ${UNSET_ONE}", "c.yaml:2: shards: the environment variable UNSET_ONE is not set"},
	{counting + "http: {token: 'a${hunter2'}", "write $${ for the text itself"},
	{counting + "redis: {cluster: yes}", `redis.cluster: "yes" is neither true nor false`},
	{counting + "order: {late: rejct}", `order.late: "rejct" is not one of encode, reject; did you mean reject?`},
	{counting + "order: {wait: 5}", `order.wait: "5" is not a duration`},
	{counting + "order: {wait: -5s}", `order.wait: "-5s" is not a duration`},
	{counting + "order: {wait: 1M}", `order.wait: "1M" is not a duration`},
	{counting + "order: {wait: 1.5h}", "write 1h30m"},
	{counting + "order: {wait: 100000d100000d}", "longer than the limit of 292 years"},
	{counting + "limits: {memory: 1.5GB}", `limits.memory: "1.5GB" is not a size`},
	{counting + "limits: {memory: 99999999999TiB}", "is not a size"},
	{"features: [{name: n, kind: count, by: [], window: 0s}]", "features[0].window: must be at least 1us"},
	{counting + "event: {time_zone: Mars/Olympus}", "is not an IANA zone"},
	{counting + "event: {time_format: dd/MM/yyyy}", "is not a strftime pattern"},

	// Targets and features.
	{counting + "event: {dedupe: 1h}", "c.yaml:2: event.dedupe: needs event.id"},
	{counting + "targets:\n  y:", "c.yaml:3: targets.y.field: is missing"},
	{counting + "targets: {y: {field: y, labels: {horizon: 1d}}}", "targets.y.labels: needs event.id"},
	{counting + "targets: {y: {field: y, labels: {topic: l}}}", "targets.y.labels.horizon: is missing"},
	{counting + "targets: {y: {field: y, labels: {horizon: 1d, value: 1}}}", "labels.value: stands in for field"},
	{counting + "event: {id: i}\ntargets: {y: {field: y, labels: {horizon: 1d, default: good}}}", `"good" is not a binary label`},
	{counting + "event: {id: i}\ntargets: {y: {field: y, type: multiclass, classes: [a, b], labels: {horizon: 1d, default: 0}}}", `"0" is not one of the classes [a, b]`},
	{counting + "event: {id: i}\ntargets:\n  y:\n    field: y\n    labels:\n      horizon: 1d\n      default: 2", "c.yaml:8: targets.y.labels.default: label 2 is not 0 or 1"},
	{counting + "targets:\n  y: {field: y, type: multiclass}", "c.yaml:3: targets.y.classes: a multiclass target needs"},
	{target + "features:\n- {name: a, by: []}\n- {name: a, by: []}", "c.yaml:4: features[1].name: a is already taken"},
	{target + "features:\n- name: a\n  by: []\n  window: 1d\n  half_life: 1d", "c.yaml:6: features[0].half_life: cannot be combined"},
	{target + "features: [{name: a, by: [], smoothing: .nan}]", "is neither a number nor auto"},
	{target + "features: [{name: region, by: []}, {name: b, by: [], prior: regoin}]", `features[1].prior: there is no feature "regoin"; did you mean region?`},
	{"features: []", "c.yaml:1: features: there are none"},

	// Times, and fields from outside a record's value.
	{counting + "event: {time: [Date, Time of day]}", `event.time: names one field; to make a time from several, derive fields: {at: 'concat(Date, " ", field("Time of day"))'}`},
	{counting + "event: {time: t, time_zone: TimeZone}", `derive fields: {at: 'concat(t, " ", TimeZone)'}`},
	{counting + "event: {time: created}\ntimes: {craeted: {unit: s}}", "c.yaml:3: times.craeted: is not read as a time; did you mean created?"},
	{counting + "event: {time: t}\ntimes: {reported: {unit: s}}", "labels.times for label records"},
	{counting + "event: {time: t}\ntimes: {t: {}}", "times.t: needs a unit, a format or a zone"},
	{counting + "event: {time: t}\ntimes: {t: {zone: Mars/Base}}", "times.t.zone: \"Mars/Base\" is not an IANA zone"},
	{counting + "event: {time: t}\ntimes: {t: {format: YYYY}}", "times.t.format: \"YYYY\" is not a strftime pattern"},
	{counting + "targets: {y: {field: y, labels: {time_unit: ms}}}", "write times: {FIELD: {unit: ...}}, with the field that labels.time names"},
	{counting + "event: {from: {a: headers.a}}", "event.from.a: \"headers.a\" is not a part of a record; write key, key.FIELD or header.NAME"},
	{counting + "event: {from: {a: header.a as framed}}", "write text, integer or bytes"},
	{counting + "event: {from: {a: key.a as integer}}", "write just key.a"},
	{counting + "event: {from: {a: key}}\nfields: {a: b}", "event.from.a: is also a derived field"},
	{counting + "event: {id: i, from: {i: key}}\ntargets: {y: {field: y, labels: {topic: t, horizon: 1d, from: {i: key.i}}}}\nkafka: {input: t}", "comes from key.i elsewhere"},

	// Connections.
	{counting + "kafka: {brokers: [localhost]}", "kafka.brokers: address 1 is not HOST:PORT"},
	{counting + "kafka: {brokers: ['a:1', 'kafka://u:hunter2@b:1']}", "kafka.brokers: address 2 is not HOST:PORT"},
	{counting + "kafka: {replication_factor: 0}", "or -1 for the broker's default"},
	{counting + "kafka: {schema_registry: 'localhost:8081'}", "is not a URL such as http://HOST:PORT"},
	{counting + "kafka: {schema_registry: 'http://u:1/hunter2@r'}", "needs percent-encoding"},
	{counting + "redis: {url: 'redis://:hunter2#x@cache'}", "needs percent-encoding"},
	{counting + "redis: {url: 'redis://cache?password=hunter2'}", "takes no ? or # part"},
	{counting + "redis: {url: 'redis://cache/hunter2'}", "a database number"},
	{counting + "redis: {url: 'redis://:hunter2@cache', password: hunter2}", "keep one"},
	{counting + "redis: {url: 'redis://cache', tls: {ca_file: ca.pem}}", "redis.tls: has no effect, as redis.url is not encrypted; start that with rediss://"},
	{counting + "redis: {url: 'rediss://cache', tls: {enabled: false}}", "redis.tls.enabled: is false"},
	{counting + "http: {token: hunter2, token_file: t}", "http.token: is also given as token_file"},
	{counting + "http: {listen: 9464}", "http.listen: is not HOST:PORT"},
}

func TestMistakesNameTheLineAndTheCure(t *testing.T) {
	for _, tc := range mistakes {
		t.Run(tc.want, func(t *testing.T) {
			_, err := config.Parse("c.yaml", []byte(tc.yaml))
			wantError(t, err, tc.want)
		})
	}
}

func TestLoadRefusesWhatIsNoConfig(t *testing.T) {
	dir := t.TempDir()
	big := filepath.Join(dir, "data.csv")
	write(t, big, strings.Repeat("a,b\n", config.MaxSize))
	for path, want := range map[string]string{dir: "is a directory", dir + "/c.yaml": "c.yaml: cannot read the config: no such file", big: "is it the right file?"} {
		_, err := config.Load(path)
		wantError(t, err, want)
	}
}

func TestRequireFiles(t *testing.T) {
	for yaml, want := range map[string]string{
		"features: [{name: n, kind: count, by: [], window: 1d}]":                              "c.yaml:1: features[0].window: needs event.time",
		counting + "event: {id: i, dedupe: 1h}":                                               "event.dedupe: needs event.time",
		counting + "targets: {y: {field: y, delay: 1s}}":                                      "targets.y.delay: needs event.time",
		counting + "targets: {y: {field: y, known_at: k}}":                                    "targets.y.known_at: needs event.time",
		counting + "event: {time: t, id: i}\ntargets: {y: {field: y, labels: {horizon: 1d}}}": "c.yaml:3: targets.y.labels.time: is missing",
	} {
		wantError(t, parse(t, yaml).RequireFiles(), want)
	}
}

func TestRequireLive(t *testing.T) {
	const live = `name: risk
event: {id: id}
targets: {y: {field: y, labels: {topic: labels, horizon: 1d}}}
features:
  - {of: y, name: card_risk, by: [card], prior: 0.01}
  - {of: y, name: pair_risk, by: [shop, card], prior: card_risk}
shards: 4
partitioned_by: card
kafka: {brokers: ["k:1"], input: in, output: out, schema_registry: "http://r"}
redis: {url: "redis://r/0"}
`
	equal(t, "RequireLive", parse(t, live).RequireLive(), nil)
	const kafka, redis = "kafka: {", "redis: {"
	for _, tc := range []struct{ from, to, want string }{
		{"name: risk", "", "c.yaml: name: is missing"},
		{"name: risk", "name: a}b", "c.yaml:1: name: goes into topic names"},
		{`brokers: ["k:1"], `, "", "c.yaml:9: kafka.brokers: is missing"},
		{"k:1", "${UNSET_ONE}", "c.yaml:9: kafka.brokers[0]: the environment variable UNSET_ONE"},
		{`, schema_registry: "http://r"`, "", "kafka.schema_registry: is missing"},
		{`schema_registry: "http://r"`, "schema_file: s.avsc", "targets.y.labels.schema_file: is missing"},
		{"input: in, ", "", "kafka.input: is missing"},
		{"input: in", "input: a/b", `kafka.input: "a/b" is not a topic name`},
		{"output: out", "output: in", "kafka.output: in is already the topic for the events to encode"},
		{"output: out", "output: risk-journal", "kafka.output: risk-journal is already the topic for the journal"},
		{"input: in", "input: risk-rejected", "kafka.dead_letter: risk-rejected is already the topic"},
		{"topic: labels", "topic: out", "c.yaml:3: targets.y.labels.topic: out is already the topic"},
		{"targets: {", "targets: {z: {field: z, labels: {topic: labels, time: t, horizon: 1d}}, ", "targets.y.labels.time: differs from that of another"},
		{"topic: labels, ", "", "targets.y.labels.topic: is missing"},
		{"name: pair_risk", "name: pair-risk", `c.yaml:6: features[1].name: the output field "pair-risk" is not an Avro name`},
		{"name: pair_risk", "name: streamenc_late", "rename the feature or change kafka.field_prefix"},
		{kafka, kafka + "field_prefix: 2nd, ", "cannot begin an Avro field name"},

		{"partitioned_by: card", "", "c.yaml:7: shards: needs partitioned_by"},
		{"[shop, card]", "[shop]", "c.yaml:6: features[1].by: must include card"},
		{", prior: 0.01", "", "c.yaml:5: features[0].prior: a running prior needs totals over all categories"},
		{"prior: 0.01", "prior: 0.01}\n  - {name: f, by: [card], kind: frequency", "features[1].kind: frequency needs totals"},
		{"prior: card_risk", "kind: woe", "second pipeline fed through kafka.output_key"},
		{", labels: {topic: labels, horizon: 1d}}}\nfeatures:", "}}\nfeatures:\n  - {name: a, by: [card], prior: 0, smoothing: auto}", "features[0].smoothing: auto needs the variance"},

		{kafka, kafka + "tls: {cert_file: c.pem}, ", "kafka.tls: mutual TLS needs both"},
		{kafka, kafka + "sasl: {username: u, password: hunter2}, ", "kafka.sasl.mechanism: is missing"},
		{kafka, kafka + "sasl: {mechanism: plain, username: u}, ", "plain needs username, and password or password_file"},
		{kafka, kafka + "sasl: {mechanism: plain, username: u, password_file: gone}, ", "kafka.sasl.password_file: cannot read the secret in gone: no such file"},
		{kafka, kafka + "sasl: {mechanism: oauthbearer}, ", "needs exactly one of token, token_file and oauth"},
		{kafka, kafka + "sasl: {mechanism: oauthbearer, oauth: {client_id: c}}, ", "needs token_url and client_id"},
		{kafka, kafka + "registry: {token: hunter2, username: u}, ", "kafka.registry.token: cannot be combined"},
		{`url: "redis://r/0"`, "", "c.yaml:10: redis.url: is missing"},
		{"redis://r/0", "redis://u@r", "redis.password: is missing"},
		{`r/0"`, `r/10", cluster: true`, "a cluster has only database 0"},
		{redis, redis + "cluster: true, sentinel: {master: m}, ", "cannot be combined with sentinel"},
		{redis, redis + "addrs: ['b:1'], ", "redis.addrs: needs cluster: true or sentinel.master"},
		{redis, "http: {tls: {cert_file: c, key_file: '-----BEGIN hunter2'}}\n" + redis, "http.tls.key_file: holds the key itself"},
		{redis, "http: {tls: {cert_file: c.pem}}\n" + redis, "http.tls: needs both cert_file and key_file"},
		{redis, "http: {tls: {cert_file: '${UNSET_ONE:-}', key_file: '${UNSET_ONE:-}'}}\n" + redis, "http.tls: needs both"},
		{redis, "http: {tls: {cert_file: c, key_file: k, client_ca_file: '${UNSET_ONE:-}'}}\n" + redis, "http.tls.client_ca_file: is empty"},
		{redis, "http: {token: '${UNSET_ONE:-}'}\n" + redis, "http.token: is empty"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			wantError(t, parse(t, strings.Replace(live, tc.from, tc.to, 1)).RequireLive(), tc.want)
		})
	}
}

// FuzzParse checks that any text gives a config or an [*config.Error], never a panic.
func FuzzParse(f *testing.F) {
	for _, tc := range mistakes {
		if len(tc.yaml) < 1000 {
			f.Add(tc.yaml)
		}
	}
	f.Fuzz(func(t *testing.T, yaml string) {
		if strings.Contains(yaml, "_file") {
			t.Skip("would open files that the fuzzer names")
		}
		c, err := config.Parse("c.yaml", []byte(yaml))
		if err == nil {
			equal(t, "Validate", c.Spec().Validate(), nil)
			err = errors.Join(c.RequireFiles(), c.RequireLive())
		}
		if err != nil && !errors.As(err, new(*config.Error)) {
			t.Errorf("error %v is not a config error", err)
		}
	})
}
