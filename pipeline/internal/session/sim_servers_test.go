package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

var errSimulated = &kafka.Transient{Err: errors.New("a simulated fault")}

// simKafka is a broker in memory, as a read_committed client sees it.
type simKafka struct {
	random *reference.Generator
	now    time.Time
	topics map[string][][]simSlot
	// starts has the oldest offset that a client can still read.
	starts map[kafka.Partition]int64
	// producers has the one that may write under each shard's transactional ID,
	// and open its transaction that has not ended.
	producers    []int64
	open         []*simTransaction
	lastProducer int64
	// unreachable is the chance that a partition does not tell its watermark.
	unreachable float64
	// mostRead bounds the offsets that one read covers.
	mostRead int64
}

// simSlot is what an offset holds. A marker has no record.
type simSlot struct {
	record *kgo.Record
	in     *simTransaction
}

type simTransaction struct {
	partitions       []kafka.Partition
	ended, committed bool
	// decided means that the commit has reached the coordinator, so fencing completes it.
	decided bool
}

// append sets the record's offset. The transaction may be nil.
func (k *simKafka) append(r *kgo.Record, in *simTransaction) {
	log := &k.topics[r.Topic][r.Partition]
	if r.Offset = int64(len(*log)); r.Timestamp.IsZero() {
		r.Timestamp = k.now.Truncate(time.Millisecond)
	}
	stored := *r
	stored.Key, stored.Value = slices.Clone(r.Key), slices.Clone(r.Value)
	*log = append(*log, simSlot{&stored, in})
	if p := (kafka.Partition{Topic: r.Topic, Index: r.Partition}); in != nil && !slices.Contains(in.partitions, p) {
		in.partitions = append(in.partitions, p)
	}
}

func (k *simKafka) end(t *simTransaction, commit bool) {
	t.ended, t.committed = true, commit
	for _, p := range t.partitions {
		k.topics[p.Topic][p.Index] = append(k.topics[p.Topic][p.Index], simSlot{})
	}
}

func (k *simKafka) ends(p kafka.Partition) (stable, high int64) {
	log := k.topics[p.Topic][p.Index]
	at := slices.IndexFunc(log, func(s simSlot) bool { return s.in != nil && !s.in.ended })
	if at < 0 {
		at = len(log)
	}
	return int64(at), int64(len(log))
}

func (k *simKafka) committed(p kafka.Partition, from, end int64) (records []*kgo.Record) {
	for _, s := range k.topics[p.Topic][p.Index][from:end] {
		if s.record != nil && (s.in == nil || s.in.committed) {
			records = append(records, s.record)
		}
	}
	return records
}

// all returns a topic's committed records.
func (k *simKafka) all(topic string) (records []*kgo.Record) {
	for i, log := range k.topics[topic] {
		records = append(records, k.committed(kafka.Partition{Topic: topic, Index: int32(i)}, 0, int64(len(log)))...)
	}
	return records
}

func (k *simKafka) Topic(_ context.Context, name string) (kafka.Topic, error) {
	t := kafka.Topic{ID: "id-of-" + name}
	for i := range k.topics[name] {
		p := kafka.Partition{Topic: name, Index: int32(i)}
		stable, high := k.ends(p)
		t.Start, t.Stable, t.High = append(t.Start, k.starts[p]), append(t.Stable, stable), append(t.High, high)
	}
	return t, nil
}

// Read fails where the real one would wait for a transaction until it gave up.
func (k *simKafka) Read(_ context.Context, p kafka.Partition, from, end int64) ([]*kgo.Record, int64, error) {
	if err := k.checkKept(p, from); err != nil {
		return nil, 0, err
	}
	stable, _ := k.ends(p)
	if from >= stable {
		return nil, 0, fmt.Errorf("read %v@%d: %w", p, from, errSimulated)
	}
	next := min(end, stable, from+1+k.random.Int64N(k.mostRead))
	return k.committed(p, from, next), next, nil
}

func (k *simKafka) OffsetAt(_ context.Context, p kafka.Partition, at time.Time) (int64, error) {
	return int64(slices.IndexFunc(k.topics[p.Topic][p.Index], func(s simSlot) bool { return s.record != nil && !s.record.Timestamp.Before(at) })), nil
}

func (k *simKafka) stableEnds() map[string][]int64 {
	ends := map[string][]int64{}
	for name := range k.topics {
		t, _ := k.Topic(context.Background(), name)
		ends[name] = t.Stable
	}
	return ends
}

func (k *simKafka) Ends(_ context.Context, partitions []kafka.Partition, stable bool) (offsets []int64) {
	for _, p := range partitions {
		stableEnd, end := k.ends(p)
		if stable {
			end = stableEnd
		}
		if k.random.Chance(k.unreachable) {
			end = -1
		}
		offsets = append(offsets, end)
	}
	return offsets
}

// Skip is called from several goroutines at once, so it draws no random number.
func (k *simKafka) Skip(_ context.Context, p kafka.Partition, from int64) (int64, error) {
	stable, _ := k.ends(p)
	if from >= stable || len(k.committed(p, from, stable)) > 0 {
		return from, nil
	}
	return stable, nil
}

func (k *simKafka) Identify(_ context.Context, name string) (kafka.Identity, error) {
	return kafka.Identity{ID: "id-of-" + name, Partitions: len(k.topics[name])}, nil
}

func (k *simKafka) CommitOffsets(context.Context, string, []kafka.Partition, []int64) error {
	return nil
}

// fence ends the transaction of a shard's last writer, and returns the next writer.
func (k *simKafka) fence(shard int) *simWriter {
	if open := k.open[shard]; open != nil {
		k.end(open, open.decided)
	}
	k.lastProducer++
	k.open[shard], k.producers[shard] = nil, k.lastProducer
	return &simWriter{kafka: k, shard: shard, producer: k.lastProducer}
}

// The points at which a write can fail.
const (
	failsAmidRecords = "commit: cut amid its records"
	failsBeforeEnd   = "commit: never sent"
	failsInDoubt     = "commit: decided, markers not written"
	failsAfterCommit = "commit: reply lost"
)

type simWriter struct {
	kafka    *simKafka
	shard    int
	producer int64
	// fault is how the next write fails, if it does.
	fault string
}

func (w *simWriter) Write(ctx context.Context, groups ...[]*kgo.Record) error {
	k := w.kafka
	if w.producer != k.producers[w.shard] || ctx.Err() != nil {
		return errSimulated
	}
	records, t := slices.Concat(groups...), &simTransaction{decided: w.fault == failsInDoubt}
	if w.fault == failsAmidRecords {
		records = slices.DeleteFunc(records, func(*kgo.Record) bool { return k.random.Chance(0.5) })
	}
	for _, r := range records {
		r.ProducerID = w.producer
		k.append(r, t)
	}
	if w.fault == "" || w.fault == failsAfterCommit {
		k.end(t, true)
	} else {
		k.open[w.shard] = t
	}
	if w.fault != "" {
		return errSimulated
	}
	return nil
}

// simRedis is a server, and a hook on its client that can cut a save short.
type simRedis struct {
	*miniredis.Miniredis
	client *redis.Client
	// Unless left is negative, only so many more commands are run, and the last one's reply is lost.
	left int
}

func (r *simRedis) DialHook(next redis.DialHook) redis.DialHook { return next }

func (r *simRedis) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (r *simRedis) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if r.left < 0 {
			return next(ctx, cmd)
		}
		if r.left > 0 {
			err := next(ctx, cmd)
			// Whether a script is cached depends on earlier schedules, so that reply does not count.
			if redis.HasErrorPrefix(err, "NOSCRIPT") {
				return err
			}
			if r.left--; r.left > 0 {
				return err
			}
		}
		return errSimulated
	}
}

// epoch is that of the last owner to write, as text of a fixed width.
func (r *simRedis) epoch(shard int) string {
	return r.HGet(fmt.Sprintf("streamenc:{sim:%d}:head", shard), "epoch")
}

func epochText(epoch int64) string { return fmt.Sprintf("%019d", epoch) }

func (r *simRedis) version(shard int) string {
	return r.HGet(fmt.Sprintf("streamenc:{sim:%d}:head", shard), "version")
}

// backUp returns a function that puts the data back as it is now.
func (r *simRedis) backUp() (restore func()) {
	var writes []func()
	for _, key := range r.Keys() {
		if value, err := r.Get(key); err == nil {
			writes = append(writes, func() { _ = r.Set(key, value) })
		}
		if members, err := r.Members(key); err == nil {
			writes = append(writes, func() { _, _ = r.SetAdd(key, members...) })
		}
		fields, _ := r.HKeys(key)
		for _, field := range fields {
			value := r.HGet(key, field)
			writes = append(writes, func() { r.HSet(key, field, value) })
		}
	}
	return func() {
		r.FlushAll()
		for _, write := range writes {
			write()
		}
	}
}
