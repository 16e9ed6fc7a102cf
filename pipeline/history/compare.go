package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Difference is the first place where the output is not what it should be.
type Difference struct {
	// Output is TOPIC/PARTITION@OFFSET, and Input the same of the event, if there is one.
	Output, Input string
	Problem       string
}

func (d *Difference) Error() string {
	if d.Input == "" {
		return fmt.Sprintf("output record %s %s", d.Output, d.Problem)
	}
	return fmt.Sprintf("output record %s, for event %s, %s", d.Output, d.Input, d.Problem)
}

// outputTopic reads an output topic in step with the records that it should have.
type outputTopic struct {
	shard   *replica.Shard
	name    string
	offsets kafka.Topic
	cursors map[int32]*outputCursor
	// resolver is nil if the output has no frames.
	resolver codec.Resolver
	batcher  *step.Batcher
	// shared means that other shards write to the same partitions.
	shared bool
	// matching notes the pairs of schemas found to have the same fields.
	matching map[[2]codec.Schema]bool
}

type outputCursor struct {
	records []*kgo.Record
	next    int64
}

func openOutput(ctx context.Context, shard *replica.Shard, name string) (*outputTopic, error) {
	offsets, err := shard.Log.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &outputTopic{shard: shard, name: name, offsets: offsets, cursors: map[int32]*outputCursor{}, matching: map[[2]codec.Schema]bool{}}
	if shard.Config.Kafka.SchemaRegistry != "" {
		t.resolver, err = shard.Formats(name)
	}
	return t, err
}

// follow takes up the setup of the next step.
func (t *outputTopic) follow(setup *journal.Setup) {
	if setup.Shards > 1 && (setup.OutputKey != "" || setup.InputPartitions != setup.Output.Partitions) {
		t.shared = true
	}
	t.batcher = &step.Batcher{
		Output:  setup.Output,
		Router:  step.NewRouter(setup.InputPartitions, setup.Output.Partitions),
		FrameOf: func(codec.OutputSchema) ([]byte, error) { return nil, nil },
	}
}

// expected is a step's records, unframed, with where each came from.
type expected struct {
	*step.Batch
	inputs  []*kgo.Record
	schemas []codec.Schema
}

func (t *outputTopic) newBatch() *expected { return &expected{Batch: t.batcher.NewBatch()} }

func (e *expected) Output(o *step.Output) error {
	e.inputs = append(e.inputs, o.Input)
	e.schemas = append(e.schemas, o.Format())
	return e.Batch.Output(o)
}

// compare returns how many of a step's records were there to compare.
func (t *outputTopic) compare(ctx context.Context, e replica.Entry, want *expected) (compared int, err error) {
	for i, record := range want.Outputs {
		p := record.Partition
		if int(p) >= len(t.offsets.High) || int(p) >= len(e.OutputFrom) {
			return compared, &Difference{fmt.Sprintf("%s/%d", t.name, p), kafkarecord.Place(want.inputs[i]), "is missing, with its partition"}
		}
		if t.cursors[p] == nil {
			if e.OutputFrom[p] < t.offsets.Start[p] {
				continue
			}
			t.cursors[p] = &outputCursor{next: e.OutputFrom[p]}
		}
		got, err := t.next(ctx, p, t.offsets.High[p])
		// Each owner has a producer ID of its own, which its entries bear too.
		for err == nil && got != nil && t.shared && got.ProducerID != e.Producer {
			got, err = t.next(ctx, p, t.offsets.High[p])
		}
		if err != nil {
			return compared, err
		}
		if got == nil {
			return compared, &Difference{fmt.Sprintf("%s/%d@%d", t.name, p, t.cursors[p].next), kafkarecord.Place(want.inputs[i]), "is missing"}
		}
		problem, err := t.differ(ctx, got, record, want.schemas[i])
		if err != nil {
			return compared, err
		}
		if problem != "" {
			return compared, &Difference{kafkarecord.Place(got), kafkarecord.Place(want.inputs[i]), problem}
		}
		compared++
	}
	return compared, nil
}

// next returns the partition's next record before end, or nil.
func (t *outputTopic) next(ctx context.Context, p int32, end int64) (_ *kgo.Record, err error) {
	c := t.cursors[p]
	for len(c.records) == 0 && c.next < end {
		c.records, c.next, err = t.shard.Log.Read(ctx, kafka.Partition{Topic: t.name, Index: p}, c.next, end)
		if err != nil {
			return nil, err
		}
	}
	if len(c.records) == 0 || c.records[0].Offset >= end {
		return nil, nil
	}
	record := c.records[0]
	c.records = c.records[1:]
	return record, nil
}

// checkEnd makes sure that nothing is left before ends.
func (t *outputTopic) checkEnd(ctx context.Context, ends []int64) error {
	for p, end := range ends {
		if t.shared || t.cursors[int32(p)] == nil {
			continue
		}
		extra, err := t.next(ctx, int32(p), end)
		if err != nil {
			return err
		}
		if extra != nil {
			return &Difference{Output: kafkarecord.Place(extra), Problem: "is in no journalled step; something else has written to the topic"}
		}
	}
	return nil
}

// differ says how a record differs from the one wanted, or returns "".
func (t *outputTopic) differ(ctx context.Context, got, want *kgo.Record, schema codec.Schema) (string, error) {
	body := got.Value
	if t.resolver != nil {
		written, unframed, err := t.resolver.Resolve(ctx, got.Value, got.Headers)
		if errors.Is(err, codec.ErrBadRecord) {
			return "cannot be read: " + err.Error(), nil
		}
		if err != nil {
			return "", err
		}
		if written.ID() != "" && !t.sameFields(written, schema) {
			return fmt.Sprintf("has the fields %v, but should have %v", written.FieldNames(), schema.FieldNames()), nil
		}
		body = unframed
	}
	const stampedByBroker = 1
	switch {
	case !bytes.Equal(body, want.Value):
		return differInFields(schema, body, want.Value), nil
	case !bytes.Equal(got.Key, want.Key):
		return fmt.Sprintf("has the key %.60q, but should have %.60q", got.Key, want.Key), nil
	case got.Attrs.TimestampType() != stampedByBroker && got.Timestamp.UnixMilli() != want.Timestamp.UnixMilli():
		return fmt.Sprintf("has the timestamp %d, but should have %d", got.Timestamp.UnixMilli(), want.Timestamp.UnixMilli()), nil
	case !slices.EqualFunc(got.Headers, want.Headers, func(a, b kgo.RecordHeader) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) }):
		return "does not have the event's headers", nil
	}
	return "", nil
}

func (t *outputTopic) sameFields(a, b codec.Schema) bool {
	pair := [2]codec.Schema{a, b}
	if !t.matching[pair] {
		t.matching[pair] = slices.Equal(a.FieldNames(), b.FieldNames())
	}
	return t.matching[pair]
}

func differInFields(schema codec.Schema, got, want []byte) string {
	var fields [2]map[string]json.RawMessage
	for i, body := range [][]byte{got, want} {
		text, err := schema.AppendJSON(nil, body)
		if err != nil || json.Unmarshal(text, &fields[i]) != nil {
			return "does not decode"
		}
	}
	for _, name := range schema.FieldNames() {
		if !bytes.Equal(fields[0][name], fields[1][name]) {
			return fmt.Sprintf("has %s = %.60s, but should have %.60s", name, fields[0][name], fields[1][name])
		}
	}
	return "has the right values in other bytes"
}
