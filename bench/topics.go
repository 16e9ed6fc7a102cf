package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/internal/testbed"
)

const partitions = 6

// servers is Kafka, the registry and Redis, with a client for each.
type servers struct {
	*testbed.Servers
	admin    *kadm.Client
	registry *sr.Client
	redis    *redis.Client
}

// connect starts the servers, unless they are running.
func (h *harness) connect() error {
	if h.servers != nil {
		return nil
	}
	started, err := h.startServers()
	if err != nil {
		return err
	}
	h.log.Info("servers", "kind", started.String())
	admin, adminErr := kadm.NewOptClient(kgo.SeedBrokers(started.Kafka), kgo.MetadataMinAge(10*time.Millisecond))
	registry, registryErr := sr.NewClient(sr.URLs(started.Registry))
	redisOptions, redisErr := redis.ParseURL(started.Redis)
	if err := errors.Join(adminErr, registryErr, redisErr); err != nil {
		started.Close()
		return err
	}
	h.servers = &servers{started, admin, registry, redis.NewClient(redisOptions)}
	return nil
}

func (s *servers) close() {
	s.admin.Close()
	_ = s.redis.Close() // fails only if it is closed already
	s.Close()
}

// createTopic returns once the topic answers for its offsets.
func (h *harness) createTopic(name string, partitions int) error {
	if err := h.connect(); err != nil {
		return err
	}
	// A deleted topic's pages would otherwise be written to disk during a later turn.
	settings := map[string]*string{"file.delete.delay.ms": new("0")}
	if h.servers.Kafka == h.servers.Embedded.Kafka {
		settings = nil
	}
	_, err := h.servers.admin.CreateTopic(h.ctx, int32(partitions), 1, settings, name)
	if err != nil {
		return err
	}
	for range 100 {
		if _, err = h.committed(h.ctx, name); err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// committed returns the offsets up to which a read_committed reader can read.
func (h *harness) committed(ctx context.Context, topic string) (kadm.ListedOffsets, error) {
	ends, err := h.servers.admin.ListCommittedOffsets(ctx, topic)
	return ends, cmp.Or(err, ends.Error())
}

// keysOf is the pattern of the Redis keys of a name, and of the names under it.
func keysOf(name string) string { return "streamenc:{" + name + "[^0-9]*" }

// remove deletes the topics and Redis keys of a name, and of the names under it.
func (h *harness) remove(name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.ctx), time.Minute)
	defer cancel()
	topics, err := h.servers.admin.ListTopics(ctx)
	if ours := slices.DeleteFunc(topics.Names(), func(t string) bool { return !strings.HasPrefix(t+"-", name+"-") }); len(ours) > 0 {
		_, err = h.servers.admin.DeleteTopics(ctx, ours...)
	}
	keys := h.servers.redis.Scan(ctx, 0, keysOf(name), 1000).Iterator()
	for key := range keys.Vals(ctx) {
		err = errors.Join(err, h.servers.redis.Unlink(ctx, key).Err())
	}
	if err := errors.Join(err, keys.Err()); err != nil {
		h.log.Warn("cannot clean up", "name", name, "error", err)
	}
}

// register registers a topic's schema, and returns the frame that goes before its records.
func register(ctx context.Context, registry *sr.Client, topic string, schema sr.Schema) ([]byte, error) {
	registered, err := registry.CreateSchema(ctx, topic+"-value", schema)
	return binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), err
}

// produce writes the records that fill sends, and waits until Kafka has them.
func (h *harness) produce(topic string, linger time.Duration, fill func(send func(key, value []byte))) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.servers.Kafka), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(linger))
	if err != nil {
		return err
	}
	defer client.Close()
	var failure error
	note := func(_ *kgo.Record, err error) { failure = cmp.Or(failure, err) }
	fill(func(key, value []byte) { client.Produce(h.ctx, &kgo.Record{Key: key, Value: value}, note) })
	if err := client.Flush(h.ctx); err != nil {
		return err
	}
	return failure
}

// input is a topic that has a dataset's first payments, keyed by card.
type input struct {
	dataset
	topic              string
	partitions, events int
	format             *topicFormat
	frame              []byte
}

func (h *harness) newInput(d dataset, partitions, events int) (*input, error) {
	return h.newInputAs(avroTopic, d, partitions, events)
}

func (h *harness) newInputAs(format *topicFormat, d dataset, partitions, events int) (*input, error) {
	in := &input{dataset: d, topic: h.newName(), partitions: partitions, format: format}
	err := h.createTopic(in.topic, partitions)
	if err == nil && format.schema.Schema != "" {
		in.frame, err = register(h.ctx, h.servers.registry, in.topic, format.schema)
		in.frame = append(in.frame, format.indexes...)
	}
	if err != nil {
		return nil, err
	}
	return in, h.extend(in, events)
}

type inputKey struct {
	format *topicFormat
	dataset
	partitions, events int
}

func (h *harness) sharedInput(d dataset, partitions, events int) (*input, error) {
	return h.sharedInputAs(avroTopic, d, partitions, events)
}

// sharedInputAs makes a topic once for all the rows that only read it.
func (h *harness) sharedInputAs(format *topicFormat, d dataset, partitions, events int) (*input, error) {
	key := inputKey{format, d, partitions, events}
	if h.inputs[key] == nil {
		in, err := h.newInputAs(format, d, partitions, events)
		if err != nil {
			return nil, err
		}
		h.inputs[key] = in
	}
	return h.inputs[key], nil
}

// next returns the record of the next payment, and counts it as sent.
func (in *input) next() (key, value []byte) {
	p := in.payment(in.events)
	in.events++
	key = appendCategory(make([]byte, 0, 288), card, p.categories[card])
	return key, in.format.append(p, append(key[len(key):], in.frame...))
}

// extend adds payments as fast as it can. Its batches are full, like a busy producer's.
func (h *harness) extend(in *input, events int) error {
	return h.produce(in.topic, 50*time.Millisecond, func(send func(key, value []byte)) {
		for range events {
			send(in.next())
		}
	})
}

// newLabels returns a topic with the labels of a workload's first payments.
func (h *harness) newLabels(w workload, partitions, events int) (string, error) {
	topic := h.newName()
	if err := h.createTopic(topic, partitions); err != nil {
		return "", err
	}
	frame, err := register(h.ctx, h.servers.registry, topic, sr.Schema{Schema: w.labels.schema})
	if err != nil {
		return "", err
	}
	return topic, h.produce(topic, 50*time.Millisecond, func(send func(key, value []byte)) {
		for _, r := range w.labels.during(w.dataset, events) {
			send(r.payment.appendID(nil), w.labels.appendAvro(slices.Clone(frame), r))
		}
	})
}

// consume visits committed records and markers until it is done.
func (h *harness) consume(ctx context.Context, from kgo.Opt, done func() bool, visit func(*kgo.Record) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.servers.Kafka), from, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for !done() {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}
