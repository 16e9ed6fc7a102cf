package e2e

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// byKey, as a record's Partition, leaves the choice to the hash of its key.
const byKey = -1

// Context ends when patience runs out.
func (s *scene) Context() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return ctx
}

// Client returns a Kafka client that is closed when the test ends, if not
// before. It produces each record to its Partition, unless that is [byKey].
func (s *scene) Client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	partitioner := kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
		hash := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
		return func(r *kgo.Record, partitions int) int {
			if r.Partition == byKey {
				return hash.Partition(r, partitions)
			}
			return int(r.Partition)
		}
	})
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(s.Servers.Kafka, ",")...), kgo.RecordPartitioner(partitioner),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
	}, options...)...)
	s.Must(err)
	s.t.Cleanup(client.Close)
	return client
}

// CreateTopic creates a topic with configs such as "retention.ms=1000", and
// waits until it can be used. By default it keeps records of any age.
func (s *scene) CreateTopic(topic string, partitions int32, configs ...string) {
	s.t.Helper()
	settings := map[string]*string{"retention.ms": new("-1")}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		settings[name] = &value
	}
	admin, ctx := kadm.NewClient(s.Client()), s.Context()
	defer admin.Close()
	_, err := admin.CreateTopic(ctx, partitions, -1, settings, topic)
	s.Must(err)
	s.Eventually("leaders of "+topic, func() bool {
		ends, err := admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

// Produce writes records in order, and fills in their partitions and offsets.
func (s *scene) Produce(records ...*kgo.Record) {
	s.t.Helper()
	client := s.Client()
	defer client.Close()
	s.Must(client.ProduceSync(s.Context(), records...).FirstErr())
}

// Read returns all that a read_committed consumer can see of a topic, by
// partition and then offset. A topic that does not exist yet is empty.
func (s *scene) Read(topic string) []*kgo.Record {
	s.t.Helper()
	client, ctx := s.Client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords()), s.Context()
	defer client.Close()
	unread := s.stableEnds(ctx, kadm.NewClient(client), topic)
	client.AddConsumeTopics(topic)
	var records []*kgo.Record
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		s.Must(fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// stableEnds returns the last stable offset of each partition that has records.
// A commit's markers land after its reply, so it gives them a moment to arrive.
func (s *scene) stableEnds(ctx context.Context, admin *kadm.Client, topic string) map[int32]int64 {
	s.t.Helper()
	list := func(offsets func(context.Context, ...string) (kadm.ListedOffsets, error)) (listed kadm.ListedOffsets) {
		s.Eventually("the offsets of "+topic, func() bool {
			var err error
			listed, err = offsets(ctx, topic)
			if err = cmp.Or(err, listed.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
				listed, err = nil, nil
			}
			return err == nil
		})
		return listed
	}
	starts, written := list(admin.ListStartOffsets), list(admin.ListEndOffsets)
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		ends, settled := map[int32]int64{}, true
		for partition, stable := range list(admin.ListCommittedOffsets)[topic] {
			settled = settled && stable.Offset >= written[topic][partition].Offset
			if stable.Offset > starts[topic][partition].Offset {
				ends[partition] = stable.Offset
			}
		}
		if settled || time.Now().After(deadline) {
			return ends
		}
	}
}

// Registry returns a client of the scene's Schema Registry.
func (s *scene) Registry() *sr.Client {
	s.t.Helper()
	client, err := sr.NewClient(sr.URLs(s.Servers.Registry))
	s.Must(err)
	return client
}

// schema writes a topic's records with goavro, apart from the product's own codec.
type schema struct {
	scene *scene
	topic string
	ID    int
	codec *goavro.Codec
}

// Schema registers an Avro schema for a topic's values.
func (s *scene) Schema(topic, avsc string) schema {
	s.t.Helper()
	codec, err := goavro.NewCodec(avsc)
	s.Must(err)
	registered, err := s.Registry().CreateSchema(s.Context(), topic+"-value", sr.Schema{Schema: avsc})
	s.Must(err)
	return schema{s, topic, registered.ID, codec}
}

// Record frames fields for the registry, to be partitioned [byKey]. Wrap a
// union's value with [goavro.Union].
func (c schema) Record(key string, fields map[string]any) *kgo.Record {
	frame, err := new(sr.ConfluentHeader).AppendEncode(nil, c.ID, nil)
	c.scene.Must(err)
	value, err := c.codec.BinaryFromNative(frame, fields)
	c.scene.Must(err)
	return &kgo.Record{Topic: c.topic, Partition: byKey, Key: []byte(key), Value: value}
}

// Decode reads a record's value with goavro and the schema in the registry.
func (s *scene) Decode(r *kgo.Record) map[string]any {
	id, body, err := new(sr.ConfluentHeader).DecodeID(r.Value)
	s.Must(err)
	codec, known := s.codecs.Load(id)
	if !known {
		registered, err := s.Registry().SchemaByID(s.Context(), id)
		s.Must(err)
		codec, err = goavro.NewCodec(registered.Schema)
		s.Must(err)
		s.codecs.Store(id, codec)
	}
	native, rest, err := codec.(*goavro.Codec).NativeFromBinary(body)
	if s.Must(err); len(rest) > 0 {
		s.t.Fatalf("%s/%d at %d has %d bytes after its last field", r.Topic, r.Partition, r.Offset, len(rest))
	}
	return native.(map[string]any)
}
