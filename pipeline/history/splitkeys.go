package history

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/step"
)

// keyShards remembers the shard in which a fresh merge met each value of
// partitioned_by. No journal vouches for such an input: if it has ever gained
// partitions, a key's history is in two shards, and each would see only a part.
type keyShards struct {
	config *config.Config
	// field is the place of partitioned_by in an event's fields, or -1 if nothing can be split.
	field  int
	shards map[xxh3.Uint128]int32
}

func newKeyShards(c *config.Config) *keyShards {
	k := &keyShards{config: c, field: -1, shards: map[xxh3.Uint128]int32{}}
	if c.Shards > 1 {
		k.field = slices.Index(c.Spec().Fields(), c.PartitionedBy)
	}
	return k
}

// note refuses an event whose key another shard has had. One with no key may be anywhere.
func (k *keyShards) note(o *step.Output, shard int) error {
	if k.field < 0 || len(o.Event.Fields[k.field]) == 0 {
		return nil
	}
	key := xxh3.Hash128(o.Event.Fields[k.field])
	if other, met := k.shards[key]; met && int(other) != shard {
		return fmt.Errorf("record %s is in shard %d, and shard %d has events with the same %s, so its totals would be split; "+
			"the topic has gained partitions, or is not partitioned by that field: replay with shards: 1 and --fresh",
			kafkarecord.Place(o.Input), shard, other, k.config.PartitionedBy)
	}
	k.shards[key] = int32(shard)
	return nil
}
