package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/streamenc/streamenc/pipeline/internal/session"
)

// snapshotMetrics have values only if the config takes snapshots.
type snapshotMetrics struct {
	age                    *prometheus.GaugeVec
	failures, trimFailures *prometheus.CounterVec
}

func newSnapshotMetrics(
	gauge func(name, help string, labels ...string) *prometheus.GaugeVec,
	counters func(name, help string, labels ...string) *prometheus.CounterVec,
) snapshotMetrics {
	return snapshotMetrics{
		age:          gauge("snapshot_age_seconds", "Time since the newest snapshot in state.store was taken or, before the first, since the pipeline began."),
		failures:     counters("snapshot_failures_total", "Attempts to take a snapshot that failed.", "shard"),
		trimFailures: counters("trim_failures_total", "Attempts to delete old snapshots or to trim the journal that failed.", "shard"),
	}
}

func (g *Gauges) setSnapshots(now session.SnapshotStatus) {
	m := g.metrics.snapshots
	g.set(m.age, now.Age.Seconds())
	m.failures.WithLabelValues(g.shard).Add(float64(now.Failures - g.snapshots.Failures))
	m.trimFailures.WithLabelValues(g.shard).Add(float64(now.TrimFailures - g.snapshots.TrimFailures))
	g.snapshots = now
}

// ShowSnapshotInterval lets one alert judge the snapshots' age under any schedule. It may be called once.
func (m *Metrics) ShowSnapshotInterval(every time.Duration) {
	options := prometheus.GaugeOpts{Namespace: "streamenc", Name: "snapshot_interval_seconds", Help: "The setting state.snapshots.every."}
	promauto.With(m.registry).NewGauge(options).Set(every.Seconds())
}
