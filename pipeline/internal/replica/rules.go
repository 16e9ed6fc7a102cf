package replica

import (
	"cmp"
	"encoding/json"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Rules is the part of the journalled setup that a lookup is read and answered
// under. It may differ from the instance's own config, and never changes.
type Rules struct {
	// Key is the same for two Rules only if all their other fields are.
	Key   string `json:"-"`
	Spec  encoder.Spec
	Times journal.Times
	// Format is that of the input topic.
	Format         string
	OnMissingField string
}

// Rules returns those in force, or nil if the replica cannot answer. Any goroutine may call it.
func (r *Replica) Rules() *Rules { return r.rules.Load() }

// noteRules needs the guard, unless no other goroutine has the replica yet.
func (r *Replica) noteRules() {
	setup := r.machine.Setup()
	rules := &Rules{Spec: setup.Spec, Times: setup.Times, Format: config.Avro, OnMissingField: setup.OnMissingField}
	if len(setup.Sources) > 0 {
		rules.Format = cmp.Or(setup.Formats[setup.Sources[0].Topic], config.Avro)
	}
	key, _ := json.Marshal(rules) // a validated spec holds only finite numbers
	rules.Key = string(key)
	// A new owner with the same config must not turn a lookup under way back.
	if old := r.Rules(); old == nil || old.Key != rules.Key {
		r.rules.Store(rules)
	}
}
