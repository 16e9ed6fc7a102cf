package encoder

import (
	"fmt"
	"reflect"
	"slices"
)

// Narrowing is a change of spec that keeps less: a shorter window, horizon or
// forget_after, or a new forget_after.
//
// It happens only for features without StartEmpty. Journals exist in which such a
// change with StartEmpty began from nothing, and they must replay as they ran.

// ChangeWarnings says where, after a change that [Spec.CheckChange] accepts, values
// will differ from those of a run that had next all along, though next narrows s.
func (s Spec) ChangeWarnings(next Spec) (warnings []string) {
	old, err := New(s)
	if err != nil {
		return nil
	}
	e, err := New(next)
	if err != nil {
		return nil
	}
	const differs = "so values differ from a backfill's until the pipeline is seeded under this config"
	for _, source := range e.sources {
		was := old.predecessor(e, source)
		if was != nil && source.join != nil && source.join.horizon < was.join.horizon {
			warnings = append(warnings, fmt.Sprintf("target %s has a shorter horizon than its totals were kept under; labels that have already joined stay, %s", source.target.Name, differs))
		}
	}
	for _, f := range e.meaning.Features {
		source := e.sourceOf(f)
		if source == nil {
			continue
		}
		was := old.predecessor(e, source)
		switch {
		case was == nil:
			if old.hasLongerHorizon(source.target) && f.StartEmpty {
				warnings = append(warnings, startsEmpty(f, "horizon"))
			}
		case was.tableOf(f) != nil || old.widerTable(was, f) == nil:
		case e.widerTables(old, source)[source.tableOf(f)] == nil:
			warnings = append(warnings, startsEmpty(f, "window or forget_after"))
		case f.ForgetAfter > 0:
			warnings = append(warnings, fmt.Sprintf("feature %s has a new or shorter forget_after than its totals were kept under; earlier gaps are not forgotten, %s", f.Name, differs))
		}
	}
	return warnings
}

func startsEmpty(f Feature, changed string) string {
	return fmt.Sprintf("feature %s has start_empty, so under its new %s it starts with no totals; to keep them, remove start_empty before the change", f.Name, changed)
}

func (e *Encoder) hasLongerHorizon(target Target) bool {
	return slices.ContainsFunc(e.meaning.Targets, func(old Target) bool { return shortensHorizon(old, target) })
}

// shortensHorizon reports whether next has old's labels, but waits less long for them.
func shortensHorizon(old, next Target) bool {
	if old.Stream == nil || next.Stream == nil {
		return false
	}
	if next.Stream.Horizon >= old.Stream.Horizon || next.Stream.DefaultAfter > old.Stream.DefaultAfter {
		return false
	}
	next.Start = old.Start
	next.Stream = copyOf(next.Stream)
	next.Stream.Horizon = old.Stream.Horizon
	next.Stream.DefaultAfter = old.Stream.DefaultAfter
	return reflect.DeepEqual(old, next)
}

// wantsHistory reports whether some feature of a source may not start empty.
func (e *Encoder) wantsHistory(s *source) bool {
	return slices.ContainsFunc(e.meaning.Features, func(f Feature) bool { return e.sourceOf(f) == s && !f.StartEmpty })
}

// narrows reports whether a table with this key can be made from one with the other.
func (k tableKey) narrows(other tableKey) bool {
	switch {
	case k.halfLife != other.halfLife || !k.learnsLike(other):
		return false
	case k.window > 0 || other.window > 0:
		return k.window > 0 && k.window < other.window
	}
	return k.forgetAfter > 0 && (other.forgetAfter == 0 || k.forgetAfter < other.forgetAfter)
}

// learnsLike reports whether two keys differ at most in the lengths of their aging.
func (k tableKey) learnsLike(other tableKey) bool {
	k.aging = other.aging
	return k == other
}

// widerTable returns the table of s that e's feature of the same name reads, if f narrows it.
func (e *Encoder) widerTable(s *source, f Feature) *table {
	at := slices.IndexFunc(e.columns, func(c column) bool { return c.feature.Name == f.Name })
	if at < 0 || e.columns[at].reading == nil {
		return nil
	}
	t := e.columns[at].reading.table
	if slices.Contains(s.tables, t) && slices.Equal(t.dictionary.by, f.By) && tableKeyOf(f, s.target).narrows(t.tableKey) {
		return t
	}
	return nil
}

// widerTables gives, for each table of s that is to be narrowed from one of old's,
// that one. Of several it takes the one that reaches furthest back.
func (e *Encoder) widerTables(old *Encoder, s *source) map[*table]*table {
	was := old.predecessor(e, s)
	wider := map[*table]*table{}
	for _, f := range e.meaning.Features {
		if e.sourceOf(f) != s || f.StartEmpty || was.tableOf(f) != nil {
			continue
		}
		t := s.tableOf(f)
		if from := old.widerTable(was, f); from != nil && (wider[t] == nil || from.from < wider[t].from) {
			wider[t] = from
		}
	}
	return wider
}

// narrow fills an empty table from a wider one, which it leaves as it is for the
// features that still read it.
func (s *source) narrow(t, wider *table, clock int64) {
	t.from = wider.from
	t.since = wider.since
	if t.window == 0 {
		t.copyAll(wider, clock)
		return
	}
	for number, r := s.log.Next(t.from); r != nil; number, r = s.log.Next(number + 1) {
		o := observation(r)
		if o.known() < clock-t.window {
			t.from = number + 1
		} else if id := o.category(t.column); id != noCategory && !s.replacedBefore(o, clock) {
			t.learn(id, o.known(), o.value(), o.weight())
		}
	}
}

// copyAll copies every category. If the other table does not know when each last
// had a label, that counts as now.
func (t *table) copyAll(other *table, now int64) {
	for id := range other.categories().All() {
		t.copyFrom(other, uint32(id), uint32(id))
		if other.forgetAfter == 0 {
			t.categories().Edit(id).SetInt(t.sums.lastAt, now)
		}
	}
}

// settling reports whether the table was given forgetAfter at most that long ago.
// Everyone is never forgotten, so that row's time of the last label is free to
// hold the time of the change. It is 0 if there was none.
func (t *table) settling(now int64) bool {
	r := t.categories().Get(everyone)
	return t.forgetAfter > 0 && r != nil && r.Int(t.sums.lastAt) != 0 && !t.forgotten(everyone, now)
}

// catchUp acts on the deadlines that a narrower spec has put before the clock.
func (e *Encoder) catchUp() {
	// A default below is known just before the clock. It must not revive a category
	// that is forgotten at the clock, or values would depend on how far a sweep had got.
	e.sweepAll()
	for _, s := range e.sources {
		if s.join != nil {
			s.join.giveDefaults(e.clock, e.clock-1)
			s.join.closeEvents(e.clock-s.join.horizon, horizonPassed)
		}
		s.age(e.clock)
	}
}
