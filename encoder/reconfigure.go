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
	was, now := e.spec, next.spec
	switch {
	case was.Time != now.Time:
		return &ChangeError{Problem: "event.time differs from the one that the totals were kept under"}
	case was.Dedupe != now.Dedupe || (was.Dedupe > 0 && was.ID != now.ID):
		return &ChangeError{Problem: "event.dedupe or event.id differs from the one that the totals were kept under"}
	}
	for _, f := range now.Features {
		s := next.sourceOf(f)
		old, problem := e.predecessor(next, s), ""
		switch {
		case f.StartEmpty:
		case old == nil:
			problem = "its target " + s.target.Name + " is new or has changed"
		case old.tableFor(f.By, agingOf(f)) == nil:
			problem = "none were kept with its by, window, half_life and forget_after"
		case f.Auto && s.target.Type == Continuous && old.tableFor(f.By, agingOf(f)).spread == nil:
			problem = "smoothing: auto needs variances"
		}
		if problem != "" {
			return &ChangeError{Feature: f.Name, Problem: "feature " + f.Name + " needs totals that were not kept: " + problem}
		}
	}
	return nil
}

// predecessor returns e's source whose labels are the same as those of next's s.
func (e *Encoder) predecessor(next *Encoder, s *source) *source {
	want := s.target
	for _, old := range e.sources {
		want.Start = old.target.Start
		if reflect.DeepEqual(old.target, want) && (want.Stream == nil || e.spec.ID == next.spec.ID) {
			return old
		}
	}
	return nil
}

// Reconfigure moves the state to an encoder for another spec, under the rules
// of [Spec.CheckChange]; an encoder that has seen no event takes any spec. After
// an error e is unchanged, and after success only the result may be used.
func (e *Encoder) Reconfigure(spec Spec) (*Encoder, error) {
	next, err := New(spec)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(e.spec, next.spec) {
		return e, nil
	}
	if err := e.canBecome(next); err != nil && e.clock != unstarted {
		return nil, err
	}
	next.Hooks, next.clock, next.accepted = e.Hooks, e.clock, e.accepted
	for _, d := range next.dictionaries {
		if old := e.dictionaryFor(d.by); old != nil {
			d.keyStore = old.keyStore
			// Removed features may have been the only users of many keys.
			d.churn = d.keys.count
		}
	}
	for _, s := range next.sources {
		if old := e.predecessor(next, s); old != nil {
			s.inherit(old)
		}
	}
	return next, nil
}

func (s *source) inherit(old *source) {
	s.pending, s.log = old.pending, old.log
	if s.join != nil {
		s.join.joinStore = old.join.joinStore
	}
	for _, t := range s.tables {
		t.from = s.log.tail
		if kept := old.tableFor(t.dictionary.by, t.aging); kept != nil {
			spread := t.spread
			if t.tableStore = kept.tableStore; spread == nil || t.spread == nil {
				t.spread = spread
			}
		}
	}
	// Observations hold a category per dictionary, and those may have changed.
	places := make([]int, len(s.dictionaries))
	same := len(s.dictionaries) == len(old.dictionaries)
	for i, d := range s.dictionaries {
		places[i] = slices.IndexFunc(old.dictionaries, func(o *dictionary) bool { return slices.Equal(o.by, d.by) })
		same = same && places[i] == i
	}
	for _, held := range s.observations() {
		if held != nil && !same {
			*held = rearranged(held, places)
		}
	}
}

// rearranged moves observations to rows whose category i is their category
// places[i], or none if that is negative.
func rearranged(old *rows, places []int) rows {
	moved := rows{width: categoriesAt + 4*len(places)}
	for number, r := range old.all() {
		to := moved.edit(number)
		copy(to, r[:categoriesAt])
		for i, place := range places {
			if place >= 0 {
				to.setID(categoriesAt+4*i, observation(r).category(place))
			}
		}
		old.delete(number)
	}
	return moved
}
