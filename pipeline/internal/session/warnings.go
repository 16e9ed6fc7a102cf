package session

import (
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/step"
)

// warningGap is the least time between two warnings of one kind. The metrics count all cases.
const warningGap = 10 * time.Second

// warnings logs what committed steps have had to do that costs accuracy.
type warnings struct {
	// last is when each message was last logged.
	last map[string]time.Time
}

func (w *warnings) about(log *slog.Logger, now time.Time, t *step.Tally) {
	warn := func(count int, message string, args ...any) {
		if count == 0 || now.Sub(w.last[message]) < warningGap {
			return
		}
		if w.last == nil {
			w.last = map[string]time.Time{}
		}
		w.last[message] = now
		log.Warn(message, args...)
	}
	warn(t.Forced, "releasing events before order.wait has passed, which may make others late; raise limits.held and limits.memory, or lower order.wait")
	warn(t.Unsent, "too many labels proved unmatched at once; some are only counted, and get no dead letter", "labels", t.Unsent)
	warn(t.GaveUp, "giving up on the oldest labels that have no event, as unmatched; check their ids, or raise limits.waiting_labels", "labels", t.GaveUp)
}
