package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/outfile"
)

// splicer writes Parquet from Parquet. Each row group of the output is the
// input's column chunks, copied without being decoded, and then the added
// columns. So the input's types, encodings and statistics all come through.
// Only a group that loses rows has its columns written anew.
type splicer struct {
	out    *countingWriter
	footer *footer
	added  *driver.Added

	// The library writes only whole files. New chunks go into one of those, in
	// scratch, and are copied from there like the input's.
	scratch *os.File
	columns columnSet
	root    *shredder
	writer  *fileWriter
	buffer  []byte

	file         *driver.File
	source       openedFile
	sourceFooter *footer
	// dropped has an entry for each row seen of the open group.
	dropped []bool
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

// newSplicer returns nil unless the files are all Parquet, with the same columns.
func newSplicer(out driver.Output, files []*driver.File) (driver.BatchWriter, error) {
	headers, ok := driver.HeadersOf[*header](files)
	// The first element is the root, whose name is the writer's choice.
	differs := func(h *header) bool { return !reflect.DeepEqual(h.elements[1:], headers[0].elements[1:]) }
	if !ok || slices.ContainsFunc(headers, differs) {
		return nil, nil
	}
	s := &splicer{out: &countingWriter{Writer: out}, added: out.Added, buffer: make([]byte, driver.BufferSize)}
	if err := s.start(files[0]); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *splicer) start(first *driver.File) (err error) {
	s.scratch, err = outfile.Scratch()
	if err != nil {
		return err
	}
	var node parquet.Node
	node, s.root = s.columns.plan(s.added.Row.Type, nil)
	s.writer = newFileWriter(s.scratch, node)
	empty, err := s.finishScratch(s.writer) // for the added columns' schema
	if err := cmp.Or(err, s.open(first)); err != nil {
		return err
	}
	from := s.sourceFooter
	// Readers judge statistics by who wrote them, so CreatedBy stays.
	s.footer = &footer{Version: from.Version, Schema: slices.Concat(from.Schema, empty.Schema[1:]), CreatedBy: from.CreatedBy}
	s.footer.Schema[0].NumChildren.V += int32(len(s.added.Columns))
	if len(from.Orders) > 0 {
		s.footer.Orders = slices.Concat(from.Orders, empty.Orders)
	}
	for _, entry := range from.Metadata {
		// Other entries, such as Spark's schema, would hide the added columns.
		switch entry.Key {
		case pandasKey:
			s.footer.Metadata = append(s.footer.Metadata, format.KeyValue{Key: entry.Key, Value: withStoredIndex(entry.Value, first)})
		case "geo":
			s.footer.Metadata = append(s.footer.Metadata, entry)
		case "ARROW:schema":
			if extended, ok := extendArrowSchema(entry.Value, s.added.Columns); ok {
				s.footer.Metadata = append(s.footer.Metadata, format.KeyValue{Key: entry.Key, Value: extended})
			}
		}
	}
	_, err = io.WriteString(s.out, magic)
	return err
}

func (s *splicer) open(f *driver.File) (err error) {
	if s.file == f {
		return nil
	}
	s.closeSource()
	s.source, err = openFile(f)
	if err == nil {
		s.file = f
		s.sourceFooter, err = readFooter(s.source.handle, f.Info.Size())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

func (s *splicer) Write(b *driver.Batch, values []float64) error {
	if len(b.Rows) == 0 {
		return nil
	}
	if err := s.open(b.File); err != nil {
		return err
	}
	if len(s.dropped) == 0 {
		if err := s.resetScratch(); err != nil {
			return err
		}
		s.writer.Reset(s.scratch)
	}
	for i := range b.Rows {
		s.dropped = append(s.dropped, b.Rows[i].Dropped)
		if !b.Rows[i].Dropped {
			if err := s.gather(b, values, i); err != nil {
				return err
			}
		}
	}
	if err := s.columns.flush(s.writer); err != nil {
		return err
	}
	if int64(len(s.dropped)) < s.sourceFooter.Groups[b.Group].Rows {
		return nil
	}
	err := s.endGroup(b.Group)
	s.dropped = s.dropped[:0]
	if err != nil {
		return fmt.Errorf("%s: row group %d: %w", b.File.Name, b.Group+1, err)
	}
	return nil
}

// gather takes the added columns of row i. Features are plain doubles, and need no shredding.
func (s *splicer) gather(b *driver.Batch, values []float64, i int) error {
	s.added.Set(b, values, i)
	for j := range s.added.Columns {
		d := &s.added.Row.Items[j]
		if c := &s.added.Columns[j]; c.Type == datum.DoubleType && !c.Nullable {
			s.columns.leaves[j] = append(s.columns.leaves[j], parquet.DoubleValue(d.Number()))
			continue
		}
		if err := s.columns.shred(s.root.inner[j], d, levels{}); err != nil {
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
		own = filtered.Groups[0]
		from = io.NewSectionReader(s.scratch, start, 1<<62)
	}
	if err := s.copyChunks(&group, own, from); err != nil {
		return err
	}
	for _, g := range extra.Groups { // one, unless no column is added
		if err := s.copyChunks(&group, g, s.scratch); err != nil {
			return err
		}
	}
	s.footer.Groups = append(s.footer.Groups, group)
	s.footer.Rows += group.Rows
	return nil
}

// filter writes a row group without its dropped rows to scratch, a column at a time.
func (s *splicer) filter(index int) (_ *footer, err error) {
	defer recoverDamage(&err)
	w := newFileWriter(s.scratch, s.source.Schema(), parquet.ColumnPageBuffers(parquet.NewFileBufferPool("", "streamenc-pages-*")))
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
func (s *splicer) finishScratch(w *fileWriter) (*footer, error) {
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
			meta.DictionaryOffset = s.out.written
		} else {
			meta.DictionaryOffset = 0
		}
		meta.DataOffset += s.out.written - start
		n, err := io.CopyBuffer(s.out, io.NewSectionReader(from, start, meta.CompressedSize), s.buffer)
		if err != nil {
			return err
		}
		if n != meta.CompressedSize {
			return damaged(io.ErrUnexpectedEOF)
		}
		to.Chunks = append(to.Chunks, footerChunk{Meta: meta})
		to.Size += meta.Size
	}
	to.Rows = group.Rows
	return nil
}

func (s *splicer) Finish() error { return s.footer.writeTo(s.out) }

func (s *splicer) closeSource() {
	if s.file != nil {
		_ = s.source.handle.Close() // it was only read
	}
	s.file = nil
}

func (s *splicer) Close() {
	s.closeSource()
	if s.scratch != nil {
		outfile.Discard(s.scratch)
	}
}
