package journal

// Layout is how a pipeline's keys are divided.
type Layout struct {
	Shards          int `json:"shards"`
	InputPartitions int `json:"input_partitions"`
}

// Layout returns the one that the setup is part of.
func (s *Setup) Layout() Layout { return Layout{s.Shards, s.InputPartitions} }

// IsSpare reports whether the setup is that of a journal partition with no shard.
// Kafka cannot remove a partition, so one is left for each shard that has gone.
func (s *Setup) IsSpare() bool { return s.Shard > 0 && s.Shard >= s.Shards }

// Regrouping says how a state was made of those of other shards: a merge of all of
// them, or one side of a split. It takes the keys that its setup's layout gives it.
type Regrouping struct {
	// Parents has one for each shard before, in their order.
	Parents []Parent `json:"parents"`
	// Key names the field that the input is partitioned by, and Partitioner is as in the config.
	Key         string `json:"key"`
	Partitioner string `json:"partitioner"`
}

// Parent is a shard's last entry before a [Regrouping].
type Parent struct {
	Entry int64 `json:"entry"`
	// NextAt is the journal offset after it.
	NextAt int64 `json:"next_at"`
}

// isOfResharding reports whether a reader of format 1 would miss what a resharding has done.
func (s *Setup) isOfResharding() bool {
	return s.Resharding != nil || s.Origin.Regrouped != nil || s.IsSpare()
}

// HasOthersKeys reports whether the state may come from a seed of all keys, and so hold stale totals of other shards'.
func (s *Setup) HasOthersKeys() bool { return s.SkipLabels != nil && s.Origin.Regrouped == nil }
