package live

import (
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/serve"
)

// shown is a shard's state as lookups have it. It goes by itself when the state is dropped.
type shown struct {
	view *replica.View
	// reached is the last moment at which the journal is known to have had nothing that the state lacks.
	reached time.Time
}

func (in *instance) show(shard int, view *replica.View, reached time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.shown[shard] = shown{view, reached}
}

func (in *instance) hide(shard int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.shown, shard)
}

// noteReached needs in.mu.
func (in *instance) noteReached(shard int, at time.Time) {
	if s, isShown := in.shown[shard]; isShown && at.After(s.reached) {
		in.shown[shard] = shown{s.view, at}
	}
}

// Shards returns those that lookups may use.
func (in *instance) Shards() map[int]serve.Shard {
	in.mu.Lock()
	defer in.mu.Unlock()
	shards := make(map[int]serve.Shard, len(in.shown))
	for index, s := range in.shown {
		if r := s.view.Replica(); r != nil {
			shards[index] = serve.Shard{Replica: r, Lag: time.Since(s.reached), Owned: in.runs(index)}
		}
	}
	return shards
}

// runs needs in.mu.
func (in *instance) runs(shard int) bool {
	o := in.owners[int32(shard)]
	return o != nil && o.progress.replica != nil
}

// Running counts the shards that the instance owns and has recovered.
func (in *instance) Running() (count int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, o := range in.owners {
		if in.runs(o.shard) {
			count++
		}
	}
	return count
}
