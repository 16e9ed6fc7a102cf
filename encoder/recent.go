package encoder

import "crypto/sha256"

// token stands for an id in 16 bytes: its length and text if they fit, or else
// a marker and 120 bits of its SHA-256, too many to collide by chance or design.
type token [16]byte

func tokenOf(id []byte) (t token) {
	if len(id) < len(t) {
		t[0] = byte(copy(t[1:], id))
		return t
	}
	sum := sha256.Sum256(id)
	t[0] = 0xFF
	copy(t[1:], sum[:])
	return t
}

// A recent row is a time, a token, and whatever its owner adds.
const (
	tokenAt     = 8
	recentWidth = 24
)

// recent is ids in order of time. It finds the newest row of each.
type recent struct {
	fifo
	index index
}

func newRecent(width int) recent { return recent{fifo: fifo{rows: rows{width: width}}} }

// number widens the 32 bits that the index keeps of a row's number.
func (s *recent) number(low uint32) int64 { return s.tail - 1 - int64(uint32(s.tail-1)-low) }

// find returns the id's newest row, or nil.
func (s *recent) find(id *token) (int64, row) {
	low, ok := s.index.find(hashOf(id[:]), func(low uint32) bool {
		return token(s.get(s.number(low))[tokenAt:]) == *id
	})
	if !ok {
		return 0, nil
	}
	return s.number(low), s.get(s.number(low))
}

func (s *recent) add(id *token, time int64) (int64, row) {
	number, r := s.push()
	r.setInt(timeAt, time)
	copy(r[tokenAt:], id[:])
	s.link(number, id)
	return number, r
}

// link makes a row its id's newest.
func (s *recent) link(number int64, id *token) {
	hash := hashOf(id[:])
	if older, r := s.find(id); r != nil {
		s.index.remove(hash, uint32(older))
	}
	s.index.insert(hash, uint32(number))
}

func (s *recent) remove(number int64) {
	s.index.remove(hashOf(s.get(number)[tokenAt:recentWidth]), uint32(number))
	s.delete(number)
}

// before returns the oldest row if its time is before cutoff, or else nil.
func (s *recent) before(cutoff int64) (int64, row) {
	if number, r := s.front(); r != nil && r.int(timeAt) < cutoff {
		return number, r
	}
	return 0, nil
}
