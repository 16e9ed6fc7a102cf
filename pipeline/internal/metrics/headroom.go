package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// WatchReadiness shows what /readyz says. A standby that holds no state has no other sign of
// being fit to take over. It may be called once.
func (m *Metrics) WatchReadiness(readiness func() (state string, ready bool)) {
	options := prometheus.GaugeOpts{Namespace: "streamenc", Name: "ready", Help: "1 if the instance runs its shards or could take over, as /readyz says; else 0."}
	promauto.With(m.registry).NewGaugeFunc(options, func() float64 {
		if _, ready := readiness(); ready {
			return 1
		}
		return 0
	})
}

// WatchStateLimit shows how near the instance is to stopping for limits.memory. It may be called once.
func (m *Metrics) WatchStateLimit(ratio func() float64) {
	options := prometheus.GaugeOpts{Namespace: "streamenc", Name: "state_limit_ratio", Help: "The state's size over what limits.memory allows it. Above 1 the instance drops what it follows, or stops."}
	promauto.With(m.registry).NewGaugeFunc(options, ratio)
}
