package paged

import (
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

var _ Sealable = (*Recent)(nil)

// Shelve makes a new list [Sealable]. No id may then have two rows in use.
func (s *Recent) Shelve(shelf *sealed.Shelf) {
	s.Log.Shelve(shelf, 0)
	s.runs = &idRuns{list: newFileList[sealed.Filter](shelf, 0)}
}

// HasSealed reports whether any row in use is in a file.
func (s *Recent) HasSealed() bool { return s.head < s.end }

func (s *Recent) findSealed(id *Token) (number int64, found Row) {
	isID := func(i int64) bool {
		if r := s.Get(i); r != nil && Token(r[TokenAt:]) == *id {
			number, found = i, r
		}
		return found != nil
	}
	s.runs.find(id, func(page int64) bool {
		if page >= s.head>>pageShift && page < s.end>>pageShift {
			s.cold.search(page, TokenAt, Row(id[:]).Int(0), isID)
		}
		return found != nil
	})
	return number, found
}

// Work implements [Sealable].
func (s *Recent) Work(o Sealing) {
	if first, end, due := s.due(o); due {
		entries := make([]uint64, 0, end-first)
		s.seal(span{first, end, o.Stamp()}, func(number int64, r Row) {
			id := (*Token)(r[TokenAt:])
			s.index.Remove(Hash(id[:]), uint32(number))
			entries = append(entries, newEntry(id, number, first))
		})
		s.runs.add(entries, first, end)
	}
	s.runs.work(s.head, s.end, o.FileRows)
}

// Behind implements [Sealable].
func (s *Recent) Behind(o Sealing) bool { return s.Log.Behind(o) || s.runs.behind() }

// StopMerging gives up the files that are half written. [Recent.Work] begins them again.
func (s *Recent) StopMerging() { s.runs.stopMerges(func(*runMerge) bool { return true }) }

// Unseal implements [Sealable].
func (s *Recent) Unseal() {
	s.StopMerging()
	for _, run := range slices.Clone(s.runs.list.files) {
		s.runs.remove(run)
	}
	s.Log.Unseal()
	s.index = Index{}
	s.Reindex()
}

// Files implements [Sealable].
func (s *Recent) Files() []Stamped { return append(s.Log.Files(), s.runs.list.listed()...) }

// SealedParts implements [Sealable].
func (s *Recent) SealedParts() Parts {
	return Join(s.Log.SealedParts(), Parts{Arrays: []*Rows{&s.runs.list.rows}})
}

// RestoreSealed implements [Sealable].
func (s *Recent) RestoreSealed() bool { return s.Log.RestoreSealed() && s.runs.restore() }

// SealedBytes implements [Sealable].
func (s *Recent) SealedBytes() int64 { return s.Log.SealedBytes() + s.runs.bytes() }
