package session

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// One event comes each second, for eight horizons, and the owner changes now and then.
func TestASteadyPipelineStopsGrowing(t *testing.T) {
	const horizon, events, perRound = 2560 * time.Second, 8 * 2560, 128
	spec := encoder.Spec{
		Time: "time", ID: "id", Dedupe: horizon,
		Targets:  []encoder.Target{{Name: "t0", Field: "value", Type: encoder.Binary, Stream: &encoder.Stream{ID: "id", Time: "time", Horizon: horizon}}},
		Features: []encoder.Feature{{Name: "f0", Kind: encoder.Mean, Of: "t0", By: []string{"a"}}, {Name: "f1", Kind: encoder.Count, By: []string{"a"}, Window: horizon}},
	}
	simulate(t, 1, func(w *simWorld) {
		w.store, w.hasState, w.scale, w.ordered, w.shards = newSimStore(w), true, perRound, true, 1
		var records []reference.Record
		for n := range int64(events) {
			event := &reference.Event{Time: w.Start + n*1e6, ID: fmt.Sprint(n), Fields: map[string]string{"a": fmt.Sprint(w.IntN(50))}}
			records = append(records, reference.Record{Event: event})
		}
		w.lay(spec, records)
		w.store.flaky, w.kafka.unreachable = 0, 0

		sizes := map[string][]int64{}
		var o *simOwner
		for round := range events / perRound {
			if round%25 == 0 {
				o = w.takeOver(0, simTakeover{})
			}
			for range perRound {
				w.produce()
			}
			w.commitUpstream()
			o.drain(2, time.Second)
			w.must(o.upkeep.files.Warm(w.ctx))
			w.must(o.collect(false))
			_, stored, err := w.store.shard(0, nil).Usage(w.ctx)
			w.must(err)
			sizes["the store"] = append(sizes["the store"], stored)
			sizes["the disk"] = append(sizes["the disk"], w.sizeOf(o.disk))
			sizes["Redis"] = append(sizes["Redis"], w.redis.size())
		}
		for place, all := range sizes {
			quarter := len(all) / 4
			early, late := slices.Max(all[quarter:2*quarter]), slices.Max(all[3*quarter:])
			if w.t.Logf("%s: %d bytes, and later %d", place, early, late); early == 0 || late > early*5/4 {
				w.t.Errorf("%s had at most %d bytes in the second quarter, and %d in the last", place, early, late)
			}
		}
	})
}

func (w *simWorld) sizeOf(disk *simDisk) (size int64) {
	for _, path := range disk.files() {
		info, err := os.Stat(path)
		w.must(err)
		size += info.Size()
	}
	return size
}

func (r *simRedis) size() (size int64) {
	for _, key := range r.Keys() {
		chunk, _ := r.Get(key)
		size += int64(len(chunk))
	}
	return size
}
