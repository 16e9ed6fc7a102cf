package parquetfile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"runtime/pprof"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// splicer writes Parquet from Parquet. Each row group of the output is the
// input's column chunks, copied without being decoded, and then the added
// columns. So the input's types, encodings and statistics all come through.
// Only a group that loses rows has its columns written anew.
type splicer struct {
	added *driver.Added
	// open is the group whose rows are coming, and closed the one before it.
	open, closed *addedGroup

	// These belong to writing, while it has the closed group. To copy a group takes
	// as long as to encode dozens of batches, which would otherwise wait for it.
	writing errgroup.Group
	groups  groupWriter

	// file is that of the last batch, and fileFooter its footer.
	file       *driver.File
	fileFooter *footer
}

// newSplicer returns nil unless the files are all Parquet, with the same columns.
func newSplicer(out driver.Output, files []*driver.File) (driver.BatchWriter, error) {
	headers, ok := driver.HeadersOf[*header](files)
	// The first element is the root, whose name is the writer's choice.
	differs := func(h *header) bool { return !reflect.DeepEqual(h.elements[1:], headers[0].elements[1:]) }
	if !ok || slices.ContainsFunc(headers, differs) {
		return nil, nil
	}
	s := &splicer{added: out.Added, open: newAddedGroup(out.Added), closed: newAddedGroup(out.Added)}
	s.groups.out.Writer = out
	if err := s.start(files[0]); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *splicer) start(first *driver.File) error {
	var file bytes.Buffer
	node, _ := new(columnSet).plan(s.added.Row.Type, nil)
	empty, err := finishInMemory(newFileWriter(&file, node), &file) // for the added columns' schema
	if err := cmp.Or(err, s.turnTo(first)); err != nil {
		return err
	}
	from := s.fileFooter
	// Readers judge statistics by who wrote them, so CreatedBy stays.
	to := &s.groups.footer
	*to = footer{Version: from.Version, Schema: slices.Concat(from.Schema, empty.Schema[1:]), CreatedBy: from.CreatedBy}
	to.Schema[0].NumChildren.V += int32(len(s.added.Columns))
	if len(from.Orders) > 0 {
		to.Orders = slices.Concat(from.Orders, empty.Orders)
	}
	for _, entry := range from.Metadata {
		// Other entries, such as Spark's schema, would hide the added columns.
		switch entry.Key {
		case pandasKey:
			to.Metadata = append(to.Metadata, format.KeyValue{Key: entry.Key, Value: withStoredIndex(entry.Value, first)})
		case "geo":
			to.Metadata = append(to.Metadata, entry)
		case "ARROW:schema":
			if extended, ok := extendArrowSchema(entry.Value, s.added.Columns); ok {
				to.Metadata = append(to.Metadata, format.KeyValue{Key: entry.Key, Value: extended})
			}
		}
	}
	_, err = io.WriteString(&s.groups.out, magic)
	return err
}

// turnTo starts on a file's groups, once those of the last have been written.
func (s *splicer) turnTo(f *driver.File) error {
	if s.file == f {
		return nil
	}
	if err := s.writing.Wait(); err != nil {
		return err
	}
	s.file = f
	var err error
	s.fileFooter, err = s.groups.openSource(f)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// spliceDraft has a page of each column of doubles.
type spliceDraft struct {
	splicer *splicer
	pages   pageMaker
	doubles []doublePage
}

func (s *splicer) NewDraft() (driver.Draft, error) {
	return &spliceDraft{splicer: s, doubles: make([]doublePage, len(s.added.Columns))}, nil
}

func (d *spliceDraft) Prepare(b *driver.Batch, values []float64) error {
	columns := d.splicer.added.Columns
	implied := len(columns) - d.splicer.added.Given()
	for j := range columns {
		if c := &columns[j]; isGivenDouble(c) && len(b.Rows) > 0 {
			if err := d.pages.makePage(&d.doubles[j], b.Rows, values[j-implied:], len(columns)-implied, c.Nullable); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *spliceDraft) Write(b *driver.Batch, values []float64) error {
	s := d.splicer
	if len(b.Rows) == 0 {
		return nil
	}
	if err := s.turnTo(b.File); err != nil {
		return err
	}
	if err := s.open.add(b, values, d.doubles); err != nil {
		return err
	}
	if int64(len(s.open.dropped)) < s.fileFooter.Groups[b.Group].Rows {
		return nil
	}
	return s.closeGroup(b.Group)
}

// closeGroup starts the writing of the open group, which has this index in its file.
func (s *splicer) closeGroup(index int) error {
	if err := s.writing.Wait(); err != nil {
		return err
	}
	s.open, s.closed = s.closed, s.open
	s.open.reset()
	s.writing.Go(func() error {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("stage", "serial-write")))
		if err := s.groups.write(index, s.fileFooter.Groups[index], s.closed); err != nil {
			return fmt.Errorf("%s: row group %d: %w", s.file.Name, index+1, err)
		}
		return nil
	})
	return nil
}

func (s *splicer) Finish() error {
	if err := s.writing.Wait(); err != nil {
		return err
	}
	return s.groups.footer.writeTo(&s.groups.out)
}

func (s *splicer) Close() {
	_ = s.writing.Wait() // Finish has told of its error, or the output is being discarded
	s.groups.close()
}
