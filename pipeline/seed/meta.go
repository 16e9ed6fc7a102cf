package seed

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/stored"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Format is the first format of [Meta], which every build reads.
const Format = 1

// NewestFormat is the newest format of [Meta] that this build reads.
//
// Format 2 has a setup whose spec needs it.
const NewestFormat = 2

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
	// Schemas lists, by topic, the IDs of the schemas that accepted records have had.
	// No value depends on it, so a reader of format 1 may ignore it.
	Schemas map[string][]string `json:"schemas,omitempty"`
}

// Held is a record that was read and not yet released.
type Held struct {
	Mark merge.Mark `json:"mark"`
	// Time is its time after the rule for times that are ahead.
	Time   int64  `json:"time"`
	Record []byte `json:"record"`
}

// Marshal returns the meta as JSON, in the lowest format that holds it.
func (m Meta) Marshal() ([]byte, error) {
	m.Format = Format
	if m.Progress != nil {
		m.Format = m.Setup.LowestFormat()
	}
	return json.Marshal(m)
}

// ParseMeta reads a meta of any released format. It refuses one with a key that it does not know.
func ParseMeta(data []byte) (Meta, error) {
	held, rest := cutHeld(data)
	m, err := storedMeta.Decode(rest)
	if err == nil && held != nil {
		err = m.setHeld(held)
	}
	if errors.Is(err, stored.ErrMalformed) {
		return Meta{}, fmt.Errorf("%w: its positions do not parse", encoder.ErrDamaged)
	}
	if err != nil {
		return Meta{}, err
	}
	return *m, nil
}

var storedMeta = stored.Kind[Meta]{
	Name: "the state", Newest: NewestFormat, Format: func(m *Meta) int { return m.Format }, WellFormed: (*Meta).wellFormed,
}

func (m *Meta) setHeld(held []Held) error {
	if m.Progress != nil {
		m.Held = held
	}
	if m.Progress == nil || !m.wellFormed() {
		return stored.ErrMalformed
	}
	return nil
}

func (m *Meta) wellFormed() bool {
	if m.Progress == nil {
		return m.Until != nil
	}
	sources := len(m.Setup.Sources)
	for _, h := range m.Held {
		if h.Mark.Source < 0 || h.Mark.Source >= sources {
			return false
		}
	}
	return m.Until == nil && len(m.Read) == sources && len(m.Frontiers) == sources
}
