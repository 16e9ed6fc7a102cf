package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// ToFile is a [Destination] that writes a table.
type ToFile struct {
	*table.RecordWriter
	body []byte
}

// Output adds a row.
func (f *ToFile) Output(o *step.Output) error {
	f.body = o.AppendBody(f.body[:0])
	return f.Write(o.Schema.JSON(), f.body)
}

// Flush does nothing but notice an interruption.
func (f *ToFile) Flush(ctx context.Context) error { return ctx.Err() }

// ToTopic is a [Destination] that produces records as the live run would, but
// in no transaction.
type ToTopic struct {
	*step.Batch
	maker  *step.Maker
	writer *kafka.Writer
}

// NewToTopic creates the topic if need be. The result must be closed.
func (s *Servers) NewToTopic(ctx context.Context, topic string) (*ToTopic, error) {
	c := s.Config
	if slices.Contains(append(InputsOf(c), c.Kafka.Output, c.Kafka.DeadLetter, c.JournalTopic()), topic) {
		return nil, &table.UsageError{Problem: fmt.Sprintf("%s is one of the pipeline's own topics; replay to another", topic)}
	}
	input, err := s.Cluster.Identify(ctx, c.Kafka.Input)
	if err != nil {
		return nil, err
	}
	output, err := s.EnsureOutput(ctx, topic, input.Partitions)
	if err != nil {
		return nil, err
	}
	writer, err := s.Cluster.NewWriter(ctx, "", map[string]int{topic: output.MaxBytes})
	if err != nil {
		return nil, err
	}
	maker := &step.Maker{Output: output, Router: step.NewRouter(input.Partitions, output.Partitions), Frame: s.Schemas.Framer(ctx, topic)}
	return &ToTopic{maker.NewBatch(), maker, writer}, nil
}

// Flush produces once there is enough to be worth a round trip.
func (t *ToTopic) Flush(ctx context.Context) error {
	if len(t.Outputs) < 5000 {
		return ctx.Err()
	}
	return t.Commit(ctx)
}

// Commit produces all that is waiting.
func (t *ToTopic) Commit(ctx context.Context) error {
	records := t.Outputs
	t.Batch = t.maker.NewBatch()
	return t.writer.Write(ctx, records)
}

// Close drops what has not been committed.
func (t *ToTopic) Close() { t.writer.Close() }

// EnsureOutput describes a topic for encoded events, creating it if need be.
func (s *Servers) EnsureOutput(ctx context.Context, topic string, partitions int) (journal.Output, error) {
	// An output keeps its input's timestamp, however wrong.
	return s.Ensure(ctx, topic, partitions, map[string]string{"message.timestamp.after.max.ms": "9223372036854775807"})
}

// Ensure describes a topic to write to, creating it if need be with those of
// the settings that the broker allows.
func (s *Servers) Ensure(ctx context.Context, topic string, partitions int, settings map[string]string) (journal.Output, error) {
	identity, err := s.Cluster.Ensure(ctx, topic, partitions, nil, settings)
	if err != nil {
		return journal.Output{}, err
	}
	most, err := s.Cluster.MaxBytes(ctx, topic)
	return journal.Output{Topic: topic, Partitions: identity.Partitions, MaxBytes: most}, err
}
