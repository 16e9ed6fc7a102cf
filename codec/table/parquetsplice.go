package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// splicer writes Parquet from Parquet. Each row group of the output is the
// input's column chunks, copied without being decoded, and then the added
// columns. So the input's types, encodings and statistics all come through.
// Only a group that loses rows has its columns written anew.
type splicer struct {
	out    *File
	footer *footer
	added  *added

	// The library writes only whole files. New chunks go into one of those, in
	// scratch, and are copied from there like the input's.
	scratch *os.File
	columns columnSet
	root    *shredder
	writer  *parquetWriter
	buffer  []byte

	file         *file
	source       openParquetFile
	sourceFooter *footer
	// dropped has an entry for each row seen of the open group.
	dropped []bool
}

func newSplicer(out *File, first *file, a *added) (*splicer, error) {
	s := &splicer{out: out, added: a, buffer: make([]byte, bufferSize)}
	err := s.start(first)
	if err != nil {
		s.release()
	}
	return s, err
}

func (s *splicer) start(first *file) (err error) {
	if s.scratch, err = os.CreateTemp("", "streamenc-parquet-*"); err != nil {
		return err
	}
	var node parquet.Node
	node, s.root = s.columns.plan(s.added.typ, nil)
	s.writer = newParquetWriter(s.scratch, node)
	empty, err := s.finishScratch(s.writer) // for the added columns' schema
	if err := cmp.Or(err, s.open(first)); err != nil {
		return err
	}
	from := s.sourceFooter
	// Readers judge statistics by who wrote them, so CreatedBy stays.
	s.footer = &footer{Version: from.Version, Schema: slices.Concat(from.Schema, empty.Schema[1:]), CreatedBy: from.CreatedBy}
	s.footer.Schema[0].NumChildren.V += int32(len(s.added.columns))
	if len(from.Orders) > 0 {
		s.footer.Orders = slices.Concat(from.Orders, empty.Orders)
	}
	for _, entry := range from.Metadata {
		// Other entries, such as Spark's schema, would hide the added columns.
		switch entry.Key {
		case "pandas", "geo":
			s.footer.Metadata = append(s.footer.Metadata, entry)
		case "ARROW:schema":
			if extended, ok := extendArrowSchema(entry.Value, s.added.columns); ok {
				s.footer.Metadata = append(s.footer.Metadata, format.KeyValue{Key: entry.Key, Value: extended})
			}
		}
	}
	_, err = io.WriteString(s.out, parquetMagic)
	return err
}

func (s *splicer) open(f *file) (err error) {
	if s.file == f {
		return nil
	}
	s.closeSource()
	if s.source, err = openParquet(f); err == nil {
		s.file = f
		s.sourceFooter, err = readFooter(s.source.handle, f.info.Size())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

func (s *splicer) write(b *Batch, values []float64) error {
	if b.Len() == 0 {
		return nil
	}
	if err := s.open(b.file); err != nil {
		return err
	}
	if len(s.dropped) == 0 {
		if err := s.resetScratch(); err != nil {
			return err
		}
		s.writer.Reset(s.scratch)
	}
	for i := range b.rows {
		if s.dropped = append(s.dropped, b.rows[i].dropped); !b.rows[i].dropped {
			if err := s.gather(values, i); err != nil {
				return err
			}
		}
	}
	if err := s.columns.flush(s.writer); err != nil || int64(len(s.dropped)) < s.sourceFooter.Groups[b.group].Rows {
		return err
	}
	err := s.endGroup(b.group)
	s.dropped = s.dropped[:0]
	if err != nil {
		return fmt.Errorf("%s: row group %d: %w", b.file.name, b.group+1, err)
	}
	return nil
}

// gather takes the added columns of row i. Features are plain doubles, and need no shredding.
func (s *splicer) gather(values []float64, i int) error {
	for j, v := range values[i*len(s.added.columns):][:len(s.added.columns)] {
		if c := &s.added.columns[j]; c.Kind == Double && !c.Nullable {
			s.columns.leaves[j] = append(s.columns.leaves[j], parquet.DoubleValue(v))
			continue
		}
		s.added.set(values, i)
		if err := s.columns.shred(s.root.inner[j], &s.added.row.items[j], levels{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *splicer) endGroup(index int) error {
	if !slices.Contains(s.dropped, false) {
		return nil
	}
	var group footerGroup
	own := s.sourceFooter.Groups[index]
	var from io.ReaderAt = s.source.handle
	extra, err := s.finishScratch(s.writer)
	if err != nil {
		return err
	}
	if slices.Contains(s.dropped, true) {
		// The filtered columns follow the added ones in scratch, as a file of their own.
		start, err := s.scratch.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		filtered, err := s.filter(index)
		if err != nil {
			return err
		}
		for i := range own.Chunks {
			// The library gives a column of the null type a physical type that does not exist.
			filtered.Groups[0].Chunks[i].Meta.Type = own.Chunks[i].Meta.Type
		}
		own, from = filtered.Groups[0], io.NewSectionReader(s.scratch, start, 1<<62)
	}
	if err := s.copyChunks(&group, own, from); err != nil {
		return err
	}
	for _, g := range extra.Groups { // one, unless no column is added
		if err := s.copyChunks(&group, g, s.scratch); err != nil {
			return err
		}
	}
	s.footer.Groups, s.footer.Rows = append(s.footer.Groups, group), s.footer.Rows+group.Rows
	return nil
}

// filter writes a row group without its dropped rows to scratch, a column at a time.
func (s *splicer) filter(index int) (_ *footer, err error) {
	defer surviveParquet(&err)
	w := newParquetWriter(s.scratch, s.source.Schema(), parquet.ColumnPageBuffers(parquet.NewFileBufferPool("", "streamenc-pages-*")))
	for i, chunk := range s.source.RowGroups()[index].ColumnChunks() {
		if err := s.filterColumn(w.ColumnWriters()[i], chunk); err != nil {
			return nil, err
		}
	}
	return s.finishScratch(w)
}

func (s *splicer) filterColumn(w *parquet.ColumnWriter, chunk parquet.ColumnChunk) error {
	r := leafReader{pages: chunk.Pages()}
	defer r.close()
	buffer := make([]parquet.Value, batchRows)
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
				// The library takes only whole rows.
				if row++; len(kept) >= batchRows {
					if _, err := w.WriteRowValues(kept); err != nil {
						return err
					}
					kept = kept[:0]
				}
			}
			if !s.dropped[row] {
				kept = append(kept, v.Clone())
			}
		}
	}
}

func (s *splicer) resetScratch() error {
	_, err := s.scratch.Seek(0, io.SeekStart)
	return err
}

// finishScratch closes the file that w is writing to scratch, and returns its footer.
func (s *splicer) finishScratch(w *parquetWriter) (*footer, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	end, err := s.scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	return readFooter(s.scratch, end)
}

func (s *splicer) copyChunks(to *footerGroup, group footerGroup, from io.ReaderAt) error {
	for _, chunk := range group.Chunks {
		meta := chunk.Meta
		start := meta.DataOffset
		if meta.DictionaryOffset > 0 && meta.DictionaryOffset < start {
			start = meta.DictionaryOffset
			meta.DictionaryOffset = s.out.size
		} else {
			meta.DictionaryOffset = 0
		}
		meta.DataOffset += s.out.size - start
		n, err := io.CopyBuffer(s.out, io.NewSectionReader(from, start, meta.CompressedSize), s.buffer)
		if err != nil {
			return err
		}
		if n != meta.CompressedSize {
			return damagedParquet(io.ErrUnexpectedEOF)
		}
		to.Chunks, to.Size = append(to.Chunks, footerChunk{Meta: meta}), to.Size+meta.Size
	}
	to.Rows = group.Rows
	return nil
}

func (s *splicer) close() error { return s.footer.writeTo(s.out) }

func (s *splicer) closeSource() {
	if s.file != nil {
		_ = s.source.handle.Close() // it was only read
	}
	s.file = nil
}

func (s *splicer) release() {
	s.closeSource()
	if s.scratch != nil {
		discard(s.scratch)
	}
}
