package encoder

import "slices"

// window is the tables of a source that have one length of window. They share one walk through its log.
type window struct {
	length int64
	tables []*table
	// next is the first observation that they have not been told to let go.
	next int64
}

func (s *source) addToWindow(t *table) {
	at := slices.IndexFunc(s.windows, func(w *window) bool { return w.length == t.window })
	if at < 0 {
		at = len(s.windows)
		s.windows = append(s.windows, &window{length: t.window})
	}
	s.windows[at].tables = append(s.windows[at].tables, t)
}

// age applies the windows as of now.
func (s *source) age(now int64) {
	// A batch places the windows once, at its beginning, and trims the log at its end.
	if s.batch.open {
		s.moveWindows(now)
		return
	}
	s.placeWindows()
	s.moveWindows(now)
	s.trimLog()
}

// placeWindows begins each walk at the oldest observation that one of its tables includes.
func (s *source) placeWindows() {
	for _, w := range s.windows {
		w.next = w.tables[0].from
		for _, t := range w.tables[1:] {
			w.next = min(w.next, t.from)
		}
	}
}

// moveWindows tells the tables of the observations that have left them by now.
func (s *source) moveWindows(now int64) {
	for _, w := range s.windows {
		for {
			number, r := s.log.Next(w.next)
			if r == nil {
				w.next = s.log.Tail()
				break
			}
			w.next = number
			if observation(r).known() >= now-w.length {
				break
			}
			s.tell(change{kind: leftWindow, window: w.length}, observation(r))
			w.next++
		}
	}
}

// trimLog frees the observations that no table includes. The tables must have made all their changes.
// A log may be left from a window that the spec no longer has.
func (s *source) trimLog() {
	oldest := s.log.Tail()
	for _, w := range s.windows {
		oldest = min(oldest, w.next)
		if s.sealer.stamp == 0 {
			continue
		}
		// Whole sealed pages of withdrawn rows must not be read again at each walk.
		for _, t := range w.tables {
			t.from = max(t.from, w.next)
		}
	}
	if s.log.Count() > 0 {
		s.log.DropBefore(oldest)
	}
}
