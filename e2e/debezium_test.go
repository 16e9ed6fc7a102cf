package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// envelope is Debezium's, with a copy of the id in front for the tests' sake.
// In a file, %s adds what a topic has in the key and the headers.
const envelope = `{"type": "record", "name": "Envelope", "fields": [
	{"name": "id", "type": "string"},
	{"name": "after", "type": ["null", {"type": "record", "name": "Value", "fields": [
		{"name": "created", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
		{"name": "settled", "type": {"type": "long", "connect.name": "io.debezium.time.Timestamp"}},
		{"name": "amount", "type": {"type": "record", "name": "VariableScaleDecimal", "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}},
		{"name": "tags", "type": {"type": "map", "values": "string"}},
		{"name": "fraud", "type": "boolean"}]}]},
	{"name": "op", "type": "string"}, {"name": "ts_ms", "type": "long"}%s]}`

const envelopeFields = 4

const changeFeatures = `
event:
  time: after.created
  time_unit: us
  id: payment
  where: 'op in ["c", "r"]'
  tombstones: skip
  from: {payment: key.id, channel: header.channel}
targets:
  fraud:
    field: after.fraud
    labels: {topic: "${NAME}-in", where: 'op == "u"', time: ts_ms, times: {ts_ms: {unit: ms}}, horizon: 1d, default: 0}
  amount: {field: after.amount, type: continuous, known_at: after.settled}
features:
  - {name: shop_risk, by: [after.tags.shop], of: fraud}
  - {name: settled, kind: sum, by: [channel], of: amount}
`

// rowChange is one record of the table's topic. With no op, it is a tombstone.
type rowChange struct {
	op          string
	id          int
	created, at int64
	fraud       bool
}

// makeChanges gives a row each second, and to some an update or a delete. Changes reach the log 3 s late.
func makeChanges(rows int) (changes []rowChange) {
	random := rand.New(rand.NewPCG(7, 0))
	for id := range rows {
		now := dawn + int64(id)*1000
		insert := rowChange{op: "c", id: id, created: now, at: now + 3000}
		if id < 5 {
			insert.op = "r"
		}
		changes = append(changes, insert)
		old := random.IntN(id + 1)
		switch later := (rowChange{id: old, created: dawn + int64(old)*1000, at: now + 3500}); random.IntN(6) {
		case 0, 1:
			later.op = "u"
			later.fraud = random.IntN(4) > 0
			changes = append(changes, later)
		case 2:
			changes = append(changes, rowChange{op: "d", id: old, at: later.at}, later)
		}
	}
	return changes
}

func (c rowChange) fields() map[string]any {
	after := goavro.Union("Value", map[string]any{
		"created": c.created * 1000, "settled": c.created + int64(c.id%40)*1000, "fraud": c.fraud,
		"amount": map[string]any{"scale": c.id % 3, "value": []byte{byte(c.id % 100)}},
		"tags":   map[string]any{"shop": fmt.Sprint("s", c.id%7), "other": "x"},
	})
	if c.op == "d" {
		after = nil
	}
	return map[string]any{
		"id": strconv.Itoa(c.id), "after": after, "op": c.op, "ts_ms": c.at,
		"payment": int64(c.id), "channel": []string{"web", "app"}[c.id%2],
	}
}

func (s *scene) PublishChanges(changes []rowChange) {
	s.t.Helper()
	keys := s.Schema(s.Input+"-keys", `{"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}`)
	rows := s.Schema(s.Input, fmt.Sprintf(envelope, ""))
	var records []*kgo.Record
	for _, c := range changes {
		fields := c.fields()
		r := rows.Record(string(keys.Record("", map[string]any{"id": c.id}).Value), fields)
		r.Headers = []kgo.RecordHeader{{Key: "channel", Value: []byte(fields["channel"].(string))}}
		if c.op == "" {
			r.Value = nil
		}
		records = append(records, r)
	}
	s.Produce(records...)
}

func (s *scene) ChangesFile(changes []rowChange) string {
	s.t.Helper()
	var file bytes.Buffer
	schema := fmt.Sprintf(envelope, `, {"name": "payment", "type": "long"}, {"name": "channel", "type": "string"}`)
	w, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, Schema: schema})
	s.Must(err)
	var rows []any
	for _, c := range changes {
		if c.op != "" {
			rows = append(rows, c.fields())
		}
	}
	s.Must(w.Append(rows))
	return s.Write("changes.avro", file.String())
}

// rowsFrom keeps the values of the rows from one id up to another.
func (v values) rowsFrom(first, end int) values {
	kept := values{}
	for id := first; id < end; id++ {
		kept[strconv.Itoa(id)] = v[strconv.Itoa(id)]
	}
	return kept
}

func TestOneDebeziumTopicGivesBackfillsValues(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 3)
	config := s.Config(changeFeatures + live)
	changes := makeChanges(600)
	want := s.Values(envelopeFields+2, "backfill", "-c", config, "-i", s.ChangesFile(changes))
	// Row 1, of 0.1, is the app's first, and is settled a second after it was made.
	if want["3"]["settled"] != 0.1 || want["599"]["shop_risk"] < 0.1 {
		t.Fatalf("the backfill gives %v and %v", want["3"], want["599"])
	}

	half := slices.IndexFunc(changes, func(c rowChange) bool { return c.id == 300 })
	s.PublishChanges(changes[:half])
	if said := s.MustRun("check", "-c", config).Stdout(); !strings.Contains(said, "can be read") {
		t.Errorf("check said:\n%s", said)
	}
	s.MustRun("run", "-c", config, "--until-end")
	s.PublishChanges(changes[half:])
	s.MustRun("run", "-c", config, "--until-end").WantLog("redone=0")
	s.WantValues(s.Read(s.Output), want, tolerance)
	if letters := s.Read(s.Rejected); len(letters) > 0 {
		t.Errorf("there are %d dead letters: %s", len(letters), header(letters[0], "streamenc-error"))
	}
	s.MustRun("verify", "-c", config).WantVerifiedEvents(600)
	replayed := s.Values(envelopeFields, "replay", "-c", config, "--from", minute(1)+"000", "--until", minute(8)+"000")
	if !reflect.DeepEqual(replayed, want.rowsFrom(60, 480)) {
		t.Errorf("a replay gives %d events that are not the backfill's", len(replayed))
	}
	s.WantLabels(s.FinalLabels("replay", "-c", config), s.FinalLabels("backfill", "-c", config, "-i", s.ChangesFile(changes)))
}

func TestASeedLetsAPipelineLearnFromTheUpdatesThatItPassedOver(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 3)
	changes := makeChanges(600)
	half := slices.IndexFunc(changes, func(c rowChange) bool { return c.id == 300 })
	s.PublishChanges(changes[:half])
	events, _, _ := strings.Cut(changeFeatures, "targets:")
	s.MustRun("run", "-c", s.Config(events+"features: [{name: seen, kind: count, by: [channel]}]"+live), "--until-end")

	config := s.Config(changeFeatures + live)
	file := s.ChangesFile(changes)
	s.MustRun("backfill", "-c", config, "-i", file, "--until", minute(3)+"000", "--snapshot", "seed.snap")
	s.PublishChanges(changes[half:])
	s.MustRun("run", "-c", config, "--seed", "seed.snap", "--until-end")
	newer := slices.DeleteFunc(s.Read(s.Output), func(r *kgo.Record) bool { return s.Decode(r)["seen"] != nil })
	s.WantValues(newer, s.Values(envelopeFields+2, "backfill", "-c", config, "-i", file).rowsFrom(300, 600), tolerance)
	s.MustRun("verify", "-c", config, "--seed", "seed.snap")
}
