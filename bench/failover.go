package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// failoverRow kills an owner that has just been busy, so that its standby has
// steps to take again. The standby is the next round's owner.
func failoverRow(h *harness) (section, error) {
	// Some categories are never drawn.
	in, err := h.newInput(newDataset(h.events, h.categories*11/10), partitions, h.events)
	if err != nil {
		return section{}, err
	}
	defer h.remove(in.topic)
	p, err := h.newOurs(h.current(), in, plainWorkload, h.checkpointEvery)
	if err != nil {
		return section{}, err
	}
	defer h.remove(p.name)
	owner, err := h.startInstance(p, "msg=running")
	if err != nil {
		return section{}, err
	}
	defer func() { owner.Kill() }()

	all, err := h.interleave(contender{name: ours, turn: func() (f figures, err error) {
		ctx, cancel := context.WithTimeout(h.ctx, waitLimit)
		defer cancel()
		previous := owner
		defer previous.Kill()
		standby, err := h.startInstance(p, "standing by")
		if err != nil {
			return f, err
		}
		owner = standby
		if _, err := h.flow(ctx, p, h.events/10); err != nil {
			return f, err
		}
		previous.Kill()
		if f.seconds, err = h.flow(ctx, p, h.events/1000); err != nil {
			return f, err
		}
		out, _, err := h.readOutput(ctx, p)
		if err != nil {
			return f, err
		}
		return f, p.check(out)
	}})
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s categories; from the owner's SIGKILL until a payment sent after it can be read in the output.", count(float64(in.categoriesIn(h.events))))}
	s.report("Failover", seconds, all[0])
	return s, nil
}

// startInstance runs the product without the meter, so that it can be killed, and waits for a line of its log.
func (h *harness) startInstance(p *pipeline, line string, env ...string) (*child, error) {
	cmd := exec.CommandContext(h.ctx, p.command[0], p.command[1:]...)
	cmd.Env = slices.Concat(os.Environ(), []string{"LISTEN=127.0.0.1:0", "SESSION_TIMEOUT=" + h.sessionTimeout.String()}, env)
	process, err := testbed.StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	c := &child{process, ours}
	return c, c.await(h.ctx, 10*time.Millisecond, func() (bool, error) { return strings.Contains(c.Stderr(), line), nil })
}

// flow adds payments to the input, and returns the seconds until the last can be read in the output.
func (h *harness) flow(ctx context.Context, p *pipeline, events int) (float64, error) {
	began, came := time.Now(), false
	ends, err := h.committed(ctx, p.output)
	if err := errors.Join(err, h.extend(p.in, events)); err != nil {
		return 0, err
	}
	err = h.consume(ctx, kgo.ConsumePartitions(ends.KOffsets()), func() bool { return came }, func(r *kgo.Record) error {
		came = came || p.in.indexIn(r.Value) == p.in.events-1
		return nil
	})
	return time.Since(began).Seconds(), err
}
