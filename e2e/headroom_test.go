package e2e

import (
	"math"
	"regexp"
	"strconv"
	"testing"
)

func TestAMetricShowsHowNearTheStateIsToItsLimit(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	payments := makePayments(1, 1000)
	s.Produce(s.PaymentRecords(payments)...)
	owner := s.Start("run", "-c", s.Config(inlineFeatures+live+serving+"limits: {memory: 256MiB}")).API()
	s.WaitForOutput(len(payments))
	owner.WantMetrics(`ready 1$`, `clock_timestamp_seconds`, `held_records{shard="0"} 0$`)
	s.Eventually("the ratio to be the state over half of the limit", func() bool {
		_, page := owner.Call("/metrics", "")
		gauge := func(name string) float64 {
			value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^streamenc_` + name + ` (.*)`).FindStringSubmatch(page)[1], 64)
			s.Must(err)
			return value
		}
		size := gauge(`state_bytes{shard="0"}`)
		return size > 0 && math.Abs(gauge("state_limit_ratio")*(128<<20)-size) < 1
	})
}
