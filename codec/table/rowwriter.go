package table

import (
	"bytes"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// rowWriter gives a sink one row at a time: as its own bytes if the sink can
// take those, and otherwise decoded.
type rowWriter struct {
	sink    driver.Sink
	added   *driver.Added
	decoder rowDecoder
	// trailing are the implied columns that are among the added ones.
	trailing []avrotype.Field
}

// NewDraft returns the writer itself, which can prepare nothing.
func (w *rowWriter) NewDraft() (driver.Draft, error) { return w, nil }

func (*rowWriter) Prepare(*driver.Batch, []float64) error { return nil }

func (w *rowWriter) Write(b *driver.Batch, values []float64) error {
	if len(b.Rows) == 0 {
		return nil
	}
	copier, copying := w.sink.(driver.Copier)
	isInRow := func(c driver.Implied) bool { return !hasField(w.trailing, c.Name()) }
	copying = copying && copier.CanCopy(b.File) && !slices.ContainsFunc(b.File.Implied, isInRow)
	for i := range b.Rows {
		if b.Rows[i].Dropped {
			continue
		}
		w.added.Set(b, values, i)
		if copying {
			if err := copier.Copy(b.Rows[i].Bytes); err != nil {
				return err
			}
			continue
		}
		row, err := w.decoder.decode(b, i)
		if err != nil {
			return err
		}
		setImplied(row, b, i, w.trailing)
		if err := w.sink.Write(row); err != nil {
			return rowError(b, i, "", err.Error())
		}
	}
	return nil
}

func (w *rowWriter) Finish() error { return w.sink.Finish() }

func (w *rowWriter) Close() { w.decoder.close() }

// forkingWriter gives each draft a sink and a decoder of its own, so that only bytes are written in order.
type forkingWriter struct {
	*rowWriter
	forker driver.Forker
	out    driver.Output
}

func (w *forkingWriter) NewDraft() (_ driver.Draft, err error) {
	d := &forkedDraft{out: w.out}
	own := w.out
	own.Writer = &d.bytes
	own.Added = driver.NewAdded(w.added.Columns)
	d.rows = rowWriter{added: own.Added, decoder: rowDecoder{cells: w.decoder.cells}, trailing: w.trailing}
	d.rows.sink, err = w.forker.Fork(own)
	return d, err
}

type forkedDraft struct {
	rows  rowWriter
	bytes bytes.Buffer
	out   driver.Output
}

func (d *forkedDraft) Prepare(b *driver.Batch, values []float64) error {
	d.bytes.Reset()
	if err := d.rows.Write(b, values); err != nil {
		return err
	}
	return d.rows.Finish()
}

func (d *forkedDraft) Write(*driver.Batch, []float64) error {
	_, err := d.out.Write(d.bytes.Bytes())
	return err
}
