package paged

import "iter"

var _ Sealable = (*Log)(nil)

// due returns the rows that are to be sealed next. Files end at multiples of
// FileRows, so two runs over the same events mostly make the same files.
func (l *Log) due(s Sealing) (first, end int64, due bool) {
	first, r := l.Hot.Front()
	end = (first/s.FileRows + 1) * s.FileRows
	return first, end, r != nil && l.Hot.Tail-end >= s.KeepRows
}

// Behind implements [Sealable].
func (l *Log) Behind(s Sealing) bool {
	_, _, due := l.due(s)
	return due
}

// Work implements [Sealable].
func (l *Log) Work(s Sealing) {
	if first, end, due := l.due(s); due {
		l.seal(span{first, end, s.Stamp()}, func(_ int64, r Row) {
			if s.Leaving != nil {
				s.Leaving(r)
			}
		})
		return
	}
	l.cold.rewriteOne(l.head)
}

// seal moves the oldest rows in memory to a file, and shows each to leaving as it goes.
func (l *Log) seal(rows span, leaving func(int64, Row)) {
	file, ok := l.cold.shape.write(l.cold.shelf, rows.first, rows.end, l.Hot.Get)
	if !ok {
		return
	}
	l.cold.list.add(file, rows)
	if l.head == l.end {
		l.head = rows.first
	}
	l.end = rows.end
	for number, r := range l.Hot.All() {
		if number >= rows.end {
			break
		}
		leaving(number, r)
		l.Hot.Delete(number)
	}
}

// Unseal implements [Sealable].
func (l *Log) Unseal() {
	for number, r := l.cold.next(l.head); r != nil; number, r = l.cold.next(number + 1) {
		copy(l.Hot.Edit(number), r)
	}
	l.cold.dropBefore(l.end)
	l.head = 0
	l.end = 0
}

// Files implements [Sealable].
func (l *Log) Files() []Stamped { return l.cold.list.listed() }

// SealedParts implements [Sealable].
func (l *Log) SealedParts() Parts {
	c := l.cold
	return Parts{Scalars: []*int64{&l.head, &l.end}, Arrays: []*Rows{&c.list.rows, &c.gone.pages, &c.edits.copies}}
}

// RestoreSealed implements [Sealable].
func (l *Log) RestoreSealed() bool {
	if first, r := l.Hot.Front(); r != nil && first < l.end {
		return false
	}
	return 0 <= l.head && l.head <= l.end && l.end <= l.Hot.Tail && slotOf(l.end) == 0 && l.cold.restore(l.end)
}

// SealedBytes implements [Sealable].
func (l *Log) SealedBytes() int64 { return l.cold.bytes() }

// Edited visits the sealed rows that have changed since, which are in memory.
func (l *Log) Edited() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, r := range l.cold.edits.copies.All() {
			if !yield(r[copyAt:]) {
				return
			}
		}
	}
}
