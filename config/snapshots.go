package config

// Snapshots says how a live run keeps its own backups in state.store.
type Snapshots struct {
	Every       Duration `yaml:"every" default:"1h" doc:"How often each shard's owner takes one; 0s takes none, and trims nothing."`
	Keep        int      `yaml:"keep" default:"4" min:"1" max:"1000" doc:"How many of each shard's are kept."`
	TrimJournal bool     `yaml:"trim_journal" default:"true" doc:"Delete the journal's steps that are older than every kept snapshot, once Kafka no longer has their input."`
}

// TakesSnapshots reports whether a live run of this config keeps its own backups.
func (c *Config) TakesSnapshots() bool { return c.HasState() && c.State.Snapshots.Every > 0 }

// TrimsJournal reports whether a live run of this config deletes its journal's start.
func (c *Config) TrimsJournal() bool { return c.TakesSnapshots() && c.State.Snapshots.TrimJournal }

// hasIdleSnapshots reports whether snapshots are asked for with no place to keep them.
func (c *Config) hasIdleSnapshots() bool {
	return !c.HasState() && c.source.written("state.snapshots") && c.State.Snapshots.Every > 0
}
