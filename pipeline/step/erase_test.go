package step_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

func (r *rig) erase(field string, values ...string) *journal.Entry {
	request := journal.NewErasure()
	for _, value := range values {
		request.Add(field, value)
	}
	entry := r.Erase(r.BeginErasing(request), r.now*1e6)
	r.entries = append(r.entries, entry)
	return entry
}

// erasedRig has erased the shop a after the payment at 3. It must not change, since a fixture was made from it.
func erasedRig(t *testing.T) *rig {
	r := newRig(t, setupOf(1), records{payment(1, "a", 1), payment(2, "b", 1), payment(3, "a", 1)})
	r.finish(roomy)
	if found := r.erase("shop", "unknown", "a").Erasure.Fields[0].Categories; !slices.Equal(found, []int{0, 1}) {
		t.Errorf("the entry counts %v categories", found)
	}
	for _, record := range (records{payment(4, "a", 1), payment(5, "b", 1), payment(6, "a", 1)}) {
		record.Offset = int64(len(r.partitions[0]))
		r.partitions[0] = append(r.partitions[0], record)
	}
	r.fetch()
	r.want("1=0", "2=0", "3=1", "4=0", "5=1", "6=1")
	return r
}

func TestAJournalWithAnErasureIsRedone(t *testing.T) {
	r := erasedRig(t)
	line, err := r.entries[1].Marshal()
	if err != nil || r.entries[1].Format != 2 || bytes.Contains(line, []byte("unknown")) {
		t.Errorf("the entry is %s, and %v", line, err)
	}
	r.readJournal(fixtures(t, "journal-erasure-%d.jsonl", 2, r.writeJournal)[1])
	m := configured(t, r.entries[0].Setup)
	r.entries = r.entries[1:]
	if said, err := r.redo(m); err != nil || !slices.Equal(said, r.said) {
		t.Errorf("the fixture gives %q, and %v", said, err)
	}
}

func TestTheLargestEntryOfARequestIsWithinItsBound(t *testing.T) {
	request := journal.NewErasure()
	for n := range 1000 {
		request.Add(fmt.Sprint("<field>", n%3), fmt.Sprint(n))
	}
	for i := range request.Fields {
		request.Fields[i].Categories = slices.Repeat([]int{math.MaxInt32}, request.Fields[i].Values())
	}
	const most = math.MaxInt64
	line, err := (&journal.Entry{
		Number: most, Now: most, Clock: new(int64(most)), SetupAt: most, Read: slices.Repeat([]int64{most}, 200),
		Erasure: request, LastErasure: &journal.ErasureMark{Request: request.Request, At: most},
	}).Marshal()
	if err != nil || len(line) > request.MostBytes(200) {
		t.Errorf("the entry has %d bytes, over %d: %v", len(line), request.MostBytes(200), err)
	}
}

func TestAWaitingLabelLosesARecordThatHoldsAnErasedValue(t *testing.T) {
	setup := setupOf(1)
	setup.Spec.ID = "id"
	setup.Spec.Targets[0].Stream = &encoder.Stream{ID: "id", Time: "time", Value: new(1.0), Horizon: time.Minute, Early: time.Minute}
	setup.LabelTopics = map[string]string{"fraud": "labels"}
	setup.Sources = append(setup.Sources, journal.Source{Topic: "labels", Labels: true})
	r := wordsRig(t, setup,
		[]string{"time=1 id=p1 shop=secret", "time=3 id=p2 shop=other"},
		[]string{"time=2 id=lost1", "time=2 id=lost2", "time=4 id=p3"})
	r.partitions[1][0].Key = []byte("of the secret shop")
	r.partitions[1][2].Key = []byte("secret")
	r.finish(roomy)
	r.erase("shop", "secret")
	if state := r.Encoder().Checkpoint(true).Data; bytes.Contains(state, []byte("secret")) || !bytes.Contains(state, []byte("lost2")) {
		t.Errorf("the state is %q", state)
	}

	for _, text := range []string{"time=5 id=p3 shop=new", "time=500 id=p4 shop=new"} {
		record := *r.partitions[0][0]
		record.Offset = int64(len(r.partitions[0]))
		record.Value = []byte(text)
		r.partitions[0] = append(r.partitions[0], &record)
	}
	r.fetch()
	batcher := &step.Batcher{
		Output: setup.Output, DeadLetter: journal.Output{Topic: "dead", Partitions: 1, MaxBytes: 5000}, Router: step.NewRouter(1, 1),
		FrameOf: func(codec.OutputSchema) ([]byte, error) { return nil, nil },
	}
	batch := batcher.NewBatch()
	_, _, err := r.Step(t.Context(), r.inbox, r.now*1e6, roomy, batch)
	must(t, err)
	got := []string{string(batch.Outputs[1].Value)}
	for _, letter := range batch.DeadLetters {
		last := letter.Headers[len(letter.Headers)-1]
		got = append(got, fmt.Sprintf("%s|%s|%s", letter.Key, letter.Value, last.Key))
	}
	// The label that was cut still joins its event.
	if want := []string{"time=500 id=p4 shop=new frauds=1", "||streamenc-truncated", "|time=2 id=lost2|streamenc-timestamp"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
