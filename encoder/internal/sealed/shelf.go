// Package sealed is the format of immutable files: blocks with checksums, pages
// of numbers stored by column, and Bloom filters. It knows nothing of what the
// numbers mean, and reaches the files only through a [Store].
//
// A file is its blocks end to end, and then a directory with each one's end,
// checksum and key. Whoever lists the file keeps the directory's checksum, so
// every byte that is read has been checked against the checkpoint.
//
// The first failure stays with the [Shelf]. From then on reads give nothing and
// writes do nothing, so callers check once, after a whole operation.
package sealed

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
)

// Ref is what a store knows a file by.
type Ref struct {
	// Name is the XXH3-128 of the content, in hexadecimal.
	Name string
	Size int64
}

// Store is the place where files are. The encoder's Files describes the methods.
type Store interface {
	Create() (Draft, error)
	Read(file Ref, offset int64, into []byte, sound func() bool) error
	Release(file Ref)
}

// Draft is a file that is being written.
type Draft interface {
	io.Writer
	Commit(file Ref) error
	Abort()
}

// ErrNoStore is the failure of a shelf that needs a file and has no store.
var ErrNoStore = errors.New("part of its state is in files, and it has not been told where they are")

// Shelf is the files of one state. Only Err and Fail are safe for concurrent use.
type Shelf struct {
	Store Store

	failure atomic.Pointer[error]
	// holders counts who lists each file. Two logs with the same rows share one.
	holders map[Ref]int
	bytes   int64
}

// Err returns the first failure.
func (s *Shelf) Err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Fail records err, unless there has been a failure already.
func (s *Shelf) Fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// check records an error, and reports whether there was none.
func (s *Shelf) check(err error) bool {
	if err != nil {
		s.Fail(err)
	}
	return err == nil
}

func (s *Shelf) usable() bool {
	if s.Store == nil {
		s.Fail(ErrNoStore)
	}
	return s.Err() == nil
}

// Hold counts one more holder of a file.
func (s *Shelf) Hold(file Ref) {
	if s.holders == nil {
		s.holders = map[Ref]int{}
	}
	if s.holders[file] == 0 {
		s.bytes += file.Size
	}
	s.holders[file]++
}

// Drop undoes one Hold, and releases the file after the last.
func (s *Shelf) Drop(file Ref) {
	s.holders[file]--
	if s.holders[file] > 0 {
		return
	}
	delete(s.holders, file)
	s.bytes -= file.Size
	if s.Store != nil {
		s.Store.Release(file)
	}
}

// HoldOnly replaces all holds by these, and releases the files left without one.
func (s *Shelf) HoldOnly(files iter.Seq[Ref]) {
	before := maps.Clone(s.holders)
	for file := range files {
		s.Hold(file)
	}
	for file, holders := range before {
		s.holders[file] -= holders - 1
		s.Drop(file)
	}
}

// Held lists the files in order of name.
func (s *Shelf) Held() []Ref {
	return slices.SortedFunc(maps.Keys(s.holders), func(a, b Ref) int { return cmp.Compare(a.Name, b.Name) })
}

// Size returns the number of files held, and the sum of their sizes.
func (s *Shelf) Size() (count int, bytes int64) { return len(s.holders), s.bytes }
