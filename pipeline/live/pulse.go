package live

import (
	"context"
	"sync"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// pulseGap is how often an owner that commits nothing looks at its journal.
const pulseGap = 200 * time.Millisecond

// startPulse keeps an owner's lag true. A commit shows that it is still the
// owner, but without one it could not tell being idle from being cut off or
// replaced. NextAt is the journal offset after its setup.
func (o *owner) startPulse(ctx context.Context, nextAt int64) (stop func()) {
	in := o.instance
	if in.config.HTTP.Listen == "" {
		return func() {}
	}
	in.mu.Lock()
	o.progress.nextAt = nextAt
	in.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	var pulse sync.WaitGroup
	pulse.Go(func() {
		for retry.Sleep(ctx, pulseGap) {
			o.checkPulse(ctx)
		}
	})
	return func() {
		cancel()
		pulse.Wait()
	}
}

func (o *owner) checkPulse(ctx context.Context) {
	in := o.instance
	asked := time.Now()
	in.mu.Lock()
	nextAt := o.progress.nextAt
	reached := in.shown[o.shard].reached
	in.mu.Unlock()
	if asked.Sub(reached) < pulseGap/2 || !o.journalEndsAt(ctx, nextAt) {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.noteReached(o.shard, asked)
}

// journalEndsAt reports whether Kafka says that no entry has committed from the offset on.
func (o *owner) journalEndsAt(ctx context.Context, nextAt int64) bool {
	in := o.instance
	end := in.journalEnd(ctx, o.shard)
	// The last entry's marker takes one offset.
	if end <= nextAt+1 {
		return end >= 0
	}
	// A coordinator that fails over may write that marker again.
	empty, err := in.servers.Cluster.Skip(ctx, in.journalOf(o.shard), nextAt)
	return err == nil && empty >= end
}

func (in *instance) journalOf(shard int) kafka.Partition {
	return kafka.Partition{Topic: in.config.JournalTopic(), Index: int32(shard)}
}

// journalEnd returns the offset up to which all transactions have ended, or -1 if Kafka does not answer.
func (in *instance) journalEnd(ctx context.Context, shard int) int64 {
	return in.servers.Cluster.Ends(ctx, []kafka.Partition{in.journalOf(shard)}, true)[0]
}
