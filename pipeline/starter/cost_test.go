//go:build unix

package starter_test

import (
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/starter"
)

// BenchmarkAgainstBackfill compares the CPU time of init on a million rows with that of a backfill by its config.
func BenchmarkAgainstBackfill(b *testing.B) {
	const rows = 1_000_000
	payments := func(logOdds float64) func(testing.TB) starter.Options {
		return func(b testing.TB) starter.Options {
			input, labels := paymentsWithChargebacks(b, rows, logOdds)
			return starter.Options{Input: input, Labels: labels}
		}
	}
	for _, tc := range []struct {
		name    string
		options func(testing.TB) starter.Options
	}{
		{"clicks", func(b testing.TB) starter.Options { return starter.Options{Input: clicks(b, rows), Target: "y"} }},
		{"delayed", func(b testing.TB) starter.Options {
			return starter.Options{Input: clicks(b, rows), Target: "y", Delay: time.Minute}
		}},
		{"chargebacks", payments(-5)},
		{"rare", payments(-8.5)},
	} {
		b.Run(tc.name, func(b *testing.B) {
			options := tc.options(b)
			var writing, filling time.Duration
			for b.Loop() {
				start := cpuTime(b)
				written, err := writeFor(b.Context(), options)
				must(b, err)
				writing += cpuTime(b) - start

				c, err := config.Parse("starter.yaml", []byte(written.YAML))
				must(b, err)
				b.Log(kept(c))
				job := backfillOf(c, options)
				job.Output.Path = filepath.Join(b.TempDir(), "out.csv")
				start = cpuTime(b)
				_, err = job.Run(b.Context())
				must(b, err)
				filling += cpuTime(b) - start
			}
			b.ReportMetric(writing.Seconds()/float64(b.N), "init-cpu-s")
			b.ReportMetric(filling.Seconds()/float64(b.N), "backfill-cpu-s")
			b.ReportMetric(writing.Seconds()/filling.Seconds(), "times")
		})
	}
}

// cpuTime includes the collection of the garbage so far.
func cpuTime(b *testing.B) time.Duration {
	runtime.GC()
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
