package metrics

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/streamenc/streamenc/internal/logstore"
)

// fileGauges are a shard's. They are set only if the config has a state section.
type fileGauges struct {
	count, bytes, cached, pending, stored *prometheus.GaugeVec
}

func newFileGauges(gauge func(name, help string, labels ...string) *prometheus.GaugeVec) fileGauges {
	return fileGauges{
		count:   gauge("files", "Sealed files in the state."),
		bytes:   gauge("files_bytes", "Size of the sealed files in the state."),
		cached:  gauge("files_cached_bytes", "Size of the shard's files in state.dir."),
		pending: gauge("files_pending_bytes", "Size of the files that state.store does not have yet."),
		stored:  gauge("store_bytes", "Size of the shard's files in state.store, with those that wait to be deleted."),
	}
}

func (g *Gauges) setFiles(stats logstore.Stats) {
	files := g.metrics.files
	g.set(files.count, float64(stats.Files))
	g.set(files.bytes, float64(stats.Bytes))
	g.set(files.cached, float64(stats.CacheBytes))
	g.set(files.pending, float64(stats.PendingBytes))
	g.set(files.stored, float64(stats.StoreBytes))
}

// WatchFiles adds the instance's metrics of state.dir and state.store. It may be called once.
//
// They are read at each scrape, and not through a session: a store that fails can
// hold up a step or a takeover, and then no session reports.
func (m *Metrics) WatchFiles(dir string, counters *logstore.Counters) {
	with := promauto.With(m.registry)
	counter := func(name, help string, read func() int64) {
		with.NewCounterFunc(prometheus.CounterOpts{Namespace: "streamenc", Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	counter("store_fetched_bytes_total", "Bytes read from state.store.", func() int64 { return counters.Work().FetchedBytes })
	counter("store_uploaded_bytes_total", "Bytes written to state.store.", func() int64 { return counters.Work().UploadedBytes })
	counter("file_errors_total", "Failed calls to state.store, and faults of the files in state.dir.", func() int64 { return counters.Work().Errors })
	with.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "streamenc", Name: "disk_free_bytes", Help: "Free space on the disk of state.dir."}, func() float64 {
		free, err := logstore.FreeSpace(dir)
		if err != nil {
			return math.NaN()
		}
		return float64(free)
	})
}
