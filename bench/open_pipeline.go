package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/encoder"
)

// place is where a pipeline keeps its open events.
type place string

const (
	inMemory place = "in memory"
	inFiles  place = "in files"
)

// openPipeline is one that has adopted an [openSet]'s history. That takes minutes,
// so it is made once, and each turn goes on from where the last has left it.
type openPipeline struct {
	*pipeline
	set   openSet
	title string
	// folder has its store and its state.dir.
	folder     string
	labelTopic string
	labelFrame []byte

	seedSeconds float64
	// adoption is the run that took the seed. Its stateBytes are those of the store.
	adoption figures
}

func (p *openPipeline) store() string { return filepath.Join(p.folder, "store") }

// sealing is the product's default, unless a small run would then seal nothing.
func (h *harness) sealing() encoder.Sealing {
	return encoder.Sealing{
		KeepRows: min(encoder.DefaultSealing.KeepRows, int64(h.open/200)),
		FileRows: min(encoder.DefaultSealing.FileRows, max(512, int64(h.open/800/512*512))),
	}
}

// sharedOpen makes a pipeline once for all the rows that use it.
func (h *harness) sharedOpen(set openSet, where place) (_ *openPipeline, err error) {
	if h.seeded[set] == nil {
		h.seeded[set], err = h.newOpen(h.current(), set, where)
	}
	return h.seeded[set], err
}

func (h *harness) newOpen(v version, set openSet, where place) (*openPipeline, error) {
	p := &openPipeline{
		set: set, title: fmt.Sprintf("%s open events %s", count(float64(set.open)), where),
		folder: h.path(h.newName()), labelTopic: h.newName(),
	}
	in, err := h.newInput(set.dataset, partitions, 0)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(p.store(), 0o700), h.createTopic(p.labelTopic, partitions)); err != nil {
		return nil, err
	}
	if p.labelFrame, err = register(h.ctx, h.servers.registry, p.labelTopic, sr.Schema{Schema: chargebackSchema}); err != nil {
		return nil, err
	}
	workload := set.workload(p.labelTopic)
	if where == inFiles {
		workload += fmt.Sprintf("state: {dir: \"${STATE_DIR:-%s/cache}\", store: %q, keep_rows: %d, file_rows: %d}\n",
			p.folder, p.store(), h.sealing().KeepRows, h.sealing().FileRows)
		// The takeover that is timed is onto an empty disk.
		workload += "standby: {warm: false}\n"
	}
	if p.pipeline, err = h.newOurs(v, in, workload, h.checkpointEvery); err != nil {
		return nil, err
	}
	err = h.adopt(p, where)
	if err == nil && where == inFiles {
		err = h.fillCache(p)
	}
	if err != nil {
		h.removeOpen(p)
		return nil, fmt.Errorf("%s: %w", p.title, err)
	}
	return p, nil
}

// adopt makes the seed, and runs the pipeline until it has saved that state.
func (h *harness) adopt(p *openPipeline, where place) error {
	// The oracle learns the history meanwhile, on another core.
	learned := make(chan *oracle, 1)
	go func() { learned <- newOracle(p.set) }()
	snapshot := filepath.Join(p.folder, "seed.snap")
	defer os.Remove(snapshot)
	var err error
	if p.seedSeconds, err = h.writeOpenSeed(snapshot, p.set, where); err != nil {
		return err
	}
	p.check = (<-learned).check
	debug.FreeOSMemory()

	used, err := h.run(slices.Concat(p.command, []string{"--seed", snapshot, "--until-end"})...)
	if err != nil {
		return err
	}
	stored, err := filesIn(p.store())
	if err != nil {
		return err
	}
	if where == inFiles && stored.count == 0 {
		return errors.New("the run has left no file in the store")
	}
	p.adoption = figures{seconds: used.seconds, peakBytes: used.peakBytes, stateBytes: stored.bytes}
	p.adoption.redisBytes, err = h.redisBytes(p.name)
	h.log.Info("adopted "+p.title, "figures", p.adoption.String(), "files", stored.count, "store", peakMemory.format(stored.bytes))
	return err
}

// fillCache runs the pipeline until state.dir has every file, as it does in steady use.
func (h *harness) fillCache(p *openPipeline) error {
	ctx, cancel := context.WithTimeout(h.ctx, waitLimit)
	defer cancel()
	// An owner fetches nothing ahead until it has had some output.
	const events = 10
	if err := h.beginTurn(p, events); err != nil {
		return err
	}
	running, err := h.start(p.command...)
	if err != nil {
		return err
	}
	_, err = h.flow(ctx, p.pipeline, events)
	if err == nil {
		err = running.await(ctx, 100*time.Millisecond, func() (bool, error) {
			metrics := get(ctx, p.url+"/metrics")
			all := gauge(metrics, "files_bytes")
			return all > 0 && gauge(metrics, "files_cached_bytes") >= all, nil
		})
	}
	_, stopErr := running.stop()
	if err := errors.Join(err, stopErr); err != nil {
		return err
	}
	return h.checkTurn(ctx, p)
}

// checkTurn judges the output since beginTurn.
func (h *harness) checkTurn(ctx context.Context, p *openPipeline) error {
	out, _, err := h.readOutput(ctx, p.pipeline)
	if err != nil {
		return err
	}
	return p.check(out)
}

func (h *harness) removeOpen(p *openPipeline) {
	h.remove(p.name)
	h.remove(p.in.topic)
	h.remove(p.labelTopic)
	_ = os.RemoveAll(p.folder) // the harness's own folder goes at the end
}

// beginTurn sets aside the output so far, and sends the chargebacks that arrive during
// so many more payments. Sent beside a live load, one could be late, at a time that no output shows.
func (h *harness) beginTurn(p *openPipeline, events int) (err error) {
	p.checked = p.in.events
	if p.checkedTo, err = h.committed(h.ctx, p.output); err != nil {
		return err
	}
	return h.produce(p.labelTopic, 50*time.Millisecond, func(send func(key, value []byte)) {
		for label := range p.set.chargebacksIn(p.checked, p.checked+events) {
			id := p.set.payment(label.index).appendID(nil)
			send(id, binary.AppendVarint(appendAvroString(slices.Clone(p.labelFrame), id), label.time))
		}
	})
}

// openTurns is a contender that restarts the pipeline with a new backlog for each turn.
func (h *harness) openTurns(p *openPipeline, backlog int, measure plan) contender {
	return contender{name: p.title, turn: func() (figures, error) {
		warmUp, timed := loadSize(measure.window, eventsPerSecond)
		if err := h.beginTurn(p, backlog+warmUp+timed); err != nil {
			return figures{}, err
		}
		if err := h.extend(p.in, backlog); err != nil {
			return figures{}, err
		}
		f, err := h.trial(p.pipeline, measure)
		if err != nil {
			return f, err
		}
		f.redisBytes, err = h.redisBytes(p.name)
		return f, err
	}}
}

// redisBytes is what Redis says that a pipeline's keys take.
func (h *harness) redisBytes(name string) (bytes float64, err error) {
	keys := h.servers.redis.Scan(h.ctx, 0, keysOf(name), 1000).Iterator()
	for key := range keys.Vals(h.ctx) {
		size, err := h.servers.redis.MemoryUsage(h.ctx, key).Result()
		if err != nil {
			return 0, err
		}
		bytes += float64(size)
	}
	return bytes, keys.Err()
}

type folderSize struct {
	count int
	bytes float64
}

func filesIn(folder string) (size folderSize, err error) {
	err = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size.count++
			size.bytes += float64(info.Size())
		}
		return err
	})
	return size, err
}
