package live

import (
	"fmt"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/session"
)

// stateSize is the memory that a shard's state holds, or that of all an instance's shards.
type stateSize struct {
	bytes int64
	// settling is [encoder.Stats.Settling].
	settling bool
	// tidy is set if all that could be freed has been, since the limit was passed.
	tidy bool
	// nextTidying is when a shard may next spend time on that.
	nextTidying time.Time
}

// allowance is the part of limits.memory that the state may have. Saving the state
// takes a copy of it, so that is half. A new forget_after frees nothing at first,
// and would be no cure for the limit without more room meanwhile.
func (s stateSize) allowance(limit config.Bytes) (bytes int64, name string) {
	if s.settling {
		return int64(limit) / 4 * 3, "three quarters"
	}
	return int64(limit) / 2, "half"
}

func (s stateSize) exceeds(limit config.Bytes) bool {
	allowed, _ := s.allowance(limit)
	return limit > 0 && s.bytes > allowed
}

// Tidying reads the whole state. Near the limit, it may take one part in tidyingShare of the time.
const tidyingShare = 20

// checkMemory returns an error if the instance's state is over its allowance, even
// after each shard has freed all that it can.
func (o *owner) checkMemory(status session.Status) error {
	limit := o.instance.config.Limits.Memory
	// Only this goroutine writes o.progress.size and o.progress.replica.
	own := o.progress.size
	stats := status.Stats
	own.bytes = stats.Bytes + status.HeldBytes
	own.settling = stats.Settling
	total := o.noteSize(own)
	began := time.Now()
	if total.exceeds(limit) && !status.Shrinking && !own.tidy && began.After(own.nextTidying) {
		stats = o.progress.replica.Tidy()
		own.bytes = stats.Bytes + status.HeldBytes
		own.tidy = true
		own.nextTidying = began.Add(tidyingShare * time.Since(began))
		total = o.noteSize(own)
	}
	if !total.exceeds(limit) || status.Shrinking {
		own.tidy = false
		o.noteSize(own)
		return nil
	}
	if !total.tidy {
		return nil
	}
	return outgrown(total, stats, o.instance.config)
}

// noteSize records the shard's size, and returns the instance's.
func (o *owner) noteSize(own stateSize) stateSize {
	in := o.instance
	in.mu.Lock()
	defer in.mu.Unlock()
	o.progress.size = own
	return in.stateSize()
}

// stateLimitRatio is the share of its allowance that the instance's state has taken.
func (in *instance) stateLimitRatio() float64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	size := in.sizeWithFollowers()
	allowed, _ := size.allowance(in.config.Limits.Memory)
	return float64(size.bytes) / float64(allowed)
}

// stateSize needs in.mu.
func (in *instance) stateSize() stateSize {
	total := stateSize{tidy: true}
	for _, other := range in.owners {
		size := other.progress.size
		total.bytes += size.bytes
		total.settling = total.settling || size.settling
		total.tidy = total.tidy && (size.tidy || other.progress.replica == nil)
	}
	return total
}

// crowdedError means that a follower must give its state up.
type crowdedError struct{ error }

// checkMemory returns an error if the instance's states are over their allowance. Owners
// count only their own, so it is always a follower that gives way.
func (f *follower) checkMemory() error {
	limit := f.instance.config.Limits.Memory
	if limit == 0 {
		return nil
	}
	r := f.state.Replica()
	total := f.noteSize(r.Machine().Encoder().Stats())
	began := time.Now()
	if !total.exceeds(limit) || began.Before(f.nextTidying) {
		return nil
	}
	total = f.noteSize(r.Tidy())
	f.nextTidying = began.Add(tidyingShare * time.Since(began))
	if !total.exceeds(limit) {
		return nil
	}
	_, share := total.allowance(limit)
	return &crowdedError{fmt.Errorf("with this shard's state the instance would hold over %s of limits.memory (%v), so it has dropped that; "+
		"raise the limit, or lower standby.max_shards, or set standby.warm to false", share, limit)}
}

// noteSize records the shard's size, and returns that of all the instance's states.
func (f *follower) noteSize(stats encoder.Stats) stateSize {
	_, held := f.state.Replica().Machine().Held()
	in := f.instance
	in.mu.Lock()
	defer in.mu.Unlock()
	f.progress.size = stateSize{bytes: stats.Bytes + held, settling: stats.Settling}
	return in.sizeWithFollowers()
}

// sizeWithFollowers needs in.mu.
func (in *instance) sizeWithFollowers() stateSize {
	total := in.stateSize()
	for _, f := range in.followers {
		total.bytes += f.progress.size.bytes
		total.settling = total.settling || f.progress.size.settling
	}
	return total
}

func outgrown(size stateSize, stats encoder.Stats, c *config.Config) error {
	open := 0
	for _, stream := range stats.Streams {
		open += stream.OpenEvents
	}
	cures := "raise the limit, remove features, or give them forget_after, or a shorter window or horizon"
	if size.settling {
		cures = "the new forget_after frees nothing until that long has passed, so shorten it, or raise the limit until then"
	}
	if !c.HasState() {
		cures += "; a state section moves open events, windows, delayed labels and dedupe ids to disk"
	}
	if len(stats.Streams) > 0 {
		cures += "; if the pending labels match no event, lower limits.waiting_labels"
	}
	if c.Shards > 1 {
		cures += "; or run more instances, to spread the shards"
	}
	const kibibyte = 1 << 10
	_, share := size.allowance(c.Limits.Memory)
	return fmt.Errorf("the state has grown to %v (%d categories, %d open events, %d pending labels), over %s of limits.memory (%v); "+
		"nothing is lost, and a restart goes on from here: %s",
		config.Bytes(size.bytes-size.bytes%kibibyte), stats.Categories, open, stats.PendingLabels, share, c.Limits.Memory, cures)
}
