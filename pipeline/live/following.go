package live

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/metrics"
)

// mostFollowed is 0 if the instance is to be a cold standby. A run to the input's end is no standby for long.
func (in *instance) mostFollowed() int {
	if in.options.UntilEnd {
		return 0
	}
	return in.config.ShardsFollowed()
}

// startFollowers follows as many of the shards that the instance does not own as it
// may. It needs in.mu.
//
// A follower ends only by promotion, so the choice of shards costs no second load.
func (in *instance) startFollowers() {
	if in.ctx.Err() != nil || len(in.followers) == in.mostFollowed() {
		return
	}
	// Those whose state is here come first. Instances begin at different places, to spread over the rest.
	candidates := slices.Sorted(maps.Keys(in.kept))
	first := rand.IntN(in.config.Shards)
	for i := range in.config.Shards {
		candidates = append(candidates, int32((first+i)%in.config.Shards))
	}
	for _, shard := range candidates {
		if len(in.followers) < in.mostFollowed() && in.owners[shard] == nil && in.followers[shard] == nil {
			in.followers[shard] = startFollower(in, int(shard), in.kept[shard])
			delete(in.kept, shard)
		}
	}
}

// dropStates is for an instance that has stopped.
func (in *instance) dropStates() {
	in.mu.Lock()
	in.dropKept()
	followers := in.followers
	in.followers = nil
	in.mu.Unlock()
	for _, f := range followers {
		f.handOver().Drop()
	}
}

// followed describes the followers for the metrics.
func (in *instance) followed() (all []metrics.Followed) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.followers {
		all = append(all, metrics.Followed{Shard: f.shard, Lag: time.Since(f.progress.reached), Warm: in.holds(f.shard)})
	}
	return all
}

// holds reports whether lookups have a state of the shard. It needs in.mu.
func (in *instance) holds(shard int) bool {
	s, isShown := in.shown[shard]
	return isShown && s.view.Replica() != nil
}

// caughtUpLag is the most lag with which an instance first becomes ready. Just
// after a load, a state may be within standby.max_lag and still far from the end.
const caughtUpLag = time.Second

// isFresh reports whether a standby with the shard's state counts as ready. It needs in.mu.
func (in *instance) isFresh(shard int) bool {
	lag := time.Since(in.shown[shard].reached)
	return in.holds(shard) && !in.config.RefusesLag(lag, false) && (in.wasReady || lag <= caughtUpLag)
}

// followersAreFresh excuses one of several shards that there is no memory for. It needs in.mu.
func (in *instance) followersAreFresh() bool {
	for _, f := range in.followers {
		excused := f.progress.crowdedOut && in.config.Shards > 1
		if !excused && !in.isFresh(f.shard) {
			return false
		}
	}
	return true
}
