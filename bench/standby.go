package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// manyPartitions is that of the input in which a recovery has the most to read side by side.
const manyPartitions = 200

// standbyRow times lookups on a lone owner, and then an owner and its warm standby through takeovers.
func standbyRow(h *harness) (s section, err error) {
	var lookups []series
	var lag, stopped, killed series
	var client *failoverClient
	s.Note, err = h.underLoad(partitions, func(ctx context.Context, c *couple) (err error) {
		if lookups, err = h.compareLookups(ctx, c.owner.url, c.pipeline.in.dataset); err != nil {
			return err
		}
		if err := c.startStandby(ctx); err != nil {
			return err
		}
		client = startFailoverClient(ctx, c.urls, c.pipeline.in.dataset)
		defer client.stop()
		for range h.rounds {
			time.Sleep(h.settling() / 2)
			lags, err := h.sampleLag(ctx, c.standby.url, c.pipeline.in.dataset)
			if err != nil {
				return err
			}
			lag.rounds = append(lag.rounds, figures{p99: quantile(lags, 0.99)})
			// The two SIGTERMs are a rolling restart.
			for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGKILL} {
				gaps := &stopped
				if signal == syscall.SIGKILL {
					gaps = &killed
				}
				if err := c.replaceOwner(ctx, signal, gaps); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return section{}, err
	}
	lag.name = ours
	s.Note += fmt.Sprintf(" %s lookups were sent through the takeovers. Lookups a second are timed on a lone owner, over %d connections that aim at %s in all.",
		count(float64(client.sent.Load())), lookupConnections, count(mostLookupsPerSecond))
	s.report("Failed lookups through rolling restarts and SIGKILLs", failed, one(ours, figures{failed: float64(client.failed.Load())}))
	s.report("Gap in the output on SIGTERM", seconds, stopped)
	s.report("Gap in the output on SIGKILL", seconds, killed)
	s.report("A standby's lag, p99", p99, lag)
	s.compare("Lookups a second", rate, lookups[0], lookups[1])
	s.compare("Lookups at that rate, p99", p99, lookups[0], lookups[1])
	return s, nil
}

func wideStandbyRow(h *harness) (s section, err error) {
	var killed series
	s.Note, err = h.underLoad(manyPartitions, func(ctx context.Context, c *couple) error {
		err := c.startStandby(ctx)
		for round := 0; round < h.rounds && err == nil; round++ {
			err = c.replaceOwner(ctx, syscall.SIGKILL, &killed)
		}
		return err
	})
	if err != nil {
		return section{}, err
	}
	s.report(fmt.Sprintf("Gap in the output on SIGKILL, %d partitions", manyPartitions), seconds, killed)
	return s, nil
}

// underLoad has an owner work off a backlog, runs measure while a steady load
// follows, and checks all the output. It returns the conditions.
func (h *harness) underLoad(partitions int, measure func(context.Context, *couple) error) (note string, err error) {
	ctx, cancel := context.WithTimeout(h.ctx, waitLimit)
	defer cancel()
	// Some categories are never drawn.
	in, err := h.newInput(newDataset(h.events, h.categories*11/10), partitions, h.events)
	if err != nil {
		return "", err
	}
	defer h.remove(in.topic)
	p, err := h.newOurs(h.current(), in, plainWorkload, h.checkpointEvery)
	if err != nil {
		return "", err
	}
	defer h.remove(p.name)
	c, err := h.newCouple(ctx, p)
	if err != nil {
		return "", err
	}
	defer c.kill()
	if _, err := h.flow(ctx, p, 1); err != nil {
		return "", err
	}
	if c.load, err = h.startLoad(ctx, p); err != nil {
		return "", err
	}
	if err := errors.Join(measure(ctx, c), c.load.stop()); err != nil {
		return "", err
	}
	out, _, err := h.readOutput(ctx, p)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s categories, %s events/s, and a session timeout of %v. A gap is the longest wait of a read_committed reader, from the signal until %v after the takeover.",
		count(float64(in.categoriesIn(h.events))), count(eventsPerSecond), h.sessionTimeout, h.settling()), p.check(out)
}

// settling is long enough, at the default window, for a new owner's first checkpoint to count.
func (h *harness) settling() time.Duration { return min(h.window/2, 2500*time.Millisecond) }
