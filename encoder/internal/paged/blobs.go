package paged

const (
	cellStep = 4
	// A cell of maxCell bytes holds linkAt bytes of a blob and the number of
	// the cell with the rest.
	maxCell = 256
	linkAt  = maxCell - 4
)

// Blob names a byte string in a [Blobs]: its length above its first cell's number.
// The empty string is 0, and takes no cell.
type Blob int64

func (b Blob) size() int    { return int(uint64(b) >> 32) }
func (b Blob) cell() uint32 { return uint32(b) }

func makeBlob(size int, cell uint32) Blob { return Blob(size)<<32 | Blob(cell) }

// Blobs stores byte strings of any length, in one array per cell size. Each cell
// belongs to one blob, which its owner must free exactly once.
type Blobs struct {
	cells [maxCell / cellStep]Rows
}

// NewBlobs returns an empty store.
func NewBlobs() *Blobs {
	b := new(Blobs)
	for i := range b.cells {
		b.cells[i] = NewPackedRows((i + 1) * cellStep)
	}
	return b
}

func (b *Blobs) class(size int) *Rows { return &b.cells[(min(size, maxCell)-1)/cellStep] }

// Put stores a copy of data.
func (b *Blobs) Put(data []byte) Blob {
	if len(data) == 0 {
		return 0
	}
	first, cell := b.class(len(data)).Allocate()
	rest := data
	for number := first; len(rest) > maxCell; {
		rest = rest[copy(cell[:linkAt], rest):]
		previous := number
		// This may move the cell before.
		number, cell = b.class(len(rest)).Allocate()
		b.class(maxCell).Edit(int64(previous)).SetID(linkAt, number)
	}
	copy(cell, rest)
	return makeBlob(len(data), first)
}

// Replace frees a blob, and stores a copy of data. One cell of the right size is used again.
func (b *Blobs) Replace(old Blob, data []byte) Blob {
	if size := len(data); size > 0 && size <= maxCell && size == old.size() {
		copy(b.class(size).Edit(int64(old.cell())), data)
		return old
	}
	b.Free(old)
	return b.Put(data)
}

// piece returns the bytes in the blob's first cell, and the blob that is left.
func (b *Blobs) piece(of Blob) ([]byte, Blob) {
	size := of.size()
	if size == 0 {
		return nil, 0
	}
	switch cell := b.class(size).Get(int64(of.cell())); {
	case cell == nil:
		return nil, 0
	case size > maxCell:
		return cell[:linkAt], makeBlob(size-linkAt, cell.ID(linkAt))
	default:
		return cell[:size], 0
	}
}

// Get returns the blob's bytes, valid until the store changes. A blob of several
// cells is assembled in *scratch.
func (b *Blobs) Get(of Blob, scratch *[]byte) []byte {
	data, rest := b.piece(of)
	if rest == 0 {
		return data
	}
	*scratch = append((*scratch)[:0], data...)
	for rest != 0 {
		data, rest = b.piece(rest)
		*scratch = append(*scratch, data...)
	}
	return *scratch
}

// Free deletes the blob.
func (b *Blobs) Free(of Blob) {
	for of.size() > 0 {
		_, rest := b.piece(of)
		b.class(of.size()).Delete(int64(of.cell()))
		of = rest
	}
}

// Holds reports whether all of the blob's cells are there.
func (b *Blobs) Holds(of Blob) bool {
	if of.size() > (b.class(maxCell).count+1)*maxCell {
		return false
	}
	for of.size() > 0 {
		var data []byte
		data, of = b.piece(of)
		if data == nil {
			return false
		}
	}
	return true
}

// Parts lists what is saved.
func (b *Blobs) Parts() Parts {
	arrays := make([]*Rows, len(b.cells))
	for i := range b.cells {
		arrays[i] = &b.cells[i]
	}
	return Parts{Arrays: arrays}
}

// Sound reports whether a loaded store is safe to use.
func (b *Blobs) Sound() bool {
	for i := range b.cells {
		if !b.cells[i].Allocated() {
			return false
		}
	}
	return true
}
