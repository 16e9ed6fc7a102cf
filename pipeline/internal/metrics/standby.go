package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Followed is a shard that an instance follows, or is trying to.
type Followed struct {
	Shard int
	// Lag is the time since it last reached the journal's end, or since it began if it never has.
	Lag time.Duration
	// Warm means that it has a state, which has been at that end.
	Warm bool
}

// WatchFollowers adds the metrics of a standby. It may be called once.
//
// They are read at each scrape, since the lag of a follower that is stuck must still grow.
func (m *Metrics) WatchFollowers(followed func() []Followed) {
	count := prometheus.NewDesc("streamenc_shards_following", "Shards that others run and whose state this instance holds.", nil, nil)
	lag := prometheus.NewDesc("streamenc_standby_lag_seconds", "Time since the standby last reached the end of the shard's journal.", []string{"shard"}, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		warm := 0
		for _, f := range followed() {
			metrics <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, f.Lag.Seconds(), strconv.Itoa(f.Shard))
			if f.Warm {
				warm++
			}
		}
		metrics <- prometheus.MustNewConstMetric(count, prometheus.GaugeValue, float64(warm))
	}))
}
