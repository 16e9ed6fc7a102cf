package paged

import "github.com/streamenc/streamenc/encoder/internal/sealed"

// Sealable is a structure whose older rows can lie in files. What it answers
// never depends on where they lie. After a failure of its shelf it answers anything.
type Sealable interface {
	// Work does a bounded share of the sealing and merging that is due. It
	// invalidates all slices of rows.
	Work(Sealing)
	// Behind reports whether more is due than the usual calls of Work would soon do.
	Behind(Sealing) bool
	// Unseal reads all rows back into memory, and drops the files.
	Unseal()
	// Files lists them.
	Files() []Stamped
	// SealedParts lists what is saved beside the structure's other parts, once anything is sealed.
	SealedParts() Parts
	// RestoreSealed runs once those are loaded, and reports whether they are safe to use. It reads no file.
	RestoreSealed() bool
	// SealedBytes is the memory that it takes to use the files, beside the parts.
	SealedBytes() int64
}

// Sealing says what to seal, and whom to tell.
type Sealing struct {
	// KeepRows is how many rows stay in memory. FileRows is a multiple of [PageRows].
	KeepRows, FileRows int64
	// Stamp is called before a file's rows leave memory. Its answer is kept with the file.
	Stamp func() int64
	// Leaving, if set, is then shown each of them.
	Leaving func(Row)
}

// Stamped is a file with its [Sealing.Stamp]. One that holds no rows has the stamp 0.
type Stamped struct {
	sealed.Ref
	Stamp int64
}

// rowShape is how a row is cut into columns: words of 8 bytes, then ids of 4.
type rowShape struct{ words, ids int }

func shapeOf(width, ids int) rowShape { return rowShape{(width - 4*ids) / 8, ids} }

func (s rowShape) width() int { return 8*s.words + 4*s.ids }

// write stores the rows in [first, end) as a file, with a block for each of their pages.
func (s rowShape) write(shelf *sealed.Shelf, first, end int64, rowAt func(int64) Row) (sealed.File, bool) {
	w := shelf.Create()
	columns := make([][]uint64, s.words+s.ids)
	for c := range columns {
		columns[c] = make([]uint64, PageRows)
	}
	for start := first; start < end; start = nextPageStart(start) {
		var used bitmap
		for c := range columns {
			columns[c] = columns[c][:0]
		}
		for i := start; i < min(end, nextPageStart(start)); i++ {
			r := rowAt(i)
			if r == nil {
				continue
			}
			used.set(slotOf(i))
			for c := range s.words {
				columns[c] = append(columns[c], uint64(r.Int(8*c)))
			}
			for c := s.words; c < len(columns); c++ {
				columns[c] = append(columns[c], uint64(r.ID(4*(c+s.words))))
			}
		}
		w.Page((*sealed.Slots)(&used), columns, 0)
	}
	return w.Commit()
}

// parse turns a page to a block of a file whose ids have these places.
func (s rowShape) parse(page *sealed.Page, block []byte, places Row) bool {
	if !page.Parse(block) || page.Columns() < s.words {
		return false
	}
	for at := 0; at < len(places); at += 4 {
		if int64(places.ID(at)) > int64(page.Columns()-s.words) {
			return false
		}
	}
	return true
}

// readRow reads one row of a page, given by its place among the used slots.
func (s rowShape) readRow(into Row, page *sealed.Page, row int, places Row) {
	clear(into)
	for c := range s.words {
		into.SetInt(8*c, int64(page.Value(c, row)))
	}
	for id := range s.ids {
		if place := int(places.ID(4 * id)); place > 0 {
			into.SetID(8*s.words+4*id, uint32(page.Value(s.words+place-1, row)))
		}
	}
}

// unpackedPage is the rows of a sealed page, end to end.
type unpackedPage struct {
	used bitmap
	data []byte
}

func (p *unpackedPage) row(slot, width int) Row {
	at := p.used.countBelow(slot) * width
	return p.data[at : at+width]
}

// unpack reads all rows of a page.
func (s rowShape) unpack(into *unpackedPage, page *sealed.Page, places Row) {
	width := s.width()
	if len(into.data) != PageRows*width {
		into.data = make([]byte, PageRows*width)
	}
	into.used = bitmap(page.Used)
	data := Row(into.data)
	var buffer [PageRows]uint64
	for c := range s.words {
		for row, v := range page.Column(c, &buffer) {
			data.SetInt(row*width+8*c, int64(v))
		}
	}
	for id := range s.ids {
		values := buffer[:page.Rows()]
		if place := int(places.ID(4 * id)); place > 0 {
			page.Column(s.words+place-1, &buffer)
		} else {
			clear(values)
		}
		for row, v := range values {
			data.SetID(row*width+8*s.words+4*id, uint32(v))
		}
	}
}

// rearrange changes the ids that end each row. Id i becomes what id places[i] was,
// or 0 if that is negative.
func (r *Rows) rearrange(ids int, places []int) {
	idsAt := r.width - 4*ids
	moved := NewRows(idsAt + 4*len(places))
	for number, old := range r.All() {
		to := moved.Edit(number)
		copy(to, old[:idsAt])
		for i, place := range places {
			if place >= 0 {
				to.SetID(idsAt+4*i, old.ID(idsAt+4*place))
			}
		}
		r.Delete(number)
	}
	*r = moved
}
