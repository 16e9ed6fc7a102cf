package sealed

import (
	"encoding/binary"
	"math/bits"
)

// HashBits is the size of the hashes in a [Filter].
const HashBits = 40

const (
	bitsPerHash = 16
	lineBytes   = 64
)

// Filter is a Bloom filter that says yes to about one in a thousand of the hashes
// that it lacks. A hash sets one bit in each word of a single cache line, and
// lines are in order of hash, so a filter is built in order from sorted hashes.
// Its bytes are its stored form.
type Filter []byte

// FilterBytes is the size of a filter with room for so many hashes.
func FilterBytes(hashes int64) int64 {
	return (hashes*bitsPerHash/8 + lineBytes - 1) / lineBytes * lineBytes
}

// NewFilter returns an empty one.
func NewFilter(hashes int64) Filter { return make(Filter, FilterBytes(max(hashes, 1))) }

// WellFormed reports whether loaded bytes are safe to use.
func (f Filter) WellFormed() bool { return len(f) > 0 && len(f)%lineBytes == 0 }

// Probe is a hash, prepared for any number of filters.
type Probe struct {
	hash uint64
	bits [lineBytes / 8]uint64
}

// Set turns the probe to a hash.
func (p *Probe) Set(hash uint64) {
	p.hash = hash
	// The hashes of one line differ only in their low bits, which this spreads over all.
	mixed := hash * 0x9E3779B97F4A7C15
	mixed = (mixed ^ mixed>>32) * 0xD6E8FEB86659FD93
	for i := range p.bits {
		p.bits[i] = 1 << (mixed >> (16 + 6*i) & 63)
	}
}

// Hash returns what the probe was set to.
func (p *Probe) Hash() uint64 { return p.hash }

// Line returns the part of the filter that concerns a hash.
func (f Filter) Line(hash uint64) *[lineBytes]byte {
	line, _ := bits.Mul64(hash<<(64-HashBits), uint64(len(f))/lineBytes)
	return (*[lineBytes]byte)(f[line*lineBytes:])
}

// Add puts the probe's hash in the filter.
func (f Filter) Add(p *Probe) {
	line := f.Line(p.hash)
	for i, bit := range &p.bits {
		word := line[8*i : 8*i+8]
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|bit)
	}
}

// MayHave is false only if the probe's hash was never added.
func (f Filter) MayHave(p *Probe) bool {
	line := f.Line(p.hash)
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(line[8*i:]) }
	// One branch that is nearly always taken costs less than an early one that is a toss-up.
	if p.bits[0]&^word(0)|p.bits[1]&^word(1)|p.bits[2]&^word(2)|p.bits[3]&^word(3) != 0 {
		return false
	}
	return p.bits[4]&^word(4)|p.bits[5]&^word(5)|p.bits[6]&^word(6)|p.bits[7]&^word(7) == 0
}
