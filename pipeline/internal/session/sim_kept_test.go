package session

import (
	"log/slog"
	"slices"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// The fates of a state that was kept.
const (
	keptWithChain    = "kept: offered with its checkpoint's chain"
	keptWithoutChain = "kept: offered with a capture that was never saved"
	keptOvertaken    = "kept: offered after another owner has written"
)

// simKept is a state in the memory of an instance that has no session.
type simKept struct {
	Kept
	shard  int
	config *simConfig
	// entry is the one that the state is after.
	entry int64
	// disk is nil if the state has no files.
	disk      *simDisk
	diskLimit int64
}

func (simObserver) KeptState() {}

// loseMembership stops the session, at times with too little time for its last checkpoint.
func (o *simOwner) loseMembership() {
	o.inject("membership lost")
	if o.Chance(0.5) {
		o.stopCleanly()
		return
	}
	o.terminate()
	for range 2 * mostQueued {
		if !o.ended {
			o.commit("")
			o.turn()
		}
	}
	o.abandon()
}

// keep is what an instance does when a session has ended.
func (o *simOwner) keep() {
	kept := o.session.Keep(o.outcome)
	if !kept.Holds() {
		o.freeDisk()
		return
	}
	o.kept = append(o.kept, simKept{kept, o.shard, o.configOf[o.writer.producer], o.session.machine.Number(), o.disk, o.diskLimit})
}

// comeBack most often chooses an instance that has kept the shard's state, however stale that is.
func (w *simWorld) comeBack(shard int) simKept {
	w.kept = slices.DeleteFunc(w.kept, func(k simKept) bool { return k.config != w.config || !k.Holds() })
	for _, k := range slices.Backward(w.kept) {
		if k.shard != shard || w.Chance(0.2) {
			continue
		}
		switch {
		case k.entry != int64(len(w.entriesOf(shard))):
			w.inject(keptOvertaken)
		case k.store == nil:
			w.inject(keptWithoutChain)
		default:
			w.inject(keptWithChain)
		}
		return k
	}
	return simKept{}
}

// foresee is a standby's look. Every takeover in a schedule can succeed, so it must find no refusal.
func (w *simWorld) foresee(shard int) {
	if !w.Chance(0.2) {
		return
	}
	standby := &replica.Shard{
		Config: w.config.Config, Index: shard, Log: w.kafka, Formats: w.formats,
		Checkpoint: w.newStore(shard), SeedPaths: w.seeds, Logger: slog.New(slog.DiscardHandler), Sibling: w.sibling,
	}
	if w.hasState {
		w.useTemporaryFiles(standby)
	}
	defer standby.Close()
	if _, err := standby.Foresee(w.ctx, w.kafka.now); !kafka.IsTransient(err) {
		w.must(err)
		w.count("foreseen beside an owner")
	}
}
