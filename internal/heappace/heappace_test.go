package heappace_test

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/heappace"
)

// awaitPercent collects until GOGC is as wanted. It is set a moment after each collection.
func awaitPercent(t *testing.T, wanted func(uint64) bool) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		runtime.GC()
		if metrics.Read(sample); wanted(sample[0].Value.Uint64()) {
			return
		}
	}
	t.Fatalf("GOGC stays at %d", sample[0].Value.Uint64())
}

func TestPagesEarnLittleRoomForGarbage(t *testing.T) {
	t.Setenv("GOGC", "")
	heappace.Start()
	pages := make([]byte, 480<<20)
	// 48 MiB and a sixteenth of 480 MiB are 16% of it.
	awaitPercent(t, func(percent uint64) bool { return percent >= 15 && percent <= 18 })
	runtime.KeepAlive(pages)
	awaitPercent(t, func(percent uint64) bool { return percent == 100 })
}
