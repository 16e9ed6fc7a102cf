package kafka

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
)

// transactionTimeout is also how long a dead owner with no standby can keep
// read_committed readers of the output from what comes after its last step.
const transactionTimeout = 30 * time.Second

// Writer produces records to the partitions that they name. After any error it
// must be closed: whether the records were written is then for the log to say.
type Writer struct {
	client        *kgo.Client
	transactional bool
	restamper     *restamper
	// pausedUntil is when the last pause that a quota has set on this writer ends.
	pausedUntil atomic.Pointer[time.Time]
}

// NewWriter returns a writer, given the largest batch that each topic takes.
//
// With a transactional ID, it fences every earlier writer with that ID before it
// returns. Their open transaction is then committed or aborted for good, and they
// can write no more, so the log that is read afterwards is the whole truth.
func (c *Cluster) NewWriter(ctx context.Context, transactionalID string, maxBytes map[string]int) (*Writer, error) {
	compressor, err := connect.Compressor(c.compression)
	if err != nil {
		return nil, err
	}
	if c.compression == "snappy" {
		compressor = snappyOnCores{}
	}
	w := &Writer{transactional: transactionalID != "", restamper: newRestamper(compressor)}
	options := []kgo.Opt{
		kgo.WithCompressor(w.restamper),
		kgo.WithHooks(c.writes, onThrottle(func(pause time.Duration) { w.pausedUntil.Store(new(time.Now().Add(pause))) })),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(math.MaxInt32),
		// Write ends with a flush, so this delays nothing and fills the batches.
		kgo.ProducerLinger(time.Second),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(max(maxBytes[topic], 512)) }),
	}
	if transactionalID != "" {
		options = append(options, kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(transactionTimeout),
			kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	}
	w.client, err = c.newClient(options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	if _, _, err := w.client.ProducerID(ctx); err != nil {
		w.client.Close()
		return nil, failed(fmt.Sprintf("start producer %q", transactionalID), err)
	}
	return w, nil
}

// Close drops whatever has not been sent.
func (w *Writer) Close() { w.client.Close() }

// Write produces all the records, in one transaction if the writer has an ID,
// and sets their offsets. There must be at least one: an empty transaction
// succeeds even for a writer that has been fenced.
func (w *Writer) Write(ctx context.Context, groups ...[]*kgo.Record) error {
	// The pause that the last write earned must not count against this one's
	// timeout, nor hold up the readers behind an open transaction.
	if until := w.pausedUntil.Swap(nil); until != nil {
		retry.Sleep(ctx, min(time.Until(*until), transactionTimeout))
	}
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	// Some of the client's calls take no context, and wait on a dead broker for long.
	defer context.AfterFunc(ctx, w.client.Close)()
	if w.transactional {
		if err := w.client.BeginTransaction(); err != nil {
			return failed("begin a transaction", err)
		}
	}
	// A commit succeeds even if some of its records were refused, so each is checked.
	var refused error
	check := func(r *kgo.Record, err error) {
		if err != nil && refused == nil {
			refused = failed(fmt.Sprintf("write to %s/%d", r.Topic, r.Partition), err)
		}
	}
	standIns := map[*kgo.Record]*kgo.Record{}
	for _, records := range groups {
		for _, r := range records {
			produced := w.restamper.standIn(r)
			if produced != r {
				standIns[r] = produced
			}
			w.client.Produce(context.Background(), produced, check)
		}
	}
	if err := w.client.Flush(ctx); err != nil {
		return failed("write to Kafka", err)
	}
	w.restamper.needed.Store(false)
	for r, produced := range standIns {
		r.Offset = produced.Offset
	}
	if refused != nil || !w.transactional {
		// The next writer with this ID aborts the transaction.
		return refused
	}
	// An error here does not mean that it was aborted: the reply may have been lost.
	return failed("commit a transaction", w.client.EndTransaction(ctx, kgo.TryCommit))
}
