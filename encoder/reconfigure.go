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
// needs totals that s does not keep must have StartEmpty. Totals depend on what each
// Where and derived field means, and not on how it is spelled. An Expr needs none.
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
	was := e.meaning
	now := next.meaning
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

// whyNotKept says why e lacks the totals for a feature of next's meaning, or is empty if it has them.
func (e *Encoder) whyNotKept(next *Encoder, f Feature) string {
	s := next.sourceOf(f)
	if s == nil {
		return ""
	}
	old := e.predecessor(next, s)
	if old == nil {
		return e.whyNoPredecessor(next, s)
	}
	kept := old.tableOf(f)
	if kept == nil {
		kept = e.widerTable(old, f)
	}
	switch {
	case kept == nil:
		return old.whyNoTable(next, s.tableOf(f))
	case needsVariances(f, s.target) && kept.extra(variancesType) == nil:
		return "smoothing: auto needs variances"
	}
	return ""
}

func (e *Encoder) whyNoPredecessor(next *Encoder, s *source) string {
	switch {
	case e.meaning.Where != next.meaning.Where:
		return "event.where, or a field that it reads, has changed"
	case s.field != "":
		return "none were kept of its field " + s.fieldName + ", as that is now defined, with its offset and ties"
	case s.index == noTarget || (s.offset > 0 && e.predecessor(next, next.sources[s.index]) != nil):
		return "none were kept with its offset and ties"
	}
	return "its target " + s.target.Name + " is new or has changed"
}

// whyNoTable names all that tells a table of next from those of s.
func (s *source) whyNoTable(next *Encoder, t *table) string {
	settings := "by, window, half_life and forget_after"
	choosy := func(t *table) bool { return t.filter != filter{} || t.choosesLabel }
	if choosy(t) || slices.ContainsFunc(s.tables, choosy) {
		settings = "where, field, label, offset, ties, " + settings
	}
	if len(next.spec.Derived) > 0 {
		settings += ", and with its derived fields as they now are"
	}
	if t.statistic != nil {
		return "no " + t.statistic.name + " were kept with its " + settings
	}
	return "none were kept with its " + settings
}

// predecessor returns e's source whose state next's s takes over, or nil.
func (e *Encoder) predecessor(next *Encoder, s *source) *source {
	want := s.target
	if e.meaning.Where != next.meaning.Where || (want.Stream != nil && e.meaning.ID != next.meaning.ID) {
		return nil
	}
	for _, old := range e.sources {
		want.Start = old.target.Start
		if old.lesson != s.lesson {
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
	e.wantNoBatch()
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
		t.since = clock
		if kept := old.tableFor(t.dictionary.by, t.tableKey); kept != nil {
			t.inherit(kept)
		}
	}
	s.followSlots(old)
	for t, from := range wider {
		s.narrow(t, from, clock)
	}
}

// followSlots gives inherited observations a category for each of the source's own slots.
func (s *source) followSlots(old *source) {
	places := make([]int, len(s.slots))
	same := len(s.slots) == len(old.slots)
	for i, own := range s.slots {
		places[i] = slices.IndexFunc(old.slots, func(o slot) bool {
			return o.filter == own.filter && slices.Equal(o.dictionary.by, own.dictionary.by)
		})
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
