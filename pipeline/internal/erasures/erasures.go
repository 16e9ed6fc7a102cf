// Package erasures is the topic in which requests to erase wait for the owners.
//
// A request is one record, which is never changed or marked as done. Each shard
// takes them in order, and its journal names the last that it took. So a request
// outlasts Redis and every instance, and is applied once.
//
// The topic is made by the first request. A pipeline that never erases has none,
// and needs no right to it.
package erasures

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/stored"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// Request is one that has been read from the topic.
type Request struct {
	journal.Erasure
	Made time.Time
}

// record is a request as it is stored.
type record struct {
	Format int `json:"format"`
	journal.Erasure
}

const format = 1

var storedRecord = stored.Kind[record]{
	Name:       "the request",
	Newest:     format,
	Format:     func(r *record) int { return r.Format },
	WellFormed: func(r *record) bool { return r.Format >= 1 && r.WellFormed() },
}

// CheckTopic refuses a config that gives the topic's name to another of its topics.
func CheckTopic(c *config.Config) error {
	if slices.Contains(append(layout.InputsOf(c), c.Kafka.Output, c.Kafka.DeadLetter), c.ErasuresTopic()) {
		return c.Errorf("name", "requests to erase wait in topic %s, which this config uses for something else; give that topic another name", c.ErasuresTopic())
	}
	return nil
}

// Put returns once the brokers have the request. It creates the topic if need be.
func Put(ctx context.Context, cluster *kafka.Cluster, topic string, request *journal.Erasure) error {
	keepAll := map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
	if _, err := cluster.Ensure(ctx, topic, 1, keepAll, nil); err != nil {
		return err
	}
	value, err := json.Marshal(record{Format: format, Erasure: *request})
	if err != nil {
		return err
	}
	most, err := cluster.MaxBytes(ctx, topic)
	if err != nil {
		return err
	}
	if size := kafkarecord.BatchOverhead + kafkarecord.WireSize(nil, value, nil); size > most {
		return fmt.Errorf("the request takes %d bytes, but the max.message.bytes of topic %s is %d; raise that, or give fewer values at a time", size, topic, most)
	}
	writer, err := cluster.NewWriter(ctx, "", map[string]int{topic: most})
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Write(ctx, []*kgo.Record{{Topic: topic, Value: value}})
}

// Reader reads each request once. It is not safe for concurrent use.
type Reader struct {
	cluster   *kafka.Cluster
	partition kafka.Partition
	log       *slog.Logger
	// next is the offset to go on from, in the topic that has the ID.
	topicID string
	next    int64
}

// NewReader starts at the oldest request.
func NewReader(cluster *kafka.Cluster, topic string, log *slog.Logger) *Reader {
	return &Reader{cluster: cluster, partition: kafka.Partition{Topic: topic}, log: log}
}

// Read returns the requests that have come since its last success, oldest first.
// There are none if the topic does not exist.
func (r *Reader) Read(ctx context.Context) ([]Request, error) {
	topic, err := r.cluster.Topic(ctx, r.partition.Topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	from := max(r.next, topic.Start[0])
	end := topic.Stable[0]
	if !layout.SameTopic(topic.ID, r.topicID) {
		from = topic.Start[0]
	}
	requests, err := r.between(ctx, from, end)
	if err != nil {
		return nil, err
	}
	r.topicID = topic.ID
	r.next = max(from, end)
	return requests, nil
}

func (r *Reader) between(ctx context.Context, from, end int64) (requests []Request, err error) {
	log := r.cluster.NewLog()
	defer log.Close()
	for from < end {
		var records []*kgo.Record
		records, from, err = log.Read(ctx, r.partition, from, end)
		if err != nil {
			return nil, err
		}
		for _, found := range records {
			request, err := storedRecord.Decode(found.Value)
			switch {
			case errors.Is(err, stored.ErrMalformed):
				// It must not hold up the requests behind it. Nor may it be shown: it could be a value in the clear.
				r.log.Warn("passing over a record that is no request to erase; only streamenc erase may write to this topic", "record", kafkarecord.Place(found))
			case err != nil:
				return nil, fmt.Errorf("%s: %w", kafkarecord.Place(found), err)
			default:
				requests = append(requests, Request{request.Erasure, found.Timestamp})
			}
		}
	}
	return requests, nil
}
