package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Observer is told how a session goes.
type Observer interface {
	// KeptState is called before Started, if the takeover went on from [Options.Kept].
	KeptState()
	// Started is called before the first step, with the replica that lookups may use.
	Started(*replica.Replica)
	// Stopped is called after the last step. Some commits may still follow.
	Stopped()
	// Committed is called for each step, from another goroutine than the rest.
	Committed(Committed)
	// Measured is called about ten times a second. An error ends the session,
	// once its work is committed and saved.
	Measured(Status) error
}

// Committed describes a step that has committed.
type Committed struct {
	Tally step.Tally
	Began time.Time
	// NextAt is the journal offset after the step's entry.
	NextAt int64
	// Outputs is valid only during the call.
	Outputs []*kgo.Record
}

// Status is how a session stands.
type Status struct {
	Stats encoder.Stats
	// Clock is nil before the first event.
	Clock *int64
	// Lags has, for each of Sources, the offsets known to exist and not yet read.
	Sources     []kafka.Partition
	Lags        []int64
	HeldRecords int
	HeldBytes   int64
	// Shrinking means that labels are being given up to keep within their limit.
	Shrinking bool
	// CheckpointAge is the time since Redis last had all that was committed.
	CheckpointAge   time.Duration
	CheckpointBytes int64
	// Files is nil if the config has no state section.
	Files *logstore.Stats
	// Snapshots is nil if the config takes none.
	Snapshots *SnapshotStatus
}

func (s *Session) status() Status {
	status := Status{
		Stats:           s.machine.Encoder().Stats(),
		Clock:           s.machine.Clock(),
		Shrinking:       s.machine.Shrinking(),
		Sources:         s.intake.sources,
		CheckpointAge:   s.workers.now().Sub(s.saver.current),
		CheckpointBytes: s.saver.store.Bytes(),
		Snapshots:       s.snapshots.status(),
	}
	status.HeldRecords, status.HeldBytes = s.machine.Held()
	if s.files != nil {
		status.Files = new(s.files.Stats())
	}
	for source := range status.Sources {
		status.Lags = append(status.Lags, s.intake.inbox.Lag(source))
	}
	return status
}
