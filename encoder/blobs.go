package encoder

const (
	cellStep = 4
	// A cell of maxCell bytes holds linkAt bytes of a blob and the number of
	// the cell with the rest.
	maxCell = 256
	linkAt  = maxCell - 4
)

// blob names a byte string in a [blobs]: its length above its first cell's number.
type blob int64

func (b blob) size() int    { return int(uint64(b) >> 32) }
func (b blob) cell() uint32 { return uint32(b) }

func makeBlob(size int, cell uint32) blob { return blob(size)<<32 | blob(cell) }

// blobs stores byte strings of any length, in one array per cell size.
type blobs struct {
	cells [maxCell / cellStep]rows
}

func newBlobs() *blobs {
	b := new(blobs)
	for i := range b.cells {
		b.cells[i].width = (i + 1) * cellStep
	}
	return b
}

func (b *blobs) class(size int) *rows { return &b.cells[(min(size, maxCell)-1)/cellStep] }

func (b *blobs) put(data []byte) blob {
	if len(data) == 0 {
		return 0
	}
	first, cell := b.class(len(data)).allocate()
	rest := data
	for len(rest) > maxCell {
		rest = rest[copy(cell[:linkAt], rest):]
		number, next := b.class(len(rest)).allocate()
		cell.setID(linkAt, number)
		cell = next
	}
	copy(cell, rest)
	return makeBlob(len(data), first)
}

// piece returns the bytes in the blob's first cell, and the blob that is left.
func (b *blobs) piece(of blob) ([]byte, blob) {
	size := of.size()
	if size == 0 {
		return nil, 0
	}
	switch cell := b.class(size).get(int64(of.cell())); {
	case cell == nil:
		return nil, 0
	case size > maxCell:
		return cell[:linkAt], makeBlob(size-linkAt, cell.id(linkAt))
	default:
		return cell[:size], 0
	}
}

// get returns the blob's bytes, valid until it is freed. A blob of several
// cells is assembled in *scratch.
func (b *blobs) get(of blob, scratch *[]byte) []byte {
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

func (b *blobs) free(of blob) {
	for of.size() > 0 {
		_, rest := b.piece(of)
		b.class(of.size()).delete(int64(of.cell()))
		of = rest
	}
}

// holds reports whether all of the blob's cells are there.
func (b *blobs) holds(of blob) bool {
	if of.size() > (b.class(maxCell).count+1)*maxCell {
		return false
	}
	for of.size() > 0 {
		var data []byte
		if data, of = b.piece(of); data == nil {
			return false
		}
	}
	return true
}
