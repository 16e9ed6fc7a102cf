// Package feed moves records between files and topics: [Publish] puts a file on
// a topic in its format, and [Tail] prints a topic as JSON Lines.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/partitioner"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// PublishOptions say what to publish, and where.
type PublishOptions struct {
	// Input is a file, a folder, a glob, or "-" for Stdin. Format overrides its extension.
	Input  string
	Format table.Format
	CSV    table.CSV
	Stdin  io.Reader
	// Topic is kafka.input if empty. Partitions, 1 if zero, applies if it must be created.
	Topic      string
	Partitions int
	// Key names the field whose text is each record's key. A row without it has none.
	// If empty, it is the field that the config takes from the key, or else for the input partitioned_by.
	Key string
	// NewSchema registers the file's own schema even if the subject has one.
	NewSchema bool
	// Sort sends the rows in order of time.
	Sort bool
	// Warner, or else the default logger, is told of each mistake that the rows show, before any is sent.
	// With Strict, none is then sent.
	Warner Warner
	Strict bool
}

// Published is what [Publish] did.
type Published struct {
	Topic string
	// Unsorted counts the records that were sent more than order.wait after a later one.
	Unsorted int64
	Records  int64
	// Schema names the schema that was used, and where it came from.
	Schema string
}

const (
	// deliveryTimeout ends the retries for a broker that has gone.
	deliveryTimeout = time.Minute
	// recordOverhead covers the headers of a batch of one record, and of the record.
	recordOverhead = 100
)

// Publish writes each row of a file to a topic. Every row is checked
// before the first is sent, so a bad file leaves nothing half published.
//
// Records are stamped with the present time, not the event's: a broker deletes
// by timestamp, and would take a historical file at once.
func Publish(ctx context.Context, c *config.Config, o PublishOptions) (Published, error) {
	o.Topic = cmp.Or(o.Topic, c.Kafka.Input)
	o.Key = cmp.Or(o.Key, fieldInKey(c.FromOn(o.Topic)))
	if o.Topic == c.Kafka.Input {
		o.Key = cmp.Or(o.Key, c.PartitionedBy)
	}
	done := Published{Topic: o.Topic}
	if err := c.RequireKafka(); err != nil {
		return done, err
	}
	if o.Topic == "" {
		return done, c.Errorf("kafka.input", "is needed, unless --topic is given")
	}
	cluster, err := kafka.Connect(ctx, c)
	if err != nil {
		return done, err
	}
	defer cluster.Close()
	rows, err := openRows(ctx, c, o)
	if err != nil {
		return done, err
	}
	defer rows.input.Close()
	done.Schema = rows.writer.Schema.String()

	review, err := newReview(c, o.Topic, rows)
	if err != nil {
		return done, err
	}
	if o.Sort && !review.isTimed() {
		return done, &table.UsageError{Problem: fmt.Sprintf("--sort needs the time of topic %s's records; set event.time, or labels.time for a label topic", o.Topic)}
	}
	sorted := newSortedRecords()
	defer sorted.Close()
	largest := 0
	var tooLarge *table.RowError
	if err := rows.each(ctx, func(b *table.Batch, i int, key, body []byte) error {
		if size := len(key) + len(body) + recordOverhead; size > largest {
			largest = size
			tooLarge = b.Fault(i, "", "")
		}
		at, timed := review.look(b, i, rows.values)
		if o.Sort {
			return sorted.add(at, timed, key, body)
		}
		return nil
	}); err != nil {
		return done, err
	}
	if err := review.tell(&o, rows.input.Findings()); err != nil {
		return done, err
	}
	records := sorted.each
	if !o.Sort {
		done.Unsorted = review.unsorted
		records = rows.inFileOrder
	}
	if _, err := cluster.Ensure(ctx, o.Topic, max(o.Partitions, 1), nil, nil); err != nil {
		return done, err
	}
	limit, err := cluster.MaxBytes(ctx, o.Topic)
	if err != nil {
		return done, err
	}
	if tooLarge != nil && largest > limit {
		tooLarge.Problem = fmt.Sprintf("it takes about %d bytes, and max.message.bytes of topic %s is %d; raise that", largest, o.Topic, limit)
		return done, tooLarge
	}
	frame, err := rows.writer.Frame(ctx)
	if err != nil {
		return done, err
	}
	client, err := connect.Kafka(ctx, c, connect.Compression(c.Kafka.Compression), kgo.DefaultProduceTopic(o.Topic), kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.ProducerBatchMaxBytes(int32(max(limit, 512))), kgo.MaxBufferedBytes(max(64<<20, 2*limit)), partitionerFor(c, o.Topic))
	if err != nil {
		return done, err
	}
	defer client.Close()
	done.Records, err = send(ctx, client, records, frame)
	if err != nil {
		return done, fmt.Errorf("publish to %s stopped with %d records confirmed, which running it again would repeat: %w", o.Topic, done.Records, err)
	}
	return done, nil
}

// partitionerFor places the input's keys where its other producers do.
func partitionerFor(c *config.Config, topic string) kgo.Opt {
	chosen := partitioner.Java
	if topic == c.Kafka.Input {
		chosen = partitioner.Named(c.Kafka.Partitioner)
	}
	const spreadEvery = 64 << 10 // as the client does, for records with no key
	return kgo.RecordPartitioner(kgo.UniformBytesPartitioner(spreadEvery, true, true, func(key []byte, partitions int) int {
		return int(chosen.Partition(key, partitions))
	}))
}

// send returns the number of records that the brokers confirmed.
func send(ctx context.Context, client *kgo.Client, each func(context.Context, func(key, body []byte)) error, frame []byte) (int64, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var confirmed atomic.Int64
	// Flush says nothing of refused records, so each result is checked.
	check := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		} else {
			confirmed.Add(1)
		}
	}
	// A request that got no reply is retried past any timeout, as the client cannot
	// know whether it was written. Only a lack of progress shows that.
	go func() {
		for before := int64(-1); retry.Sleep(ctx, deliveryTimeout); before = confirmed.Load() {
			if confirmed.Load() == before {
				fail(fmt.Errorf("no broker has answered for %v", deliveryTimeout))
			}
		}
	}()
	err := each(ctx, func(key, body []byte) {
		// The value is never nil, which would make it a tombstone.
		value := append(append(make([]byte, 0, len(frame)+len(body)), frame...), body...)
		client.Produce(ctx, &kgo.Record{Key: slices.Clone(key), Value: value}, check)
	})
	flushed := client.Flush(ctx)
	return confirmed.Load(), cmp.Or(context.Cause(ctx), err, flushed)
}
