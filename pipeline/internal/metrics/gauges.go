package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/session"
)

// Gauges sets one shard's metrics, for one session.
type Gauges struct {
	metrics *Metrics
	shard   string
	began   time.Time
	// outcomes is the encoder's own counts when last measured, by target.
	outcomes map[string]encoder.LabelOutcomes
	// snapshots has the session's counts when last measured.
	snapshots session.SnapshotStatus
}

// ForShard returns the gauges of a session that begins with such a state.
func (m *Metrics) ForShard(shard int, stats encoder.Stats) *Gauges {
	g := &Gauges{metrics: m, shard: strconv.Itoa(shard), began: time.Now(), outcomes: map[string]encoder.LabelOutcomes{}}
	m.heartbeat.WithLabelValues(g.shard).SetToCurrentTime()
	for _, stream := range stats.Streams {
		g.outcomes[stream.Target] = stream.LabelOutcomes
	}
	return g
}

// Forget removes the gauges of a shard that is no longer ours.
func (m *Metrics) Forget(shard int) {
	for _, vec := range m.perShard {
		vec.DeletePartialMatch(prometheus.Labels{"shard": strconv.Itoa(shard)})
	}
}

func (g *Gauges) set(vec *prometheus.GaugeVec, value float64, labels ...string) {
	vec.WithLabelValues(append([]string{g.shard}, labels...)...).Set(value)
}

// Set brings the gauges up to date.
func (g *Gauges) Set(status session.Status) {
	m := g.metrics
	m.heartbeat.WithLabelValues(g.shard).SetToCurrentTime()
	for i, p := range status.Sources {
		g.set(m.lag, float64(status.Lags[i]), p.Topic, strconv.Itoa(int(p.Index)))
	}
	if status.Clock != nil {
		g.set(m.clock, float64(*status.Clock)/1e6)
	}
	g.set(m.held, float64(status.HeldRecords))
	g.set(m.categories, float64(status.Stats.Categories))
	g.set(m.stateBytes, float64(status.Stats.Bytes))
	g.set(m.pending, float64(status.Stats.PendingLabels))
	g.set(m.checkpointAge, status.CheckpointAge.Seconds())
	g.set(m.checkpointBytes, float64(status.CheckpointBytes))
	for _, stream := range status.Stats.Streams {
		g.setStream(stream)
	}
	if status.Files != nil {
		g.setFiles(*status.Files)
	}
	if status.Snapshots != nil {
		g.setSnapshots(*status.Snapshots)
	}
}

func (g *Gauges) setStream(now encoder.StreamStats) {
	was := g.outcomes[now.Target]
	g.outcomes[now.Target] = now.LabelOutcomes
	for outcome, n := range map[string]int64{
		"joined":    now.Joined - was.Joined,
		"corrected": now.Corrected - was.Corrected,
		"repeated":  now.Repeated - was.Repeated,
		"unmatched": now.Unmatched - was.Unmatched,
		"defaulted": now.Defaulted - was.Defaulted,
	} {
		g.metrics.labels.WithLabelValues(now.Target, outcome).Add(float64(n))
	}
	g.set(g.metrics.open, float64(now.OpenEvents), now.Target)
	// A feed that has never given a label is as old as the session.
	newest := g.began
	if now.Newest != 0 {
		newest = time.UnixMicro(now.Newest)
	}
	g.set(g.metrics.newestLabel, time.Since(newest).Seconds(), now.Target)
}
