package parquetfile

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/outfile"
)

// groupWriter writes the row groups of a [splicer], and keeps the footer that lists them.
type groupWriter struct {
	out    countingWriter
	footer footer
	source openedFile
	// The library writes only whole files. A group that loses rows goes into one
	// of those, in scratch, and its chunks are copied from there like the input's.
	scratch *os.File
	buffer  []byte
}

// countingWriter knows the offset at which the next chunk will lie.
type countingWriter struct {
	io.Writer
	written int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.written += int64(n)
	return n, err
}

func (w *groupWriter) openSource(f *driver.File) (*footer, error) {
	w.closeSource()
	source, err := openFile(f)
	if err != nil {
		return nil, err
	}
	w.source = source
	return readFooter(source.handle, f.Info.Size())
}

// write takes a group of the source, and its added columns.
func (w *groupWriter) write(index int, own footerGroup, added *addedGroup) error {
	if !slices.Contains(added.dropped, false) {
		return nil
	}
	var from io.ReaderAt = w.source.handle
	if slices.Contains(added.dropped, true) {
		filtered, err := w.filter(index, added.dropped)
		if err != nil {
			return err
		}
		for i := range own.Chunks {
			// The library gives a column of the null type a physical type that does not exist.
			filtered.Groups[0].Chunks[i].Meta.Type = own.Chunks[i].Meta.Type
		}
		own = filtered.Groups[0]
		from = w.scratch
	}
	group := footerGroup{Rows: own.Rows}
	for _, chunk := range own.Chunks {
		if err := w.copyChunk(&group, chunk.Meta, from); err != nil {
			return err
		}
	}
	if err := added.writeTo(w, &group); err != nil {
		return err
	}
	w.footer.Groups = append(w.footer.Groups, group)
	w.footer.Rows += group.Rows
	return nil
}

// filter writes a row group without its dropped rows to scratch, a column at a time.
func (w *groupWriter) filter(index int, dropped []bool) (_ *footer, err error) {
	defer recoverDamage(&err)
	if w.scratch == nil {
		w.scratch, err = outfile.Scratch()
		if err != nil {
			return nil, err
		}
	}
	file := &countingWriter{Writer: io.NewOffsetWriter(w.scratch, 0)}
	writer := newFileWriter(file, w.source.Schema(), parquet.ColumnPageBuffers(parquet.NewFileBufferPool("", "streamenc-pages-*")))
	for i, chunk := range w.source.RowGroups()[index].ColumnChunks() {
		if err := filterColumn(writer.ColumnWriters()[i], chunk, dropped); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return readFooter(w.scratch, file.written)
}

func filterColumn(w *parquet.ColumnWriter, chunk parquet.ColumnChunk, dropped []bool) error {
	r := leafReader{pages: chunk.Pages()}
	defer r.close()
	buffer := make([]parquet.Value, driver.BatchRows)
	var kept []parquet.Value
	for row := -1; ; {
		values, readErr := r.read(buffer)
		if readErr != nil {
			if !errors.Is(readErr, io.EOF) {
				return readErr
			}
			_, err := w.WriteRowValues(kept)
			return err
		}
		for _, v := range values {
			if v.RepetitionLevel() == 0 {
				row++
				// The library takes only whole rows.
				if len(kept) >= driver.BatchRows {
					if _, err := w.WriteRowValues(kept); err != nil {
						return err
					}
					kept = kept[:0]
				}
			}
			if !dropped[row] {
				kept = append(kept, v.Clone())
			}
		}
	}
}

// list adds a chunk that is about to be written to its group, and returns where it has lain so far.
func (w *groupWriter) list(to *footerGroup, meta chunkMeta) (start int64) {
	start = meta.DataOffset
	if meta.DictionaryOffset > 0 && meta.DictionaryOffset < start {
		start = meta.DictionaryOffset
		meta.DictionaryOffset = w.out.written
	} else {
		meta.DictionaryOffset = 0
	}
	meta.DataOffset += w.out.written - start
	to.Chunks = append(to.Chunks, footerChunk{Meta: meta})
	to.Size += meta.Size
	return start
}

func (w *groupWriter) copyChunk(to *footerGroup, meta chunkMeta, from io.ReaderAt) error {
	start := w.list(to, meta)
	if w.buffer == nil {
		w.buffer = make([]byte, driver.BufferSize)
	}
	n, err := io.CopyBuffer(&w.out, io.NewSectionReader(from, start, meta.CompressedSize), w.buffer)
	if err != nil {
		return err
	}
	if n != meta.CompressedSize {
		return damaged(io.ErrUnexpectedEOF)
	}
	return nil
}

func (w *groupWriter) closeSource() {
	if w.source.handle != nil {
		_ = w.source.handle.Close() // it was only read
	}
	w.source = openedFile{}
}

func (w *groupWriter) close() {
	w.closeSource()
	if w.scratch != nil {
		outfile.Discard(w.scratch)
	}
}
