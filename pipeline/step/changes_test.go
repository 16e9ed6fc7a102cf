package step_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// changeSchemas is a registry, by the last byte of the ID.
type changeSchemas []codec.Schema

func (s changeSchemas) Resolve(_ context.Context, value []byte, _ []codec.Header) (codec.Schema, []byte, error) {
	if len(value) < 5 || int(value[4]) >= len(s) {
		return nil, nil, codec.ErrBadRecord
	}
	return s[value[4]], value[5:], nil
}

func changeFormats(string) (codec.Resolver, error) {
	var schemas changeSchemas
	for _, text := range []string{
		`{"type": "record", "name": "change", "fields": [{"name": "op", "type": "string"}, {"name": "id", "type": "long"},
			{"name": "created", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
			{"name": "changed", "type": {"type": "long", "connect.name": "io.debezium.time.Timestamp"}}, {"name": "fraud", "type": "long"}]}`,
		`{"type": "record", "name": "Key", "fields": [{"name": "shop", "type": "long"}]}`,
		`"long"`,
	} {
		schema, err := avro.Parse(text)
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, schema.Generic())
	}
	return schemas, nil
}

// change is to a row that was created, and is now changed, at the seconds given.
func change(op string, id, created, changed, fraud int64) *kgo.Record {
	value := append([]byte{0, 0, 0, 0, 0, 2}, op...)
	for _, n := range []int64{id, created * 1e6, changed * 1e3, fraud} {
		value = binary.AppendVarint(value, n)
	}
	return &kgo.Record{Topic: "in", Timestamp: time.Unix(changed, 0), Value: value}
}

// fraudsByUpdate gives each insert the number of rows that stand as frauds.
const fraudsByUpdate = `
event: {time: created, id: id, where: 'op == "c"', tombstones: skip}
targets: {fraud: {field: fraud, labels: {topic: in, time: changed, horizon: 1d, where: 'op == "u"'}}}
features: [{name: frauds, kind: sum, by: []}]
`

func changeSetup(t *testing.T, yaml string, partitions int) *journal.Setup {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte(yaml+"\nkafka: {input: in}"))
	must(t, err)
	return setupFor(c, partitions)
}

func setupFor(c *config.Config, partitions int) *journal.Setup {
	setup := layout.SetupOf(c, 0)
	for p := range int32(partitions) {
		setup.Sources = append(setup.Sources, journal.Source{Topic: "in", Partition: p})
	}
	return setup
}

func changeMachine(t *testing.T, setup *journal.Setup, override *step.Override) *step.Machine {
	t.Helper()
	m := step.NewMachine(step.Options{Formats: changeFormats, Override: override})
	must(t, m.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setup, Read: make([]int64, len(setup.Sources))}))
	return m
}

func changeRig(t *testing.T, setup *journal.Setup, partitions ...[]*kgo.Record) *rig {
	t.Helper()
	r := newRig(t, setupOf(len(partitions)), partitions...)
	r.Machine = changeMachine(t, setup, nil)
	return r
}

func (r *rig) wantAgain(m *step.Machine, want ...string) {
	r.t.Helper()
	if said, err := r.redo(m); err != nil || !slices.Equal(said, want) {
		r.t.Errorf("taken again, the steps give %q and %v, want %q", said, err, want)
	}
}

// restart goes on from a checkpoint.
func (r *rig) restart() {
	r.t.Helper()
	update, err := r.CaptureAll().Pack("journal", 0)
	must(r.t, err)
	meta, err := seed.ParseMeta(update.Meta)
	must(r.t, err)
	r.Machine, err = step.Resume(r.t.Context(), seed.State{Encoder: r.Encoder(), Meta: meta}, step.Options{Formats: changeFormats})
	must(r.t, err)
}

func TestOneTopicHasEventsAndLabels(t *testing.T) {
	// Had the update's time, 50, counted for its partition, the insert at 2 would come after that at 3, and be late.
	setup := changeSetup(t, fraudsByUpdate, 2)
	r := changeRig(t, setup,
		[]*kgo.Record{change("c", 1, 1, 49, 0), change("u", 1, 1, 50, 1), change("c", 2, 2, 51, 0), change("d", 2, 0, 52, 0), {Topic: "in"}},
		[]*kgo.Record{change("c", 3, 3, 49, 0), change("c", 4, 50, 50, 0), change("c", 5, 51, 51, 0)})
	r.want("1=0", "2=0", "3=0", "50=0", "51=1")
	if n := r.tally; n.Events != 7 || n.Labels != 1 || n.FilteredEvents != 2 || n.AllRejected() != 0 {
		t.Errorf("the counts are %+v", n)
	}
	r.wantAgain(changeMachine(t, setup, nil), r.said...)
}

func TestATombstoneIsRejectedUnlessTheConfigSkipsIt(t *testing.T) {
	changeRig(t, changeSetup(t, strings.Replace(fraudsByUpdate, ", tombstones: skip", "", 1), 1), []*kgo.Record{{Topic: "in"}}).want("tombstone")
}

func TestASnapshotsRowsAndAHeaderThatNeverComesAreSaid(t *testing.T) {
	setup := changeSetup(t, `
event: {time: created, where: __op != "d", from: {__op: header.op, shop: header.Shop, amount: header.op-count}}
features: [{name: spend, kind: sum, field: amount, by: [shop]}]`, 1)
	var records []*kgo.Record
	for i, op := range []string{"r", "r", "d", "c"} {
		record := change(op, 1, int64(17e8+i), int64(17e8+i), 0)
		record.Headers = []kgo.RecordHeader{{Key: "op", Value: []byte(op)}, {Key: "shop", Value: []byte("a")}}
		records = append(records, record)
	}
	records[0].Headers = append(records[0].Headers, kgo.RecordHeader{Key: "op-count", Value: []byte("5")})
	r := changeRig(t, setup, records)
	r.now = 2e9
	r.fetch()
	limits := roomy
	limits.Records = 1
	r.finish(limits)
	r.wantFindings(map[string]string{"snapshot_rows 2": "such as in/0@0", "always_missing 3": "field shop is missing"})
}

func TestASeedSkipsARecordsEventAndItsLabelEachByItsOwnTime(t *testing.T) {
	setup := changeSetup(t, strings.Replace(fraudsByUpdate, `op == "u"`, `op != "d"`, 1), 1)
	setup.SkipLabels = new(int64(10e6))
	changeRig(t, setup, []*kgo.Record{change("c", 1, 1, 9, 1), change("c", 2, 2, 10, 1), change("c", 3, 11, 11, 0)}).want("1=0", "2=0", "11=1")
}

// randomChanges returns a table's changes in three partitions, and what each insert must get.
func randomChanges(random *rand.Rand, insertsAreLabels bool) (partitions [][]*kgo.Record, want []string) {
	type label struct{ id, known, value int64 }
	var labels []label
	var created []int64
	partitions = make([][]*kgo.Record, 3)
	const lag = 5 // from a row's own time to that of its change
	now := int64(100)
	for range 80 {
		id := int64(len(created))
		op := "c"
		if id == 0 || random.IntN(2) == 0 {
			now += 1 + random.Int64N(3)
			created = append(created, now)
		} else {
			op = "u"
			id -= 1 + random.Int64N(min(id, 4))
		}
		fraud := random.Int64N(2)
		partitions[id%3] = append(partitions[id%3], change(op, id, created[id], now+lag, fraud))
		if op == "u" || insertsAreLabels {
			labels = append(labels, label{id, now + lag, fraud})
		}
	}
	for _, at := range created {
		standing := map[int64]int64{}
		var sum int64
		for _, l := range labels {
			if l.known < at {
				sum += l.value - standing[l.id]
				standing[l.id] = l.value
			}
		}
		want = append(want, fmt.Sprintf("%d=%d", at, sum))
	}
	return partitions, want
}

func TestChangesGiveTheSameValuesHoweverTheyAreCut(t *testing.T) {
	for i := range uint64(40) {
		random := rand.New(rand.NewPCG(i, 0))
		yaml := fraudsByUpdate + fmt.Sprintf("order: {wait: %ds}", random.IntN(2)*7)
		insertsAreLabels := i%2 == 0
		if insertsAreLabels {
			yaml = strings.Replace(yaml, `op == "u"`, `op != "d"`, 1)
		}
		partitions, want := randomChanges(random, insertsAreLabels)
		setup := changeSetup(t, yaml, 3)
		r := changeRig(t, setup, partitions...)
		limits := roomy
		limits.Records = 1 + random.IntN(20)
		for r.step(limits) {
			r.restart()
		}
		r.want(want...)
		r.wantAgain(changeMachine(t, setup, nil), want...)

		// A pipeline that passed the updates over can be replayed with them.
		plain := changeSetup(t, `event: {time: created, where: 'op == "c"'}`+"\nfeatures: [{name: n, kind: count, by: []}]", 3)
		r = changeRig(t, plain, partitions...)
		r.finish(limits)
		r.wantAgain(changeMachine(t, plain, &step.Override{Rules: setup.Rules}), want...)
	}
}

func TestAStepOfABuildThatIgnoredASchemasUnitsIsTakenAsItRan(t *testing.T) {
	const yaml = `
event: {time: created, time_unit: us}
targets: {fraud: {field: fraud, known_at: changed}}
features: [{name: frauds, kind: sum, by: []}]
`
	setup := changeSetup(t, yaml, 1)
	r := changeRig(t, setup, []*kgo.Record{change("c", 1, 10, 25, 1), change("c", 2, 20, 20, 0), change("c", 3, 30, 30, 0)})
	r.want("10=0", "20=0", "30=1")
	entry := r.entries[0]
	if _, err := entry.Marshal(); err != nil || entry.Format != 2 {
		t.Errorf("the step has format %d (%v)", entry.Format, err)
	}
	r.wantAgain(changeMachine(t, setup, nil), r.said...)

	// Such a build read 25,000 ms as 25,000 us, and so knew the label at once.
	entry.StatedTimes = false
	r.wantAgain(changeMachine(t, setup, nil), "10=0", "20=1", "30=1")
	other := changeSetup(t, strings.Replace(yaml, "frauds", "renamed", 1), 1)
	r.wantAgain(changeMachine(t, setup, &step.Override{Rules: other.Rules}), "10=0", "20=0", "30=1")

	r = changeRig(t, changeSetup(t, strings.Replace(yaml, ", known_at: changed", "", 1), 1), []*kgo.Record{change("c", 1, 10, 25, 1)})
	r.want("10=0")
	if r.entries[0].StatedTimes {
		t.Error("a unit that the config gives too has raised the step's format")
	}
}

// causes is a sink that notes each event's value, and each rejection's cause.
type causes []string

func (s *causes) Output(o *step.Output) error {
	*s = append(*s, fmt.Sprint(o.Values[0]))
	return nil
}

func (s *causes) Reject(r *step.Rejection) { *s = append(*s, r.Err.Error()) }

var recordParts = []struct{ from, data, want string }{
	{"key", "-7", "-7"},
	{"key", "", "NaN"},
	{"key", "\x00\x00\x00\x00\x01\x0d", "is not text; write key.FIELD or key as framed"},
	{"key as bytes", "-7", "-7"},
	{"key as integer", "\xff\xff\xff\xff\xff\xff\xff\xf9", "-7"},
	{"key as integer", "\x00\x00\x01\x00", "256"},
	{"key as integer", "123", "is not an integer of 1, 2, 4 or 8 bytes"},
	{"key as framed", "\x00\x00\x00\x00\x02\x0d", "-7"},
	{"key as framed", "\x00\x00\x00\x00\x01\x0d", "name one of its fields"},
	{"key.shop", "\x00\x00\x00\x00\x01\x0d", "-7"},
	{"key.shop", "\x00\x00\x00\x00\x01\x0d\x00", "1 bytes are left over"},
	{"key.shops", "\x00\x00\x00\x00\x01\x0d", "has no field shops (it has shop); correct the config"},
	{"key.shop", ` {"shop": -7}`, "-7"},
	{"key.shop", `{"payload": {"shop": -7}}`, `it has no field shop, only ["payload.shop"]`},
	{"key.shop", `{"shop"`, "it is not JSON"},
	{"key.shop", "-7", "to read it as text, write just key"},
	{"key.shop", "", "NaN"},
	{"header.x-shop", "-7", "-7"},
	{"header.x-other", "-7", "NaN"},
	{"header.x-shop as integer", "\xf9", "-7"},
	{"header.x-shop", "\xf9", "write header.x-shop as integer"},
}

// valueFrom returns what becomes of a record whose key and last header are data, if a field is from a part of it.
func valueFrom(t *testing.T, c *config.Config, data string) string {
	t.Helper()
	setup := setupFor(c, 1)
	if setup.LowestFormat() != 2 {
		t.Errorf("the setup has format %d", setup.LowestFormat())
	}
	record := change("c", 1, 1, 1, 0)
	record.Key = []byte(data)
	record.Headers = []kgo.RecordHeader{{Key: "x-shop", Value: []byte("1")}, {Key: "x-shop", Value: []byte(data)}}
	r := changeRig(t, setup, []*kgo.Record{record})
	var said causes
	if _, _, err := r.Step(t.Context(), r.inbox, r.now*1e6, roomy, &said); err != nil {
		said = append(said, err.Error())
	}
	if len(said) != 1 {
		t.Fatalf("%q must have one outcome, and has %q", data, said)
	}
	return said[0]
}

func configFrom(from string) (*config.Config, error) {
	const yaml = "event: {time: created, from: {shop: %q}}\nfeatures: [{name: f, expr: shop + fraud}]\nkafka: {input: in}"
	return config.Parse("c.yaml", fmt.Appendf(nil, yaml, from))
}

func TestAFieldComesFromTheKeyOrAHeader(t *testing.T) {
	for _, part := range recordParts {
		c, err := configFrom(part.from)
		must(t, err)
		if got := valueFrom(t, c, part.data); got != part.want && (len(part.want) < 4 || !strings.Contains(got, part.want)) {
			t.Errorf("%s of %q gives %q, want %q", part.from, part.data, got, part.want)
		}
	}
}

func FuzzKeysAndHeaders(f *testing.F) {
	for _, part := range recordParts {
		f.Add(part.from, part.data)
	}
	f.Fuzz(func(t *testing.T, from, data string) {
		if c, err := configFrom(from); err == nil {
			valueFrom(t, c, data)
		}
	})
}
