// Package seed reads and writes snapshot files: the state that a backfill, a
// replay or a checkpoint hands to a live run.
package seed

import (
	"encoding/json"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/statestore"
)

// Format is the newest format of [Meta] that this build reads, and the one that it writes.
const Format = 1

// Meta is all of a shard's state that is not the encoder's. It has either
// Until or Progress.
type Meta struct {
	Format int `json:"format"`
	// Until marks a state made from history: of all that is stamped before it.
	Until *int64 `json:"until,omitempty"`
	// Partitions, with Until, is the input's count if the state is only one shard's.
	Partitions int `json:"partitions,omitempty"`
	*Progress
}

// Progress is where a shard stood after a committed entry.
//
// Invariant: the encoder's state reflects each record before Read exactly once,
// unless it is in Held. The two are saved in one atomic write; apart, a restart
// would skip labels or count them twice.
type Progress struct {
	// Journal is the journal topic's ID, or empty for a state merged afresh.
	Journal string `json:"journal"`
	// Entry is the number of the last entry applied, and NextAt the journal
	// offset after it.
	Entry     int64            `json:"entry"`
	NextAt    int64            `json:"next_at"`
	Setup     journal.Setup    `json:"setup"`
	Read      []int64          `json:"read"`
	Frontiers []merge.Frontier `json:"frontiers"`
	Held      []Held           `json:"held,omitempty"`
}

// Held is a record that was read and not yet released.
type Held struct {
	Mark merge.Mark `json:"mark"`
	// Time is its time after the rule for times that are ahead.
	Time   int64  `json:"time"`
	Record []byte `json:"record"`
}

// Marshal returns the meta as JSON.
func (m Meta) Marshal() ([]byte, error) {
	m.Format = Format
	return json.Marshal(m)
}

// ParseMeta reads a meta of any released format.
func ParseMeta(data []byte) (Meta, error) {
	var m Meta
	err := json.Unmarshal(data, &m)
	switch {
	case m.Format > Format:
		return Meta{}, fmt.Errorf("the state has format %d, but this build reads up to %d; upgrade streamenc", m.Format, Format)
	case err != nil || (m.Until == nil) == (m.Progress == nil) || (m.Progress != nil && !m.sound()):
		return Meta{}, fmt.Errorf("%w: its positions do not parse", encoder.ErrDamaged)
	}
	return m, nil
}

func (p *Progress) sound() bool {
	sources := len(p.Setup.Sources)
	for _, h := range p.Held {
		if h.Mark.Source < 0 || h.Mark.Source >= sources {
			return false
		}
	}
	return len(p.Read) == sources && len(p.Frontiers) == sources
}

// FromHistory packs an encoder that has seen all that is stamped before until.
// Partitions is as in [Meta].
func FromHistory(enc *encoder.Encoder, until int64, partitions int) (statestore.Checkpoint, error) {
	meta, err := Meta{Until: &until, Partitions: partitions}.Marshal()
	return statestore.Checkpoint{Meta: meta, Segments: [][]byte{enc.Checkpoint(true).Data}}, err
}

// Write saves such an encoder as a snapshot file. Call it before [encoder.Encoder.Finish],
// so that open events stay open.
func Write(path string, enc *encoder.Encoder, until int64) error {
	state, err := FromHistory(enc, until, 0)
	if err != nil {
		return err
	}
	return statestore.WriteSnapshot(path, []statestore.Checkpoint{state})
}

// Seed is one shard's part of a snapshot file.
type Seed struct {
	Path, Digest string
	Meta         Meta
	Segments     [][]byte
}

// Read loads the shard's part of a snapshot file. A backfill's snapshot has one
// part, which serves every shard: each uses only the categories that it meets.
func Read(path string, shard, shards int) (*Seed, error) {
	file, err := statestore.ReadSnapshot(path)
	if err != nil {
		return nil, err
	}
	if len(file.Shards) == 0 {
		return nil, fmt.Errorf("snapshot %s holds no state", path)
	}
	part := file.Shards[min(shard, len(file.Shards)-1)]
	meta, err := ParseMeta(part.Meta)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", path, err)
	}
	if len(file.Shards) != shards && (len(file.Shards) != 1 || meta.Until == nil) {
		return nil, fmt.Errorf("snapshot %s is of %d shards, but the config has %d; make one with backfill --snapshot, which suits any number",
			path, len(file.Shards), shards)
	}
	return &Seed{Path: path, Digest: file.Digest, Meta: meta, Segments: part.Segments}, nil
}
