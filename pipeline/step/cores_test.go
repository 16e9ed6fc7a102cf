package step_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/json"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

// cached lets tasks read a format's records, and counts those.
type cached struct {
	codec.Format
	count *atomic.Int64
}

func (c cached) ResolveCached(value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	c.count.Add(1)
	return c.Resolve(context.Background(), value, headers)
}

// oneByOne hides a batch, so that it is given its records one at a time.
type oneByOne struct{ *step.Batch }

const messyPartitions = 3

// messyInput has partitions of events and then one of labels, with some of all that can go wrong.
func messyInput() [][]*kgo.Record {
	random := rand.New(rand.NewPCG(1, 2))
	input := make([][]*kgo.Record, messyPartitions+1)
	add := func(topic string, source int, second int, value string) {
		record := &kgo.Record{
			Topic: topic, Partition: int32(source % messyPartitions), Offset: int64(len(input[source])),
			Timestamp: time.Unix(int64(second), 0), Key: fmt.Append(nil, second%7), Value: []byte(value),
		}
		input[source] = append(input[source], record)
	}
	for second := 1000; second < 13_000; second++ {
		id, at, shop, rest := second, second, fmt.Sprint(random.IntN(300)), `,"kind":"sale"`
		switch random.IntN(200) {
		case 0:
			id -= 3
		case 1:
			at -= 50
		case 2:
			rest = `,"kind":"test"`
		case 3:
			rest += `,`
		case 4:
			if second > 11_000 {
				shop += ".0"
			}
		}
		// No record has this field for a few steps.
		if second > 5000 {
			rest += `,"town":"x"`
		}
		add("in", random.IntN(messyPartitions), second, fmt.Sprintf(`{"id":"e%d","time":%d,"shop":"%s"%s}`, id, at, shop, rest))
		if random.IntN(5) == 0 {
			add("labels", messyPartitions, second, fmt.Sprintf(`{"id":"e%d","time":%d,"fraud":1}`, second-random.IntN(120), second))
		}
	}
	return input
}

func messySetup() *journal.Setup {
	setup := setupOf(messyPartitions)
	setup.Sources = append(setup.Sources, journal.Source{Topic: "labels", Labels: true})
	setup.LabelTopics = map[string]string{"fraud": "labels"}
	setup.Spec.ID = "id"
	setup.Spec.Dedupe = time.Minute
	setup.Spec.Where = `kind == "sale"`
	setup.Spec.Targets[0].Stream = &encoder.Stream{ID: "id", Time: "time", Horizon: 100 * time.Second}
	setup.Spec.Features = append(setup.Spec.Features, encoder.Feature{Name: "sales", Kind: encoder.Count, By: []string{"shop", "town"}, Window: time.Hour})
	return setup
}

// messyRun says how the messy input is run.
type messyRun struct {
	cores          int
	tasks, lookups bool
}

// transcript returns all that the run writes and warns of, and how many records its tasks have read.
func (run messyRun) transcript(t *testing.T) (lines []string, byTasks int64) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(run.cores))
	var count atomic.Int64
	m := step.NewMachine(step.Options{Formats: func(topic string) (codec.Resolver, error) {
		if run.tasks {
			return cached{json.New(nil, topic), &count}, nil
		}
		return json.New(nil, topic), nil
	}})
	setup, input := messySetup(), messyInput()
	must(t, m.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setup, Read: make([]int64, len(input))}))
	if run.lookups {
		m.LookedUp()
	}
	inbox := merge.NewInbox(m.Read(), time.Hour)
	for source, records := range input {
		inbox.EndAt(source, int64(len(records)))
		inbox.Deliver(source, records, int64(len(records)), 0)
	}
	batch := (&step.Batcher{
		Output: setup.Output, DeadLetter: journal.Output{Topic: "dead", Partitions: 1, MaxBytes: 1 << 20}, Router: step.NewRouter(messyPartitions, 5),
		FrameOf: func(codec.OutputSchema) ([]byte, error) { return []byte("frame"), nil },
	}).NewBatch()
	var sink step.Sink = batch
	if !run.tasks {
		sink = oneByOne{batch}
	}
	for {
		entry, tally, err := m.Step(t.Context(), inbox, 1e15, step.Limits{Records: 2500, Bytes: 1 << 30, Held: 1 << 30}, sink)
		if must(t, err); entry == nil {
			return lines, count.Load()
		}
		line, err := entry.Marshal()
		must(t, err)
		lines = append(lines, string(line), fmt.Sprint(tally.ByReason(), tally.Late, tally.FilteredEvents, tally.Findings(setup.Spec, 1)))
		for _, r := range slices.Concat(batch.Outputs, batch.DeadLetters) {
			lines = append(lines, fmt.Sprintf("%s/%d %d %s %s %s", r.Topic, r.Partition, r.Timestamp.Unix(), r.Key, r.Value, r.Headers))
		}
		batch.Reset()
	}
}

func TestAllThatAStepWritesIsTheSameOnAnyNumberOfCores(t *testing.T) {
	want, _ := messyRun{cores: 1}.transcript(t)
	for _, sign := range []string{"duplicate", "invalid", "unmatched", `"streamenc_late":true`, "two spellings", "has the field town"} {
		if !slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, sign) }) {
			t.Errorf("the input has led to no %q, so this shows little", sign)
		}
	}
	for _, run := range []messyRun{{cores: 1, tasks: true}, {cores: 2, tasks: true}, {cores: 8, tasks: true}, {cores: 8, tasks: true, lookups: true}} {
		got, byTasks := run.transcript(t)
		if byTasks < 4000 {
			t.Errorf("%+v: tasks read only %d records", run, byTasks)
		}
		if len(got) != len(want) {
			t.Fatalf("%+v: %d lines, want %d", run, len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("%+v: line %d is\n%s\nwant\n%s", run, i, got[i], want[i])
			}
		}
	}
}
