// Package metrics is what an instance shows at /metrics.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/internal/session"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Metrics has one instance's. Those that count records count only what has
// committed. A shard's gauges are there only while the instance owns it.
type Metrics struct {
	// Recoveries counts the sessions that have failed.
	Recoveries prometheus.Counter

	registry *prometheus.Registry

	eventsIn, labelsIn, eventsOut       prometheus.Counter
	late, ahead, skipped, forced, steps prometheus.Counter
	filteredEvents, filteredLabels      prometheus.Counter
	rejected, labels, lookups, warnings *prometheus.CounterVec
	lookupSeconds                       *prometheus.HistogramVec
	stepSeconds, endToEnd               prometheus.Histogram

	heartbeat, lag, clock, categories, stateBytes, held, pending *prometheus.GaugeVec
	checkpointAge, checkpointBytes, open, newestLabel            *prometheus.GaugeVec
	files                                                        fileGauges
	snapshots                                                    snapshotMetrics
	perShard                                                     []*prometheus.GaugeVec
}

// New is given the pipeline's number of shards, and a way to count those that run here.
func New(shards int, running func() int) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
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
	m.filteredEvents = counter("events_filtered_total", "Records of the input topic that event.where left out.")
	m.filteredLabels = counter("labels_filtered_total", "Records of label topics that labels.where left out.")
	m.eventsOut = counter("events_out_total", "Encoded events produced.")
	m.late = counter("events_late_total", "Events encoded at the clock because they were older.")
	m.ahead = counter("records_ahead_total", "Records whose time was replaced for being ahead of their arrival.")
	m.skipped = counter("records_skipped_total", "Records skipped because a seed covers their time.")
	m.forced = counter("records_forced_total", "Records released early to keep within limits.held.")
	m.steps = counter("steps_total", "Steps committed.")
	m.Recoveries = counter("recoveries_total", "Times that a shard failed and was taken over again.")
	m.rejected = counters("records_rejected_total", "Records sent to the dead-letter topic.", "reason")
	m.labels = counters("labels_total", "Streamed labels, and defaults, by what became of them.", "target", "outcome")
	m.warnings = counters("warnings_total", "Records that show a mistake in the config or the data. The log has an example and the cure.", "kind")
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
	m.heartbeat = gauge("heartbeat_timestamp_seconds", "When the shard's gauges were last set. They stand still while a step waits for the registry or the state's store.")
	m.lag = gauge("lag_offsets", "Offsets of a partition not yet read.", "topic", "partition")
	m.clock = gauge("clock_timestamp_seconds", "The time of the last event encoded.")
	m.categories = gauge("categories", "Distinct categories held.")
	m.stateBytes = gauge("state_bytes", "Memory that the totals, pending labels and open events need. Of sealed files, only their indexes count.")
	m.held = gauge("held_records", "Records read and waiting for other partitions or for order.wait.")
	m.pending = gauge("pending_labels", "Labels held until their known time or their event comes.")
	m.checkpointAge = gauge("checkpoint_age_seconds", "Time since Redis last had all that was committed.")
	m.checkpointBytes = gauge("checkpoint_bytes", "Size of the checkpoint in Redis.")
	m.open = gauge("open_events", "Events that can still get a label.", "target")
	m.newestLabel = gauge("newest_label_age_seconds", "Time since that of the newest label read.", "target")
	m.files = newFileGauges(gauge)
	m.snapshots = newSnapshotMetrics(gauge, counters)
	for reason := range step.Reasons {
		m.rejected.WithLabelValues(step.Reason(reason).String())
	}
	for _, kind := range finding.Kinds {
		m.Found(kind, 0)
	}
	return m
}

// Found counts records that show a mistake.
func (m *Metrics) Found(kind finding.Kind, records int64) {
	m.warnings.WithLabelValues(string(kind)).Add(float64(records))
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// CountLookups wraps the handler of lookups.
func (m *Metrics) CountLookups(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.lookups, promhttp.InstrumentHandlerDuration(m.lookupSeconds, next))
}

// Committed counts a step.
func (m *Metrics) Committed(done session.Committed) {
	t, now := done.Tally, time.Now()
	for counter, n := range map[prometheus.Counter]int{
		m.eventsIn: t.Events, m.labelsIn: t.Labels, m.eventsOut: t.Encoded, m.late: t.Late,
		m.ahead: t.Ahead, m.skipped: t.Skipped, m.forced: t.Forced, m.steps: 1,
		m.filteredEvents: t.FilteredEvents, m.filteredLabels: t.FilteredLabels,
	} {
		counter.Add(float64(n))
	}
	for reason, n := range t.Rejected {
		m.rejected.WithLabelValues(step.Reason(reason).String()).Add(float64(n))
	}
	m.stepSeconds.Observe(now.Sub(done.Began).Seconds())
	const samples = 64
	outputs := done.Outputs
	for i := 0; i < len(outputs); i += 1 + len(outputs)/samples {
		m.endToEnd.Observe(max(0, now.Sub(outputs[i].Timestamp).Seconds()))
	}
}
