package paged

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// A row of a file list starts with three words that are its owner's. It ends with
// one number for each id of the owner's rows: 1 + that id's place among the ids in
// the file, or 0 if the file lacks it. Ids can so be rearranged with no file rewritten.
const (
	fileNameAt   = 24
	fileSizeAt   = 40
	fileBlocksAt = 48
	fileSumAt    = 56
	fileFirstAt  = 64
	fileEndAt    = 72
	fileStampAt  = 80
	filePlacesAt = 88
)

// span says which rows a file is about, and has its [Sealing.Stamp].
type span struct{ first, end, stamp int64 }

// listedFile is a file, and what its owner keeps about it in memory.
type listedFile[T any] struct {
	sealed.File
	span
	number int64
	own    T
}

// fileList is the files of one structure. It is saved as rows, so a checkpoint
// holds only the files that are new since the last.
type fileList[T any] struct {
	shelf *sealed.Shelf
	rows  Rows
	// files is in order of first row.
	files          []*listedFile[T]
	directoryBytes int64
}

func newFileList[T any](shelf *sealed.Shelf, ids int) fileList[T] {
	return fileList[T]{shelf: shelf, rows: NewRows(filePlacesAt + 4*ids)}
}

func (l *fileList[T]) row(f *listedFile[T]) Row { return l.rows.Get(f.number) }

func (l *fileList[T]) edit(f *listedFile[T]) Row { return l.rows.Edit(f.number) }

func (l *fileList[T]) places(f *listedFile[T]) Row { return l.row(f)[filePlacesAt:] }

// after returns the place of the first file that starts after a row.
func (l *fileList[T]) after(row int64) int {
	at, _ := slices.BinarySearchFunc(l.files, row+1, func(f *listedFile[T], row int64) int { return cmp.Compare(f.first, row) })
	return at
}

// add lists a file that has just been written.
func (l *fileList[T]) add(file sealed.File, rows span) *listedFile[T] {
	number, r := l.rows.Allocate()
	_, _ = hex.Decode(r[fileNameAt:fileSizeAt], []byte(file.Name)) // the writer has just encoded it
	r.SetInt(fileSizeAt, file.Size)
	r.SetInt(fileBlocksAt, int64(file.Blocks))
	r.SetInt(fileSumAt, int64(file.Sum))
	r.SetInt(fileFirstAt, rows.first)
	r.SetInt(fileEndAt, rows.end)
	r.SetInt(fileStampAt, rows.stamp)
	for at := filePlacesAt; at < len(r); at += 4 {
		r.SetID(at, uint32(1+(at-filePlacesAt)/4))
	}
	f := &listedFile[T]{File: file, span: rows, number: int64(number)}
	l.files = slices.Insert(l.files, l.after(f.first), f)
	l.hold(f)
	return f
}

func (l *fileList[T]) hold(f *listedFile[T]) {
	l.directoryBytes += f.DirectoryBytes()
	l.shelf.Hold(f.Ref)
}

func (l *fileList[T]) remove(f *listedFile[T]) {
	at := slices.Index(l.files, f)
	l.files = slices.Delete(l.files, at, at+1)
	l.rows.Delete(f.number)
	l.directoryBytes -= f.DirectoryBytes()
	l.shelf.Drop(f.Ref)
}

// restore lists the files of loaded rows, and reports whether they are safe to use.
func (l *fileList[T]) restore() bool {
	for number, r := range l.rows.All() {
		f := &listedFile[T]{number: number, span: span{r.Int(fileFirstAt), r.Int(fileEndAt), r.Int(fileStampAt)}}
		f.Name = hex.EncodeToString(r[fileNameAt:fileSizeAt])
		f.Size = r.Int(fileSizeAt)
		f.Blocks = int(r.Int(fileBlocksAt))
		f.Sum = uint64(r.Int(fileSumAt))
		if !f.Plausible() || f.first < 0 || f.first >= f.end {
			return false
		}
		l.files = append(l.files, f)
		l.hold(f)
	}
	slices.SortStableFunc(l.files, func(a, b *listedFile[T]) int { return cmp.Compare(a.first, b.first) })
	return l.rows.Allocated()
}

// listed returns each file with its stamp.
func (l *fileList[T]) listed() []Stamped {
	all := make([]Stamped, len(l.files))
	for i, f := range l.files {
		all[i] = Stamped{f.Ref, f.stamp}
	}
	return all
}

// bytes is the memory that the list holds beside its rows, once every file is open.
func (l *fileList[T]) bytes() int64 {
	const bytesPerFile = 256
	return l.directoryBytes + int64(len(l.files))*bytesPerFile
}
