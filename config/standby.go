package config

import "time"

// Standby says what an instance does with the shards that others run.
type Standby struct {
	Warm      bool     `yaml:"warm" doc:"Follow the journal, to answer lookups and take over with no load. Left out: true with one shard, and false with several."`
	MaxShards int      `yaml:"max_shards" default:"4" min:"1" max:"4096" doc:"The most shards that an instance follows, besides those that it runs."`
	MaxLag    Duration `yaml:"max_lag" default:"10s" min:"1s" doc:"A standby refuses lookups when it is further behind than this. If this is written, so does an owner that is cut off."`
}

// ShardsFollowed returns the most shards that an instance follows. It is 0 if standbys are cold.
func (c *Config) ShardsFollowed() int {
	warm := c.Standby.Warm
	if !c.source.written("standby.warm") {
		warm = c.Shards == 1
	}
	if !warm {
		return 0
	}
	return min(c.Standby.MaxShards, c.Shards)
}

// RefusesLag reports whether lookups are refused from a state with such a lag.
// Owned means that the instance runs its shard.
func (c *Config) RefusesLag(lag time.Duration, owned bool) bool {
	if owned && !c.source.written("standby.max_lag") {
		return false
	}
	return lag > time.Duration(c.Standby.MaxLag)
}
