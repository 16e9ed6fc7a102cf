package live

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/step"
)

// metrics is what /metrics shows. Counters and histograms are the instance's and
// count only what has committed; gauges are per shard, and only of those owned.
type metrics struct {
	registry *prometheus.Registry

	eventsIn, labelsIn, eventsOut, late, ahead, skipped, forced, steps, recoveries prometheus.Counter
	rejected, labels                                                               *prometheus.CounterVec
	lookups                                                                        *prometheus.CounterVec
	lookupSeconds                                                                  *prometheus.HistogramVec
	stepSeconds, endToEnd                                                          prometheus.Histogram

	heartbeat, lag, clock, categories, stateBytes, held, pending *prometheus.GaugeVec
	checkpointAge, checkpointBytes, open, newestLabel            *prometheus.GaugeVec
	perShard                                                     []*prometheus.GaugeVec
}

func newMetrics(shards int, running func() int) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Namespace: "streamenc", Name: name, Help: help})
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: "streamenc", Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{
			Namespace: "streamenc", Name: name, Help: help,
			Buckets: []float64{.005, .01, .025, .05, .075, .1, .25, .5, 1, 2.5, 5, 15, 60, 600, 3600},
		})
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vec := with.NewGaugeVec(prometheus.GaugeOpts{Namespace: "streamenc", Name: name, Help: help}, append([]string{"shard"}, labels...))
		m.perShard = append(m.perShard, vec)
		return vec
	}
	m.eventsIn = counter("events_in_total", "Records read from the input topic.")
	m.labelsIn = counter("labels_in_total", "Records read from label topics.")
	m.eventsOut = counter("events_out_total", "Encoded events produced.")
	m.late = counter("events_late_total", "Events encoded at the clock because they were older.")
	m.ahead = counter("records_ahead_total", "Records whose time was replaced for being ahead of their arrival.")
	m.skipped = counter("records_skipped_total", "Records skipped because a seed covers their time.")
	m.forced = counter("records_forced_total", "Records released early to keep within limits.held.")
	m.steps = counter("steps_total", "Steps committed.")
	m.recoveries = counter("recoveries_total", "Times that a shard dropped its state and recovered it.")
	m.rejected = counters("records_rejected_total", "Records sent to the dead-letter topic.", "reason")
	m.labels = counters("labels_total", "Streamed labels, and defaults, by what became of them.", "target", "outcome")
	m.stepSeconds = histogram("step_seconds", "Time from the start of a step to its commit.")
	m.endToEnd = histogram("end_to_end_seconds", "Time from an event's Kafka timestamp to the commit of its output, sampled.")
	m.lookups = counters("lookups_total", "Requests to /v1/encode, by HTTP status.", "code")
	m.lookupSeconds = with.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: "streamenc", Name: "lookup_seconds", Help: "Time to answer a request to /v1/encode.",
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, 1},
	}, nil)
	m.lookups.WithLabelValues("200")
	m.lookupSeconds.WithLabelValues()
	with.NewGauge(prometheus.GaugeOpts{Namespace: "streamenc", Name: "shards", Help: "Shards that the pipeline has."}).Set(float64(shards))
	with.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "streamenc", Name: "shards_running", Help: "Shards that this instance owns and has recovered."},
		func() float64 { return float64(running()) })
	m.heartbeat = gauge("heartbeat_timestamp_seconds", "When the shard's gauges were last set. They stand still while a step waits for the registry.")
	m.lag = gauge("lag_offsets", "Offsets of a partition not yet read.", "topic", "partition")
	m.clock = gauge("clock_timestamp_seconds", "The time of the last event encoded.")
	m.categories = gauge("categories", "Distinct categories held.")
	m.stateBytes = gauge("state_bytes", "Memory that the totals, pending labels and open events need.")
	m.held = gauge("held_records", "Records read and waiting for other partitions or for order.wait.")
	m.pending = gauge("pending_labels", "Labels held until their known time or their event comes.")
	m.checkpointAge = gauge("checkpoint_age_seconds", "Time since Redis last had all that was committed.")
	m.checkpointBytes = gauge("checkpoint_bytes", "Size of the checkpoint in Redis.")
	m.open = gauge("open_events", "Events that can still get a label.", "target")
	m.newestLabel = gauge("newest_label_age_seconds", "Time since that of the newest label read.", "target")
	for reason := range step.Reasons {
		m.rejected.WithLabelValues(step.Reason(reason).String())
	}
	return m
}

// forget removes the gauges of a shard that is no longer ours.
func (m *metrics) forget(shard int) {
	for _, vec := range m.perShard {
		vec.DeletePartialMatch(prometheus.Labels{"shard": strconv.Itoa(shard)})
	}
}

// gauges updates the metrics for one session.
type gauges struct {
	*metrics
	shard string
	// outcomes is the encoder's own counts when last measured, by target.
	outcomes map[string]encoder.LabelOutcomes
}

func (m *metrics) forShard(shard int, stats encoder.Stats) *gauges {
	g := &gauges{m, strconv.Itoa(shard), map[string]encoder.LabelOutcomes{}}
	m.heartbeat.WithLabelValues(g.shard).SetToCurrentTime()
	for _, stream := range stats.Streams {
		g.outcomes[stream.Target] = stream.LabelOutcomes
	}
	return g
}

func (m *metrics) committed(job *commit) {
	t, now := job.tally, time.Now()
	for counter, n := range map[prometheus.Counter]int{
		m.eventsIn: t.Events, m.labelsIn: t.Labels, m.eventsOut: t.Encoded, m.late: t.Late,
		m.ahead: t.Ahead, m.skipped: t.Skipped, m.forced: t.Forced, m.steps: 1,
	} {
		counter.Add(float64(n))
	}
	for reason, n := range t.Rejected {
		m.rejected.WithLabelValues(step.Reason(reason).String()).Add(float64(n))
	}
	m.stepSeconds.Observe(now.Sub(job.began).Seconds())
	const samples = 64
	outputs := job.batch.Outputs
	for i := 0; i < len(outputs); i += 1 + len(outputs)/samples {
		m.endToEnd.Observe(max(0, now.Sub(outputs[i].Timestamp).Seconds()))
	}
}

func (g *gauges) measure(s *session, stats encoder.Stats) {
	set := func(vec *prometheus.GaugeVec, value float64, labels ...string) {
		vec.WithLabelValues(append([]string{g.shard}, labels...)...).Set(value)
	}
	g.heartbeat.WithLabelValues(g.shard).SetToCurrentTime()
	for i, p := range s.intake.sources {
		set(g.lag, float64(s.intake.Lag(i)), p.Topic, strconv.Itoa(int(p.Index)))
	}
	if clock := s.machine.Clock(); clock != nil {
		set(g.clock, float64(*clock)/1e6)
	}
	held, _ := s.machine.Held()
	set(g.held, float64(held))
	set(g.categories, float64(stats.Categories))
	set(g.stateBytes, float64(stats.Bytes))
	set(g.pending, float64(stats.PendingLabels))
	set(g.checkpointAge, time.Since(s.saver.current).Seconds())
	set(g.checkpointBytes, float64(s.saver.store.Bytes()))
	for _, now := range stats.Streams {
		was := g.outcomes[now.Target]
		g.outcomes[now.Target] = now.LabelOutcomes
		for outcome, n := range map[string]int64{
			"joined": now.Joined - was.Joined, "corrected": now.Corrected - was.Corrected, "repeated": now.Repeated - was.Repeated,
			"unmatched": now.Unmatched - was.Unmatched, "defaulted": now.Defaulted - was.Defaulted,
		} {
			g.labels.WithLabelValues(now.Target, outcome).Add(float64(n))
		}
		set(g.open, float64(now.OpenEvents), now.Target)
		// A feed that has never given a label is as old as the session.
		newest := s.intake.origin
		if now.Newest != 0 {
			newest = time.UnixMicro(now.Newest)
		}
		set(g.newestLabel, time.Since(newest).Seconds(), now.Target)
	}
}
