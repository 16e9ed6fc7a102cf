package main

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// writeOpenSeed saves the snapshot that backfill would make of a set's history.
// It returns the seconds of CPU that the encoding took.
func (h *harness) writeOpenSeed(path string, set openSet, where place) (float64, error) {
	c, err := config.Parse("bench.yaml", []byte(set.workload("chargebacks")))
	if err != nil {
		return 0, err
	}
	enc, err := encoder.New(c.Spec())
	if err != nil {
		return 0, err
	}
	files := logstore.Temp(h.ctx)
	defer files.Close()
	if where == inFiles {
		enc.UseFiles(files)
		if err := enc.StartSealing(h.sealing()); err != nil {
			return 0, err
		}
	}
	took, err := h.encodeHistory(enc, set)
	if err != nil {
		return 0, err
	}
	state, err := seed.HistoryWithFiles(enc, files, set.timeOf(0), 0)
	if err != nil {
		return 0, err
	}
	return took, statestore.SaveSnapshot(h.ctx, path, []statestore.Source{state})
}

// historyBlock is some payments, and the chargeback after each. One with no ID is none.
type historyBlock struct {
	events []*encoder.Event
	labels []encoder.Arrival
}

const (
	historyBlockSize = 4096
	historyBlocks    = 4
)

func newHistoryBlock() *historyBlock {
	b := &historyBlock{labels: make([]encoder.Arrival, historyBlockSize)}
	for range historyBlockSize {
		b.events = append(b.events, &encoder.Event{Fields: make([][]byte, means), Labels: make([]encoder.Label, 1)})
	}
	return b
}

// fill makes the history's payments from an index on.
func (b *historyBlock) fill(set openSet, first int) {
	b.events = b.events[:min(historyBlockSize, -first)]
	for i, event := range b.events {
		p := set.payment(first + i)
		event.Time = p.time
		event.ID = p.appendID(event.ID[:0])
		for field, category := range p.categories {
			event.Fields[field] = appendCategory(event.Fields[field][:0], field, category)
		}
		id := b.labels[i].ID[:0]
		label, arrives := set.chargebackAfter(first + i)
		if arrives {
			id = set.payment(label.index).appendID(id)
		}
		b.labels[i] = encoder.Arrival{Time: label.time, ID: id, Value: 1}
	}
}

func (b *historyBlock) encode(enc *encoder.Encoder) error {
	for i, event := range b.events {
		if i%encoder.PrefetchSize == 0 {
			enc.Prefetch(b.events[i:min(i+encoder.PrefetchSize, len(b.events))])
		}
		if _, err := enc.Encode(event); err != nil {
			return err
		}
		if len(b.labels[i].ID) == 0 {
			continue
		}
		if err := enc.Arrive(0, b.labels[i]); err != nil {
			return err
		}
	}
	return nil
}

// encodeHistory makes the payments on one thread, and encodes them on another.
// It returns the second one's seconds of CPU.
func (h *harness) encodeHistory(enc *encoder.Encoder, set openSet) (seconds float64, err error) {
	// Each channel has room for all blocks, so only receiving can block.
	free := make(chan *historyBlock, historyBlocks)
	filled := make(chan *historyBlock, historyBlocks)
	for range historyBlocks {
		free <- newHistoryBlock()
	}
	group, ctx := errgroup.WithContext(h.ctx)
	group.Go(func() error { return fillHistory(ctx, set, free, filled) })
	group.Go(func() error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		before := threadSeconds()
		defer func() { seconds = threadSeconds() - before }()
		done := 0
		told := time.Now()
		for block := range filled {
			if err := block.encode(enc); err != nil {
				return err
			}
			done += len(block.events)
			free <- block
			if time.Since(told) > time.Minute/2 {
				told = time.Now()
				h.log.Info("making a seed", "events", count(float64(done)), "of", count(float64(set.history)))
			}
		}
		return nil
	})
	err = group.Wait()
	return seconds, err
}

// threadSeconds is the CPU time that the caller's thread has had.
func threadSeconds() float64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // it fails only for an unknown clock
	return time.Duration(used.Nano()).Seconds()
}

func fillHistory(ctx context.Context, set openSet, free <-chan *historyBlock, filled chan<- *historyBlock) error {
	defer close(filled)
	for first := -set.history; first < 0; first += historyBlockSize {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case block := <-free:
			block.fill(set, first)
			filled <- block
		}
	}
	return nil
}
