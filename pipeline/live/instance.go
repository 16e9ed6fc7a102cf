package live

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/internal/metrics"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/internal/session"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// instance is one process's part in a pipeline. It is the group's
// [kafka.Owner], and the [serve.Instance] behind HTTP.
type instance struct {
	config    *config.Config
	options   Options
	servers   *servers.Servers
	metrics   *metrics.Metrics
	ownership metrics.Ownership
	// group is the one last joined.
	group *kafka.Group
	directory
	// changed wakes the [membership].
	changed chan struct{}
	// ends has each input's end offsets, with Options.UntilEnd.
	ends map[string][]int64
	// ctx ends when the instance is to stop.
	ctx  context.Context
	stop context.CancelFunc

	// mu guards the rest, and each owner's progress.
	mu     sync.Mutex
	joined bool
	// acceptLoss is the option, until the first assignment.
	acceptLoss bool
	// owners has one for each shard that is assigned to this instance.
	owners map[int32]*owner
	// followers has one for each shard that is followed. None of those is assigned.
	followers map[int32]*follower
	// wasReady means that it has been found ready at some time.
	wasReady bool
	// kept has the states that owners have left, until a follower takes them or the next assignment.
	kept map[int32]session.Kept
	// shown has, by shard, the states that lookups may use.
	shown   map[int]shown
	outlook outlook
	summary Summary
	// counted and logged have the mistakes in summary as the metrics and the log last had them.
	counted, logged finding.List
	failure         error
}

func (in *instance) assigned() []int32 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Collect(maps.Keys(in.owners))
}

func (in *instance) setOutlook(o outlook) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.outlook = o
	// With several shards, it is not yet known which are to be followed.
	if o.isGood() && in.config.Shards == 1 {
		in.startFollowers()
	}
	in.wake()
}

func (in *instance) wake() {
	select {
	case in.changed <- struct{}{}:
	default:
	}
}

// Assigned starts the shards.
func (in *instance) Assigned(shards []int32) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ctx.Err() != nil {
		return
	}
	for _, shard := range shards {
		in.owners[shard] = startOwner(in, int(shard), in.kept[shard], in.followers[shard])
		delete(in.kept, shard)
		delete(in.followers, shard)
	}
	in.startFollowers()
	for shard := range in.kept {
		in.servers.LoggerFor(int(shard)).Info("dropping the state that was kept: another instance has the shard")
	}
	in.dropKept()
	in.wake()
	in.joined = true
	in.acceptLoss = false
	if len(in.owners) == 0 {
		in.options.Logger.Info("standing by: another instance runs the pipeline")
	}
	in.stopIfEnded()
}

// dropKept needs in.mu.
func (in *instance) dropKept() {
	for _, kept := range in.kept {
		kept.Drop()
	}
	clear(in.kept)
}

// Revoked stops the shards, and waits for their last commits and checkpoints.
func (in *instance) Revoked(shards []int32) {
	in.stopOwners(shards)
	in.mu.Lock()
	defer in.mu.Unlock()
	// An instance that is stopping answers from its states to the last.
	if in.ctx.Err() != nil {
		return
	}
	for _, shard := range shards {
		in.kept[shard].Drop()
		delete(in.kept, shard)
	}
}

// stopOwners has their states followed, as far as they may be, and keeps the rest.
func (in *instance) stopOwners(shards []int32) {
	var stopping []*owner
	in.mu.Lock()
	for _, shard := range shards {
		if o := in.owners[shard]; o != nil {
			o.cancel()
			stopping = append(stopping, o)
		}
	}
	in.mu.Unlock()
	for _, o := range stopping {
		<-o.done
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, o := range stopping {
		// The group and the membership may both be stopping it.
		if in.owners[int32(o.shard)] != o {
			continue
		}
		delete(in.owners, int32(o.shard))
		if o.kept.Holds() {
			in.kept[int32(o.shard)] = o.kept
		}
	}
	if len(stopping) > 0 {
		in.startFollowers()
	}
}

// Lost stops the shards and keeps their states, since a coordinator's death ends
// the membership of healthy owners too.
func (in *instance) Lost(shards []int32) {
	in.mu.Lock()
	wasMember := in.joined
	in.joined = false
	in.mu.Unlock()
	if wasMember {
		in.options.Logger.Warn("lost its place in the group; joining again. The coordinator may have died, or this instance was paused or cut off", "shards", shards)
		in.ownership.MembershipsLost.Inc()
	}
	in.stopOwners(shards)
}

// Refused stops the instance.
func (in *instance) Refused(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil {
		in.failure = err
	}
	in.stop()
}

// stopIfEnded needs in.mu.
func (in *instance) stopIfEnded() {
	for _, o := range in.owners {
		if !o.progress.ended {
			return
		}
	}
	if len(in.owners) > 0 {
		in.stop()
	}
}
