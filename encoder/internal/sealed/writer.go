package sealed

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"
)

// Writer makes one file.
type Writer struct {
	shelf *Shelf
	// draft is nil once the file has failed.
	draft     Draft
	out       *bufio.Writer
	name      *xxh3.Hasher
	size      int64
	directory []byte
	page      []byte
}

// Create begins a file.
func (s *Shelf) Create() *Writer {
	w := &Writer{shelf: s, name: xxh3.New()}
	if !s.usable() {
		return w
	}
	if draft, err := s.Store.Create(); s.check(err) {
		w.draft = draft
		w.out = bufio.NewWriterSize(draft, 64<<10)
	}
	return w
}

func (w *Writer) write(data []byte) {
	w.size += int64(len(data))
	if w.draft == nil {
		return
	}
	_, _ = w.name.Write(data) // a hash takes every write
	if _, err := w.out.Write(data); !w.shelf.check(err) {
		w.Abort()
	}
}

// Block appends a block, whose key a reader can see without reading it.
func (w *Writer) Block(data []byte, key uint64) {
	w.write(data)
	for _, word := range [...]uint64{endWord: uint64(w.size), sumWord: xxh3.Hash(data), keyWord: key} {
		w.directory = binary.LittleEndian.AppendUint64(w.directory, word)
	}
}

// Page appends a block that [Page.Parse] reads. Each column has a value for each used slot.
func (w *Writer) Page(used *Slots, columns [][]uint64, key uint64) {
	w.page = appendPage(w.page[:0], used, columns)
	w.Block(w.page, key)
}

// Commit ends the file. If the shelf has failed, it gives the file up and returns false.
func (w *Writer) Commit() (File, bool) {
	w.write(w.directory)
	if w.shelf.Err() != nil || !w.shelf.check(w.out.Flush()) {
		w.Abort()
		return File{}, false
	}
	name := w.name.Sum128().Bytes()
	f := File{
		Ref:    Ref{hex.EncodeToString(name[:]), w.size},
		Blocks: len(w.directory) / entryBytes, Sum: xxh3.Hash(w.directory), directory: w.directory,
	}
	return f, w.shelf.check(w.draft.Commit(f.Ref))
}

// Abort gives the file up.
func (w *Writer) Abort() {
	if w.draft != nil {
		w.draft.Abort()
		w.draft = nil
	}
}
