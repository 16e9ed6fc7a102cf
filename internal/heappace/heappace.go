// Package heappace keeps a process with a large state from doubling it in garbage.
//
// By default Go collects once the heap has grown by the size of what is live,
// since a collection costs about that much. Our state is pages with no pointers,
// which cost next to nothing, so they should earn little room for garbage. The
// room here follows the part of the heap that must be scanned, which keeps the
// collector's share of the CPU about as it is by default.
package heappace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastRoom keeps a small heap at Go's default.
	leastRoom = 48 << 20
	// defaultPercent is Go's own GOGC, which is never exceeded.
	defaultPercent = 100
)

// Start sets the collector's pace anew after each collection, for the rest of
// the process's life. It leaves a GOGC in the environment alone.
func Start() {
	if os.Getenv("GOGC") == "" {
		afterNextCollection()
	}
}

func afterNextCollection() {
	// Smaller objects may share a block, and so outlive a collection.
	garbage := new([32]byte)
	runtime.AddCleanup(garbage, func(struct{}) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		debug.SetGCPercent(percent(samples[0].Value.Uint64(), samples[1].Value.Uint64()))
		afterNextCollection()
	}, struct{}{})
}

// percent returns the GOGC for a heap with so many bytes live, and so many of them scanned.
func percent(live, scanned uint64) int {
	room := leastRoom + live/16 + 3*scanned
	return int(min(defaultPercent, 100*room/max(live, 1)))
}
