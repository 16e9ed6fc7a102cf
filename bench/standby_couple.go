package main

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// couple is an owner and its standby. An instance that replaces another takes its address.
type couple struct {
	harness        *harness
	pipeline       *pipeline
	load           *steadyLoad
	urls           [2]string
	owner, standby server
}

// server is an instance. Its child is nil until it has been started.
type server struct {
	*child
	url string
}

// newCouple starts only the owner.
func (h *harness) newCouple(ctx context.Context, p *pipeline) (*couple, error) {
	c := &couple{harness: h, pipeline: p}
	for i := range c.urls {
		address, err := testbed.FreeAddr()
		if err != nil {
			return nil, err
		}
		c.urls[i] = "http://" + address
	}
	c.owner.url = c.urls[0]
	c.standby.url = c.urls[1]
	if err := c.start(ctx, &c.owner); err != nil {
		c.kill()
		return nil, err
	}
	return c, nil
}

// start returns once the instance is ready.
func (c *couple) start(ctx context.Context, s *server) (err error) {
	h := c.harness
	s.child, err = h.startInstance(c.pipeline, "serving HTTP", "LISTEN="+s.url[len("http://"):])
	if err != nil {
		return err
	}
	return s.await(ctx, 20*time.Millisecond, func() (bool, error) {
		state := get(ctx, s.url+"/readyz")
		return state == "running\n" || state == "standby\n", nil
	})
}

func (c *couple) startStandby(ctx context.Context) error { return c.start(ctx, &c.standby) }

func (c *couple) kill() {
	for _, s := range []server{c.owner, c.standby} {
		if s.child != nil {
			s.Kill()
		}
	}
}

// replaceOwner adds the gap in the output to a series, and leaves a new standby ready.
func (c *couple) replaceOwner(ctx context.Context, signal syscall.Signal, gaps *series) error {
	// A new standby's load is no part of the next gap.
	time.Sleep(c.harness.settling() / 2)
	c.load.takeLongestGap()
	c.owner.Signal(signal)
	if _, err := c.owner.Wait(waitLimit); err != nil {
		return err
	}
	c.owner, c.standby = c.standby, c.owner
	err := c.owner.await(ctx, 20*time.Millisecond, func() (bool, error) { return isRunning(ctx, c.owner.url), nil })
	if err != nil {
		return err
	}
	promoted := time.Now()
	err = c.owner.await(ctx, 20*time.Millisecond, func() (bool, error) { return c.load.cameAfter(promoted), nil })
	if err != nil {
		return err
	}
	time.Sleep(c.harness.settling())
	gap := c.load.takeLongestGap()
	c.harness.log.Info("took over", "row", c.harness.row, "signal", signal, "gap", gap)
	gaps.name = ours
	gaps.rounds = append(gaps.rounds, figures{seconds: gap.Seconds()})
	return c.startStandby(ctx)
}

// steadyLoad feeds a pipeline until it is stopped, and watches for gaps in the output.
type steadyLoad struct {
	stop func() error

	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

func (h *harness) startLoad(ctx context.Context, p *pipeline) (*steadyLoad, error) {
	ends, err := h.committed(ctx, p.output)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &steadyLoad{last: time.Now()}
	var produced, consumed error
	var both sync.WaitGroup
	both.Go(func() {
		produced = h.produce(p.in.topic, producerLinger, func(send func(key, value []byte)) {
			steadily(ctx, eventsPerSecond, int(waitLimit.Seconds())*eventsPerSecond, func(int) { send(p.in.next()) })
		})
	})
	both.Go(func() {
		consumed = h.consume(ctx, kgo.ConsumePartitions(ends.KOffsets()), func() bool { return false }, func(r *kgo.Record) error {
			if !r.Attrs.IsControl() {
				l.came()
			}
			return nil
		})
	})
	l.stop = func() error {
		cancel()
		both.Wait()
		if errors.Is(consumed, context.Canceled) {
			return produced
		}
		return errors.Join(produced, consumed)
	}
	return l, nil
}

func (l *steadyLoad) came() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.longest = max(l.longest, now.Sub(l.last))
	l.last = now
}

func (l *steadyLoad) cameAfter(moment time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last.After(moment)
}

// takeLongestGap returns the longest since it was last called, counting one that has not ended.
func (l *steadyLoad) takeLongestGap() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	longest := max(l.longest, time.Since(l.last))
	l.longest = 0
	return longest
}
