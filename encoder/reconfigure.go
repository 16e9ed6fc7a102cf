package encoder

import (
	"reflect"
	"slices"
)

// ChangeError says why saved state cannot serve a new spec.
type ChangeError struct {
	// Feature names the feature whose totals were not kept. It is empty if the
	// change is to the events' time or to deduplication, which affects them all.
	Feature string
	Problem string
}

func (e *ChangeError) Error() string { return e.Problem }

// CheckChange returns a [*ChangeError] unless state gathered under s can go on
// under next. Features may be removed, and may change their formula. One that
// needs totals that s does not keep must have StartEmpty.
//
// The state may also be narrowed. A feature that keeps its name may have a shorter
// Window, which applies as if it always had, or a new or shorter ForgetAfter. A
// target may have a shorter Horizon, and with it a shorter DefaultAfter. Those apply
// from the change on; see [Spec.ChangeWarnings].
func (s Spec) CheckChange(next Spec) error {
	old, err := New(s)
	if err != nil {
		return err
	}
	e, err := New(next)
	if err != nil {
		return err
	}
	return old.canBecome(e)
}

func (e *Encoder) canBecome(next *Encoder) error {
	was := e.spec
	now := next.spec
	switch {
	case was.Time != now.Time:
		return &ChangeError{Problem: "event.time differs from the one that the totals were kept under"}
	case was.Dedupe != now.Dedupe || (was.Dedupe > 0 && was.ID != now.ID):
		return &ChangeError{Problem: "event.dedupe or event.id differs from the one that the totals were kept under"}
	}
	for _, f := range now.Features {
		if problem := e.whyNotKept(next, f); problem != "" && !f.StartEmpty {
			return &ChangeError{Feature: f.Name, Problem: "feature " + f.Name + " needs totals that were not kept: " + problem}
		}
	}
	return nil
}

// whyNotKept says why e lacks the totals for a feature of next, or is empty if it has them.
func (e *Encoder) whyNotKept(next *Encoder, f Feature) string {
	s := next.sourceOf(f)
	old := e.predecessor(next, s)
	if old == nil {
		return "its target " + s.target.Name + " is new or has changed"
	}
	key := tableKeyOf(f)
	kept := old.tableFor(f.By, key)
	if kept == nil {
		kept = e.widerTable(old, f)
	}
	switch {
	case kept == nil && key.statistic != nil:
		return "no " + key.statistic.name + " were kept with its by, window, half_life and forget_after"
	case kept == nil:
		return "none were kept with its by, window, half_life and forget_after"
	case needsVariances(f, s.target) && kept.extra(variancesType) == nil:
		return "smoothing: auto needs variances"
	}
	return ""
}

// predecessor returns e's source whose state next's s takes over, or nil.
func (e *Encoder) predecessor(next *Encoder, s *source) *source {
	want := s.target
	for _, old := range e.sources {
		want.Start = old.target.Start
		if want.Stream != nil && e.spec.ID != next.spec.ID {
			continue
		}
		if reflect.DeepEqual(old.target, want) || (shortensHorizon(old.target, want) && next.wantsHistory(s)) {
			return old
		}
	}
	return nil
}

// Reconfigure moves the state to an encoder for another spec, under the rules
// of [Spec.CheckChange]; an encoder that has seen no event takes any spec. After
// an error other than [ErrFiles] e is unchanged, and after success only the result
// may be used. That has e's [Files] and [Sealing].
func (e *Encoder) Reconfigure(spec Spec) (*Encoder, error) {
	next, err := newOnShelf(spec, e.shelf)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(e.spec, next.spec) {
		return e, nil
	}
	if err := e.canBecome(next); err != nil && e.clock != unstarted {
		return nil, err
	}
	e.sealer.interrupt()
	next.sealer.Sealing = e.sealer.Sealing
	next.sealer.stamp = e.sealer.stamp
	next.Hooks = e.Hooks
	next.clock = e.clock
	next.accepted = e.accepted
	for _, d := range next.dictionaries {
		if old := e.dictionaryFor(d.by); old != nil {
			d.keyStore = old.keyStore
		}
	}
	for _, s := range next.sources {
		if old := e.predecessor(next, s); old != nil {
			s.inherit(old, next.widerTables(e, s), e.clock)
		}
	}
	next.shelf.HoldOnly(next.sealer.files)
	next.catchUp()
	next.layout = next.newLayout()
	// Removed features may have been the only users of many keys.
	next.Tidy()
	if err := e.settle(); err != nil {
		return nil, err
	}
	return next, nil
}

// inherit takes over the state of a source. Wider has the old table that each narrowed one comes from.
func (s *source) inherit(old *source, wider map[*table]*table, clock int64) {
	s.pending = old.pending
	s.pending.Moved = nil
	s.log = old.log
	s.log.ExpectReaders(len(s.tables))
	if s.join != nil {
		s.join.joinStore = old.join.joinStore
	}
	for _, t := range s.tables {
		t.from = s.log.Tail()
		if kept := old.tableFor(t.dictionary.by, t.tableKey); kept != nil {
			t.inherit(kept)
		}
	}
	s.followDictionaries(old)
	for t, from := range wider {
		s.narrow(t, from, clock)
	}
}

// followDictionaries gives inherited observations a category for each of the source's own dictionaries.
func (s *source) followDictionaries(old *source) {
	places := make([]int, len(s.dictionaries))
	same := len(s.dictionaries) == len(old.dictionaries)
	for i, d := range s.dictionaries {
		places[i] = slices.IndexFunc(old.dictionaries, func(o *dictionary) bool { return slices.Equal(o.by, d.by) })
		same = same && places[i] == i
	}
	if same {
		return
	}
	s.pending.Rearrange(places)
	s.log.Rearrange(places)
	if s.join != nil {
		s.join.standing.Rearrange(places)
	}
}
