package paged

import "crypto/sha256"

// Token stands for an id in 16 bytes: its length and text if they fit, or else
// a marker and 120 bits of its SHA-256, too many to collide by chance or design.
type Token [16]byte

// TokenOf returns an id's token.
func TokenOf(id []byte) (t Token) {
	if len(id) < len(t) {
		t[0] = byte(copy(t[1:], id))
		return t
	}
	sum := sha256.Sum256(id)
	t[0] = 0xFF
	copy(t[1:], sum[:])
	return t
}

// Text returns the id, unless it was too long to keep.
func (t *Token) Text() (id []byte, whole bool) {
	if int(t[0]) >= len(t) {
		return nil, false
	}
	return t[1 : 1+t[0]], true
}

// A row of a [Recent] is a time, a token, and whatever its owner adds.
const (
	TokenAt     = 8
	RecentWidth = 24
)

// Recent is ids in order of time. It finds the newest row of each.
//
// Rows come only through Add, in order of time, and go only through Remove. The
// index has the rows in memory. It keeps 32 bits of a row's number, which is enough
// for any number while those rows span fewer than [MostSpan].
type Recent struct {
	Log
	index Index
	// runs is nil until [Recent.Shelve].
	runs *idRuns
}

// NewRecent returns an empty list of rows that have width bytes each.
func NewRecent(width int) Recent { return Recent{Log: NewLog(width)} }

// number widens the 32 bits that the index keeps of a row's number.
func (s *Recent) number(low uint32) int64 { return s.Tail() - 1 - int64(uint32(s.Tail()-1)-low) }

// Find returns the id's newest row, or nil.
func (s *Recent) Find(id *Token) (int64, Row) {
	if s.Count() == 0 {
		return 0, nil
	}
	return s.find(id, Hash(id[:]))
}

func (s *Recent) find(id *Token, hash uint32) (int64, Row) {
	if number, r := s.findInMemory(id, hash); r != nil || !s.HasSealed() {
		return number, r
	}
	return s.findSealed(id)
}

func (s *Recent) findInMemory(id *Token, hash uint32) (int64, Row) {
	low, ok := s.index.Find(hash, func(low uint32) bool {
		return Token(s.Hot.Get(s.number(low))[TokenAt:]) == *id
	})
	if !ok {
		return 0, nil
	}
	return s.number(low), s.Hot.Get(s.number(low))
}

// Touch prepares for finding up to [MaxTouch] ids, as [Rows.Touch] does for reading.
// As many of the oldest are likely to be removed meanwhile, so it prepares for that too.
func (s *Recent) Touch(ids []Token) (sum byte) {
	if s.HasSealed() {
		sum = s.runs.screen(ids)
	}
	if s.index.count == 0 {
		return sum
	}
	var room [2 * MaxTouch]uint32
	hashes := room[:0]
	for i := range ids {
		hashes = append(hashes, Hash(ids[i][:]))
	}
	if !s.HasSealed() {
		for number, r := s.Hot.Front(); r != nil && len(hashes) < 2*len(ids); r = s.Hot.Get(number) {
			hashes = append(hashes, Hash(r[TokenAt:RecentWidth]))
			number++
		}
	}
	return sum + s.index.Touch(hashes)
}

// Full reports whether the index could not tell another row from the oldest in memory.
func (s *Recent) Full() bool { return int64(s.Hot.count) >= MostSpan-1 }

// Add appends a row for the id, and returns it with its number.
func (s *Recent) Add(id *Token, time int64) (int64, Row) {
	number, r := s.push(id, time)
	s.link(number, id)
	return number, r
}

// AddIfNew is Add, unless the id has a row. It reports whether it added one.
func (s *Recent) AddIfNew(id *Token, time int64) bool {
	hash := Hash(id[:])
	if _, r := s.find(id, hash); r != nil {
		return false
	}
	number, _ := s.push(id, time)
	s.index.Insert(hash, uint32(number))
	return true
}

func (s *Recent) push(id *Token, time int64) (int64, Row) {
	number, r := s.Push()
	r.SetInt(TimeAt, time)
	copy(r[TokenAt:], id[:])
	return number, r
}

// link makes a row its id's newest.
func (s *Recent) link(number int64, id *Token) {
	hash := Hash(id[:])
	if older, r := s.findInMemory(id, hash); r != nil {
		s.index.Remove(hash, uint32(older))
	}
	s.index.Insert(hash, uint32(number))
}

// Remove deletes a row that is in use.
func (s *Recent) Remove(number int64) {
	if r := s.Hot.Get(number); r != nil {
		s.index.Remove(Hash(r[TokenAt:RecentWidth]), uint32(number))
	}
	s.Delete(number)
}

// Before returns the oldest row if its time is before cutoff, or else nil.
func (s *Recent) Before(cutoff int64) (int64, Row) {
	if number, r := s.Front(); r != nil && r.Int(TimeAt) < cutoff {
		return number, r
	}
	return 0, nil
}

// IndexBytes is the size in memory of what is not saved.
func (s *Recent) IndexBytes() int64 { return s.index.Bytes() }

// Reindex rebuilds the index of loaded rows, and reports whether they are safe to use.
func (s *Recent) Reindex() bool {
	if !s.Hot.Sound() {
		return false
	}
	s.index.Reserve(s.Hot.count)
	for number, r := range s.Hot.All() {
		s.link(number, (*Token)(r[TokenAt:]))
	}
	return true
}
