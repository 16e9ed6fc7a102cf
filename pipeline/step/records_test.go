package step_test

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

func headerOf(r *kgo.Record, key string) string {
	for _, h := range r.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

func TestAnOutputKeepsItsInput(t *testing.T) {
	for outputKey, wantKey := range map[string]string{"": "card", "shop": "books"} {
		input, setup := payment(7, "books", 1), setupOf(2)
		input.Key, input.Headers, setup.OutputKey = []byte("card"), []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}}, outputKey
		maker := &step.Maker{Output: setup.Output, Router: step.NewRouter(2, 2), Frame: func(*avro.Schema) ([]byte, error) { return []byte("frame"), nil }}
		r, batch := newRig(t, setup, nil, records{input}), maker.NewBatch()
		_, _, err := r.Step(t.Context(), r.inbox, 1e9, roomy, batch)
		must(t, err)

		wantPartition := input.Partition
		if outputKey != "" {
			wantPartition = int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(wantKey)}, 2))
		}
		got, value := batch.Outputs[0], avro.AppendFeatures(append([]byte("frame"), input.Value...), []float64{0}, 7e6, false)
		if string(got.Key) != wantKey || got.Partition != wantPartition || !bytes.Equal(got.Value, value) || !got.Timestamp.Equal(input.Timestamp) || headerOf(got, "trace") != "1" {
			t.Errorf("with output_key %q the record is %+v", outputKey, got)
		}
	}
}

func TestADeadLetterIsCutToFit(t *testing.T) {
	const maxBytes = 1000
	for name, tc := range map[string]struct {
		key, value, header int
		cut                bool
	}{
		"small": {10, 100, 10, false}, "a large value": {10, 5000, 10, true}, "a large key": {5000, 100, 10, true}, "a large header": {10, 100, 5000, true},
	} {
		original := &kgo.Record{
			Topic: "in", Partition: 3, Offset: 42, Key: make([]byte, tc.key), Value: bytes.Repeat([]byte("v"), tc.value),
			Headers: []kgo.RecordHeader{{Key: "h", Value: make([]byte, tc.header)}},
		}
		batch := (&step.Maker{DeadLetter: journal.Output{Topic: "dead", Partitions: 2, MaxBytes: maxBytes}}).NewBatch()
		batch.Reject(&step.Rejection{Record: original, Reason: step.TooLarge, Err: errors.New(strings.Repeat("é", 2000))})

		letter := batch.DeadLetters[0]
		// A batch's header takes 61 bytes, and a record's lengths and deltas a few.
		size := 61 + 20 + len(letter.Key) + len(letter.Value)
		for _, h := range letter.Headers {
			size += 4 + len(h.Key) + len(h.Value)
		}
		if size > maxBytes || !bytes.HasPrefix(original.Value, letter.Value) || (!tc.cut && len(letter.Value) != tc.value) {
			t.Errorf("%s: the dead letter has %d bytes, %d of them the value", name, size, len(letter.Value))
		}
		want := map[string]string{
			step.ReasonHeader: "too_large", step.TopicHeader: "in", step.PartitionHeader: "3", step.OffsetHeader: "42",
			step.ErrorHeader: strings.Repeat("é", 62), step.TruncatedHeader: "",
		}
		if tc.cut {
			want[step.TruncatedHeader] = strconv.Itoa(tc.value)
		}
		for key, value := range want {
			if got := headerOf(letter, key); got != value {
				t.Errorf("%s: %s = %q, want %q", name, key, got, value)
			}
		}
	}
}
