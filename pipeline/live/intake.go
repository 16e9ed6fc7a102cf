package live

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/merge"
)

const (
	// Watermarks are asked for every probeGap while a record waits on them, and
	// otherwise every idleProbeGap, for the lag.
	probeGap     = 5 * time.Millisecond
	idleProbeGap = time.Second
	// stableGap paces the extra question that finds open transactions.
	stableGap = 100 * time.Millisecond
	// readAhead is the memory of fetched records that all sources share, and
	// leastReadAhead the least that each gets.
	readAhead      = 2 * stepBytes
	leastReadAhead = 256 << 10
)

// intake keeps an inbox supplied with records and watermarks, within bounds.
// Its methods belong to the session's goroutine.
type intake struct {
	*merge.Inbox
	cluster *kafka.Cluster
	sources []kafka.Partition
	log     *slog.Logger
	origin  time.Time

	reader  *kafka.Reader
	fetched chan fetch
	// hungry means that some source is short of records and may have more.
	hungry bool

	ask     chan []silent
	probes  chan probe
	probing bool
	asked   time.Time
	// heard is when each source last gave records or was owed none, and
	// unreadable whether it has failed a fetch since.
	heard      []time.Time
	unreadable []bool
}

// silent is a source that has offsets, and has given nothing of them for a while.
type silent struct {
	source int
	// at is the offset to fetch from. A probe moves it past those with no record.
	at  int64
	err error
}

type probe struct {
	merge.Probe
	silent []silent
}

type fetch struct {
	all []kafka.Fetched
	err error
}

// newIntake starts the sources at their positions. If ends is not nil, they stop there.
func newIntake(cluster *kafka.Cluster, sources []kafka.Partition, positions []int64, maxStall time.Duration, ends map[string][]int64, log *slog.Logger) *intake {
	in := &intake{
		Inbox: merge.NewInbox(positions, maxStall), cluster: cluster, sources: sources, log: log, origin: time.Now(),
		fetched: make(chan fetch, 2), ask: make(chan []silent, 1), probes: make(chan probe, 1),
		heard: slices.Repeat([]time.Time{time.Now()}, len(sources)), unreadable: make([]bool, len(sources)),
	}
	for i, p := range sources {
		if offsets := ends[p.Topic]; int(p.Index) < len(offsets) {
			in.EndAt(i, offsets[p.Index])
		} else if ends != nil {
			in.EndAt(i, 0)
		}
	}
	return in
}

func (in *intake) now() merge.Moment { return time.Since(in.origin) }

// start runs the fetching and the probing until ctx ends.
func (in *intake) start(ctx context.Context, workers *sync.WaitGroup) (err error) {
	positions := make([]int64, len(in.sources))
	for i := range positions {
		positions[i] = in.Position(i)
	}
	if in.reader, err = in.cluster.NewReader(in.sources, positions); err != nil {
		return err
	}
	workers.Go(func() {
		defer in.reader.Close()
		for ctx.Err() == nil {
			all, err := in.reader.Poll(ctx)
			select {
			case in.fetched <- fetch{all, err}:
			case <-ctx.Done():
			}
		}
	})
	workers.Go(func() {
		for lastStable := -stableGap; ; {
			var quiet []silent
			select {
			case <-ctx.Done():
				return
			case quiet = <-in.ask:
			}
			stable := in.now()-lastStable >= stableGap
			if stable {
				lastStable = in.now()
			}
			var skips sync.WaitGroup
			for i, s := range quiet {
				skips.Go(func() { quiet[i].at, quiet[i].err = in.cluster.Skip(ctx, in.sources[s.source], s.at) })
			}
			skips.Wait()
			in.probes <- probe{in.watermarks(ctx, stable), quiet}
		}
	})
	return nil
}

func (in *intake) watermarks(ctx context.Context, stable bool) merge.Probe {
	p := merge.Probe{Asked: in.now(), Watermarks: make([]merge.Watermark, len(in.sources))}
	for i, high := range in.cluster.Ends(ctx, in.sources, false) {
		p.Watermarks[i] = merge.Watermark{High: high, Stable: -1}
	}
	// Asked second, a stable offset below the high watermark means that a
	// transaction was open the whole time.
	if stable {
		for i, offset := range in.cluster.Ends(ctx, in.sources, true) {
			p.Watermarks[i].Stable = offset
		}
	}
	p.Answered = in.now()
	return p
}

// pace steers the fetching and starts a probe if one is due. It returns how
// long it can wait to be called again.
func (in *intake) pace(holding bool) time.Duration {
	share := max(readAhead/len(in.sources), leastReadAhead)
	waiting, total := holding, 0
	in.hungry = false
	for i := range in.sources {
		records, bytes := in.Buffered(i)
		_, ended := in.Fetched(i)
		waiting, total = waiting || records > 0, total+bytes
		// Pausing throws away a fetch in flight. So while all sources have enough
		// we just stop polling, and pause only those far ahead of a hungry one.
		in.hungry = in.hungry || (!ended && bytes < share && in.Unfetched(i))
		if ended || bytes > 2*share {
			in.reader.Pause(i, true)
		} else if bytes < share {
			in.reader.Pause(i, false)
		}
	}
	in.hungry = in.hungry || total < readAhead/2

	gap := idleProbeGap
	if waiting {
		gap = probeGap
	}
	if wait := gap - time.Since(in.asked); wait > 0 && !in.probing {
		return wait
	}
	if !in.probing {
		in.probing, in.asked = true, time.Now()
		in.ask <- in.findSilent()
	}
	return idleProbeGap
}

// findSilent lists the sources to ask about, and starts their silence again.
func (in *intake) findSilent() (quiet []silent) {
	for i := range in.sources {
		records, _ := in.Buffered(i)
		at, ended := in.Fetched(i)
		if records > 0 || ended || !in.Unfetched(i) {
			in.heard[i], in.unreadable[i] = in.asked, false
		} else if in.asked.Sub(in.heard[i]) >= kafka.Silence {
			in.heard[i], quiet = in.asked, append(quiet, silent{source: i, at: at})
		}
	}
	return quiet
}

// fetches returns the channel of fetches, or nil while there is enough to do.
func (in *intake) fetches() <-chan fetch {
	if in.hungry {
		return in.fetched
	}
	return nil
}

// hasFetched reports whether a fetch is wanted and waiting.
func (in *intake) hasFetched() bool { return in.hungry && len(in.fetched) > 0 }

func (in *intake) deliver(f fetch) error {
	for _, p := range f.all {
		// A probe may have skipped records that were compacted away after this fetch.
		for at, _ := in.Fetched(p.Place); len(p.Records) > 0 && p.Records[0].Offset < at; {
			p.Records = p.Records[1:]
		}
		in.Deliver(p.Place, p.Records, p.Next, in.now())
		in.heard[p.Place], in.unreadable[p.Place] = time.Now(), false
	}
	return f.err
}

func (in *intake) observe(p probe) {
	in.probing = false
	for _, s := range p.silent {
		if s.err != nil && !in.unreadable[s.source] {
			in.log.Warn("cannot fetch from a partition", "partition", in.sources[s.source].String(), "error", s.err)
		}
		in.unreadable[s.source] = s.err != nil
		in.Deliver(s.source, nil, s.at, in.now())
	}
	// A broker may answer for a partition's watermark and yet be unable to serve it.
	for i, unreadable := range in.unreadable {
		if unreadable {
			p.Watermarks[i] = merge.Watermark{High: -1, Stable: -1}
		}
	}
	for _, source := range in.Observe(p.Probe) {
		in.log.Warn("going on without a partition that is unreachable or behind an open transaction; its records may be late",
			"partition", in.sources[source].String())
	}
}
