package sealed

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

// A directory has three words for each block.
const (
	endWord = iota
	sumWord
	keyWord
	entryBytes = 24
)

// File is what must be kept of a file in order to read it.
type File struct {
	Ref
	// Blocks is the length of the directory, and Sum its checksum.
	Blocks int
	Sum    uint64
	// directory is nil until it is first needed.
	directory []byte
}

// DirectoryBytes is the size of the directory, in the file and in memory.
func (f *File) DirectoryBytes() int64 { return int64(f.Blocks) * entryBytes }

// Plausible reports whether a loaded File is safe to open.
func (f *File) Plausible() bool {
	return f.Blocks > 0 && f.Size < 1<<40 && int64(f.Blocks) <= f.Size/entryBytes
}

func (f *File) word(block, word int) uint64 {
	return binary.LittleEndian.Uint64(f.directory[block*entryBytes+8*word:])
}

// Key returns what the block's writer gave. The file must be open.
func (f *File) Key(block int) uint64 { return f.word(block, keyWord) }

func (f *File) start(block int) int64 {
	if block == 0 {
		return 0
	}
	return int64(f.word(block-1, endWord))
}

// Open reads the directory if that is not done yet, and reports whether it is there.
func (s *Shelf) Open(f *File) bool {
	if f.directory != nil {
		return true
	}
	directory := make([]byte, f.DirectoryBytes())
	if !s.read(f, f.Size-f.DirectoryBytes(), directory, func() bool { return xxh3.Hash(directory) == f.Sum }) {
		return false
	}
	f.directory = directory
	return true
}

func (s *Shelf) read(f *File, offset int64, into []byte, sound func() bool) bool {
	if !s.usable() {
		return false
	}
	confirmed := false
	err := s.Store.Read(f.Ref, offset, into, func() bool {
		confirmed = sound()
		return confirmed
	})
	if err == nil && !confirmed && !sound() {
		err = fmt.Errorf("file %s is damaged within the %d bytes at offset %d", f.Name, len(into), offset)
	}
	return s.check(err)
}

// Misfit fails the shelf for a file that is intact, but is not what its lister says.
func (s *Shelf) Misfit(f *File) {
	s.Fail(fmt.Errorf("file %s does not hold what the state expects", f.Name))
}

// Stretch is consecutive blocks of one file, in memory. Reading into it again reuses that.
type Stretch struct {
	file     *File
	from, to int
	data     []byte
}

// Has reports whether the stretch holds a block.
func (c *Stretch) Has(f *File, block int) bool { return c.file == f && c.from <= block && block < c.to }

// Block returns one that the stretch holds.
func (c *Stretch) Block(block int) []byte {
	offset := c.file.start(c.from)
	return c.data[c.file.start(block)-offset : c.file.start(block+1)-offset]
}

func (c *Stretch) sound() bool {
	for block := c.from; block < c.to; block++ {
		if xxh3.Hash(c.Block(block)) != c.file.word(block, sumWord) {
			return false
		}
	}
	return true
}

// Read fills a stretch with the blocks in [from, to), and reports whether it could.
func (s *Shelf) Read(into *Stretch, f *File, from, to int) bool {
	into.file = nil
	if from < 0 || to > f.Blocks {
		s.Misfit(f)
		return false
	}
	if !s.Open(f) {
		return false
	}
	size := int(f.start(to) - f.start(from))
	*into = Stretch{f, from, to, slices.Grow(into.data[:0], size)[:size]}
	if !s.read(f, f.start(from), into.data, into.sound) {
		into.file = nil
		return false
	}
	return true
}
