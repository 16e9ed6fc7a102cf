package encoder

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Regrouping describes an encoder that is made of others, each of which has seen the
// events with some values of one field, the key. Several parts are a merge, and
// one part with a Keep is one side of a split.
type Regrouping struct {
	// Key names that field. [Spec.CheckSplit] must accept it.
	Key string
	// Parts must have the same spec. They are used up: afterwards they may only be dropped.
	Parts []Part
	// SharedLabels says, by target, that every part was given all of its stream's labels
	// so far. A label that one part has joined then waits no longer in the others.
	SharedLabels []bool
	// Files, unless it is nil, takes the older rows as they are copied, under Sealing.
	Files   Files
	Sealing Sealing
}

// Part is one of the encoders in a [Regrouping].
type Part struct {
	Encoder *Encoder
	// Keep chooses the keys to take, by their text. If it is nil, all are taken.
	Keep func(key []byte) bool
}

// CheckSplit says why encoders that each see only some values of a field would not
// give what one encoder gives. An error is a [*SpecError].
func (s Spec) CheckSplit(key string) error {
	for _, f := range s.normalized().Features {
		if err := f.checkSplit(key); err != nil {
			err.Feature = f.Name
			return err
		}
	}
	return nil
}

func (f Feature) checkSplit(key string) *SpecError {
	const unshared = "over all categories, which shards do not share"
	switch place := slices.Index(f.By, key); {
	case f.Expr != "":
	case place < 0:
		return fault("by", "must include %s, or a category would be split between shards", key)
	case f.ReadFields()[place] != key:
		return fault("read_by", "must name %s in the place where by does, or the category read would be in another shard", key)
	case f.Kind.NeedsAllCategories():
		return fault("kind", "%s needs totals %s", f.Kind, unshared)
	case f.Auto:
		return fault("smoothing", "auto needs the variance %s", unshared)
	case f.Kind.Shrinks() && f.Prior == nil && f.Parent == "":
		return fault("prior", "a running prior needs totals %s", unshared)
	}
	return nil
}

// Regroup returns an encoder that goes on, for each key that it takes, as that key's
// part would have. Its clock is the latest of theirs, so no part may be owed an
// event from before then. What belongs to no key goes to it whatever it takes: the
// ids for Dedupe, and the labels whose event is not open.
//
// If a key has totals in two parts, they are added up. A [Streak] cannot be, and is
// that of the part with the newer label.
//
// Totals that were started empty at different times all start at the latest of them.
// The totals over all categories become the sum over the categories taken, and the
// counts in [LabelOutcomes] start again.
//
// The result depends on what the parts have been given, and not on when they were
// restored, tidied or sealed.
func Regroup(r Regrouping) (*Encoder, error) {
	e, err := r.newEncoder()
	if err != nil {
		return nil, err
	}
	donors := make([]*donor, len(r.Parts))
	for i, part := range r.Parts {
		part.Encoder.Hooks = Hooks{}
		part.Encoder.Advance(e.clock)
		part.Encoder.sweepAll()
		donors[i] = newDonor(part, r.Key)
	}
	e.gatherAccepted(donors)
	for i, s := range e.sources {
		g := gathering{source: s, clock: e.clock, sharedLabels: i < len(r.SharedLabels) && r.SharedLabels[i]}
		for _, d := range donors {
			g.from = append(g.from, &donorSource{source: d.sources[i], donor: d, into: s})
		}
		g.run()
	}
	for _, d := range donors {
		if err := d.Err(); err != nil {
			return nil, err
		}
	}
	e.Tidy()
	return e, e.settle()
}

func (r Regrouping) newEncoder() (*Encoder, error) {
	if len(r.Parts) == 0 {
		return nil, errors.New("there is no encoder to regroup")
	}
	spec := r.Parts[0].Encoder.spec
	if err := spec.CheckSplit(r.Key); err != nil {
		return nil, fmt.Errorf("the totals cannot be divided by %s: %w", r.Key, err)
	}
	e, err := New(spec)
	if err != nil {
		return nil, err
	}
	for _, part := range r.Parts {
		if !reflect.DeepEqual(part.Encoder.spec, spec) {
			return nil, errors.New("the encoders to regroup have different specs; reconfigure them to one first")
		}
		e.clock = max(e.clock, part.Encoder.clock)
	}
	if r.Files == nil {
		return e, nil
	}
	e.UseFiles(r.Files)
	return e, e.StartSealing(r.Sealing)
}

// donor is a [Part] that is being copied.
type donor struct {
	*Encoder
	keep func(key []byte) bool
	// keyPlaces has the key's place in the tuples of each dictionary that has it.
	keyPlaces map[*dictionary]int
	parts     [][]byte
}

func newDonor(part Part, key string) *donor {
	d := &donor{Encoder: part.Encoder, keep: part.Keep, keyPlaces: map[*dictionary]int{}}
	for i, f := range d.spec.Features {
		if f.Expr == "" {
			d.keyPlaces[d.dictionaryFor(d.meaning.Features[i].By)] = slices.Index(f.By, key)
		}
	}
	return d
}

// textOf returns a category's text, valid until the dictionary's next use. An erased one has none, and so is left behind.
func textOf(d *dictionary, id uint32) (text []byte, found bool) {
	r := d.keys.Get(int64(id))
	if r == nil || d.isRetired(id) {
		return nil, false
	}
	return d.key(r), true
}

// keeps takes the text of a table's category.
func (d *donor) keeps(of *dictionary, text []byte) bool {
	if d.keep == nil {
		return true
	}
	d.parts = slices.Grow(d.parts[:0], len(of.by))[:len(of.by)]
	return splitKey(text, d.parts) && d.keep(d.parts[d.keyPlaces[of]])
}

// category is one that a donor has totals for.
type category struct {
	id   uint32
	text []byte
}

// keptCategories lists those of a table in order of text. Their numbers differ
// from one restore to another, and the order of a sum's terms can change its last bit.
func (d *donor) keptCategories(t *table) (kept []category) {
	for id := range t.categories().All() {
		if text, found := textOf(t.dictionary, uint32(id)); found && d.keeps(t.dictionary, text) {
			kept = append(kept, category{uint32(id), bytes.Clone(text)})
		}
	}
	slices.SortFunc(kept, func(a, b category) int { return bytes.Compare(a.text, b.text) })
	return kept
}
