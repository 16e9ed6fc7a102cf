package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// hashSize is how many bytes of a value's SHA-256 are kept.
const hashSize = 16

// Erasure is a request to erase some values. It never holds their text. Each has a
// salt of its own, so guesses at the values of one are of no use for another.
type Erasure struct {
	// Request names it.
	Request string        `json:"request"`
	Salt    []byte        `json:"salt"`
	Fields  []ErasedField `json:"fields"`
}

// ErasedField is a request's values of one field.
type ErasedField struct {
	Name string `json:"name"`
	// Hashes has, end to end, the first 16 bytes of the SHA-256 of the salt and each value.
	Hashes []byte `json:"hashes"`
	// Categories counts, in an entry, those that held each value. It is for people:
	// a state that was restored may have freed some sooner or later.
	Categories []int `json:"categories,omitempty"`
}

// ErasureMark leads to an entry with an [Erasure].
type ErasureMark struct {
	Request string `json:"request"`
	// At is the entry's offset in the journal.
	At int64 `json:"at"`
}

// NewErasure returns a request with a new name and salt, and no values.
func NewErasure() *Erasure {
	var name [6]byte
	salt := make([]byte, 16)
	// Neither can fail.
	_, _ = rand.Read(name[:])
	_, _ = rand.Read(salt)
	return &Erasure{Request: hex.EncodeToString(name[:]), Salt: salt}
}

// Add puts a value after the others of its field. No value may be added twice.
func (e *Erasure) Add(field, value string) {
	at := slices.IndexFunc(e.Fields, func(f ErasedField) bool { return f.Name == field })
	if at < 0 {
		at = len(e.Fields)
		e.Fields = append(e.Fields, ErasedField{Name: field})
	}
	hash := hashOf(slices.Concat(e.Salt, []byte(value)))
	e.Fields[at].Hashes = append(e.Fields[at].Hashes, hash[:]...)
}

func hashOf(salted []byte) [hashSize]byte {
	sum := sha256.Sum256(salted)
	return [hashSize]byte(sum[:])
}

// Values is how many the field has.
func (f ErasedField) Values() int { return len(f.Hashes) / hashSize }

// Finder returns a function that gives a text's place among a field's values, or -1.
// That is not safe for concurrent use.
func (e *Erasure) Finder(f ErasedField) func(text []byte) int {
	places := make(map[[hashSize]byte]int, f.Values())
	for hash := range slices.Chunk(f.Hashes, hashSize) {
		places[[hashSize]byte(hash)] = len(places)
	}
	salted := slices.Clone(e.Salt)
	return func(text []byte) int {
		salted = append(salted[:len(e.Salt)], text...)
		if place, chosen := places[hashOf(salted)]; chosen {
			return place
		}
		return -1
	}
}

// WellFormed reports whether a request that has been read is safe to use.
func (e *Erasure) WellFormed() bool {
	for _, f := range e.Fields {
		if len(f.Hashes)%hashSize != 0 || (f.Categories != nil && len(f.Categories) != f.Values()) {
			return false
		}
	}
	return e.Request != "" && len(e.Fields) > 0
}

// MostBytes bounds the size of the entry that journals the request, in a shard with so many sources.
func (e *Erasure) MostBytes(sources int) int {
	// A hash is in base 64, and its count has a comma and at most ten digits.
	const others, forSource, forField, forValue = 500, 21, 50, 22 + 11
	size := others + len(e.Request) + 2*len(e.Salt) + sources*forSource
	for _, f := range e.Fields {
		size += forField + len(`\u0000`)*len(f.Name) + f.Values()*forValue
	}
	return size
}

// NewestErasure returns the shard's last erasure up to the entry, given that entry's offset. It may be nil.
func (e *Entry) NewestErasure(offset int64) *ErasureMark {
	if e.Erasure != nil {
		return &ErasureMark{Request: e.Erasure.Request, At: offset}
	}
	return e.LastErasure
}
