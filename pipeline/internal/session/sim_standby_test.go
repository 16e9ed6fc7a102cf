package session

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// What the schedules must meet of warm standbys.
const (
	standbyFromKept    = "standby: follows from an owner's kept state"
	standbyNewSetup    = "standby: follows a new setup"
	standbyOtherConfig = "standby: follows another config than its own"
	standbyCutOff      = "standby: keeps its state through a failed read"
	standbyOutdated    = "standby: waits for a checkpoint after a new origin"
	standbyAtEnd       = "standby: promoted at the journal's end"
	standbyWithTail    = "standby: promoted with a tail"
	standbyWithFiles   = "standby: promoted with files"
	standbyDropped     = "the standby's state cannot be promoted; loading the checkpoint"
)

var simStandbyCases = []string{standbyFromKept, standbyNewSetup, standbyOtherConfig, standbyCutOff, standbyOutdated, standbyAtEnd, standbyWithTail, standbyDropped}

// simStandby is an instance that follows a shard. What it produces once it is
// promoted is judged as any owner's output is, so a wrong state shows there.
type simStandby struct {
	simKept
	follower *replica.Follower
	log      *simFailingLog
}

// follow gives a standby of the shard a turn, or starts one.
func (w *simWorld) follow(shard int) {
	// An operator replaces the standbys along with the owners.
	w.standbys = slices.DeleteFunc(w.standbys, func(s *simStandby) bool { return s.config != w.config })
	at := slices.IndexFunc(w.standbys, func(s *simStandby) bool { return s.shard == shard })
	if at < 0 {
		w.standbys = append(w.standbys, w.startStandby(shard))
		return
	}
	s := w.standbys[at]
	err := s.follower.Load(w.ctx)
	if err == nil {
		err = w.catchUp(s)
	}
	w.note("a standby of shard %d follows: %v", shard, err)
	switch {
	case err == nil:
	case errors.Is(err, errSimulated) && s.Holds():
		w.count(standbyCutOff)
	case errors.Is(err, replica.ErrAwaitsCheckpoint) && s.Holds():
		w.count(standbyOutdated)
	case errors.Is(err, replica.ErrAwaitsCheckpoint), errors.Is(err, statestore.ErrDamaged), errors.Is(err, replica.ErrNewOrigin):
	case errors.Is(err, logstore.ErrFull), errors.Is(err, logstore.ErrLost), errors.Is(err, logstore.ErrMissing):
	case w.hasLostInput() && (replica.IsGap(err) || errors.Is(err, kerr.OffsetOutOfRange)):
		w.count("standby: left behind by a trim or by retention")
	default:
		w.must(err)
	}
}

func (w *simWorld) catchUp(s *simStandby) error {
	r := s.follower.Replica()
	if files := r.Files(); files != nil && w.Chance(0.5) {
		_ = files.Warm(w.ctx) // the store may be down, and Redis empty
		_ = s.follower.Reconcile(w.ctx)
	}
	end, _ := w.kafka.ends(kafka.Partition{Topic: simJournal, Index: int32(s.shard)})
	entries := w.entriesOf(s.shard)
	s.log.failure = reference.Pick(w.Generator, 0, 0, 0.2)
	return s.follower.CatchUp(w.ctx, end, func() error {
		if bytes.Contains(entries[r.Machine().Number()-1].Value, []byte(`"setup":`)) {
			w.count(standbyNewSetup)
		}
		if !w.applied[s.shard] {
			w.count(standbyOtherConfig)
		}
		return nil
	})
}

func (w *simWorld) startStandby(shard int) *simStandby {
	s := &simStandby{simKept: simKept{shard: shard, config: w.config}, log: &simFailingLog{simKafka: w.kafka}}
	at := slices.IndexFunc(w.kept, func(k simKept) bool { return k.shard == shard && k.config == w.config && k.Holds() })
	if at >= 0 && w.Chance(0.5) {
		w.inject(standbyFromKept)
		s.simKept = w.kept[at]
		w.kept = slices.Delete(w.kept, at, at+1)
	}
	followed := &replica.Shard{
		Config: w.config.Config, Index: shard, Log: s.log, Formats: w.formats, Checkpoint: w.newStore(shard), Logger: slog.New(slog.DiscardHandler),
	}
	if w.hasState {
		// It has no writer, so the store fails the test if it uploads or deletes.
		user := &simOwner{simWorld: w, shard: shard}
		if s.disk == nil && w.Chance(0.2) {
			s.diskLimit = 10_000 + w.Int64N(60_000)
		}
		user.useFiles(followed, simTakeover{disk: s.disk, diskLimit: s.diskLimit})
		s.disk = user.disk
	}
	s.follower = s.Follow(w.ctx, followed)
	return s
}

// promote most often chooses the shard's standby for a takeover, however far behind that is.
func (w *simWorld) promote(shard int) (_ simKept, found bool) {
	at := slices.IndexFunc(w.standbys, func(s *simStandby) bool { return s.shard == shard && s.config == w.config && s.Holds() })
	if at < 0 || w.Chance(0.4) {
		return simKept{}, false
	}
	s := w.standbys[at]
	w.standbys = slices.Delete(w.standbys, at, at+1)
	r := s.follower.Replica()
	if r.Machine().Number() == int64(len(w.entriesOf(shard))) {
		w.inject(standbyAtEnd)
	} else {
		w.inject(standbyWithTail)
	}
	if r.Files().Stats().Files > 0 {
		w.inject(standbyWithFiles)
	}
	// The owner may have collected what the standby loaded long ago.
	for _, o := range slices.Clone(w.owners) {
		if o.shard == shard && o.upkeep.files != nil && w.Chance(0.5) {
			o.save(-1)
			_ = o.collectAll() // it may be fenced, and the store down
		}
	}
	return s.simKept, true
}

// simFailingLog fails a share of its reads.
type simFailingLog struct {
	*simKafka
	failure float64
}

func (l *simFailingLog) Read(ctx context.Context, p kafka.Partition, from, end int64) ([]*kgo.Record, int64, error) {
	if l.random.Chance(l.failure) {
		return nil, 0, errSimulated
	}
	return l.simKafka.Read(ctx, p, from, end)
}
