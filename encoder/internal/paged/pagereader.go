package paged

import (
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// access says what a reader will want next, and so how much is worth reading.
type access int

const (
	oneRow access = iota
	rowsInOrder
)

// stretchPages is how many pages are fetched at once for a reader that goes in order.
const stretchPages = 32

// pageReader reads the rows of a log's files as they were written.
type pageReader struct {
	shelf *sealed.Shelf
	shape rowShape
	list  fileList[int64]

	// Each reader that goes in order needs a page and a stretch. Both lists have the
	// last used first, and single rows are read apart so that they push none out.
	pages     []*bufferedPage
	stretches []*sealed.Stretch
	readers   int

	single sealed.Stretch
	parsed sealed.Page
	row    Row
}

type bufferedPage struct {
	unpackedPage
	number int64
}

const noPage = -1

func newPageReader(shelf *sealed.Shelf, shape rowShape) pageReader {
	p := pageReader{shelf: shelf, shape: shape, list: newFileList[int64](shelf, shape.ids), row: make(Row, shape.width())}
	p.expectReaders(1)
	return p
}

// expectReaders adds room for a reader that has stopped at a page's end, and for a rewrite.
func (p *pageReader) expectReaders(readers int) { p.readers = 2*readers + 2 }

// fileOf returns the file that spans row i, or nil.
func (p *pageReader) fileOf(i int64) *logFile {
	if at := p.list.after(i) - 1; at >= 0 && i < p.list.files[at].end {
		return p.list.files[at]
	}
	return nil
}

func blockOf(f *logFile, i int64) int { return int(i>>pageShift - f.first>>pageShift) }

// stored returns row i, or nil.
func (p *pageReader) stored(i int64, how access) Row {
	page := p.buffered(i)
	if page == nil && how == oneRow {
		return p.readRow(i)
	}
	if page == nil {
		page = p.buffer(i)
	}
	if page == nil || !page.used.has(slotOf(i)) {
		return nil
	}
	return page.row(slotOf(i), len(p.row))
}

// nextStored returns the first row at or after i, or nil.
func (p *pageReader) nextStored(i int64) (int64, Row) {
	for ; ; i = nextPageStart(i) {
		page := p.buffered(i)
		if page == nil && p.fileOf(i) == nil {
			at := p.list.after(i)
			if at == len(p.list.files) {
				return 0, nil
			}
			i = p.list.files[at].first
			page = p.buffered(i)
		}
		if page == nil {
			page = p.buffer(i)
		}
		if page == nil {
			return 0, nil
		}
		if slot := page.used.next(slotOf(i)); slot < PageRows {
			return i&^(PageRows-1) + int64(slot), page.row(slot, len(p.row))
		}
	}
}

// buffered returns the page of row i if it is in memory.
func (p *pageReader) buffered(i int64) *bufferedPage {
	for at, page := range p.pages {
		if page.number == i>>pageShift {
			return toFront(p.pages, at)
		}
	}
	return nil
}

// buffer brings the page of row i into memory. It returns nil if that fails.
func (p *pageReader) buffer(i int64) *bufferedPage {
	f := p.fileOf(i)
	if f == nil {
		return nil
	}
	block := blockOf(f, i)
	var stretch *sealed.Stretch
	if at := slices.IndexFunc(p.stretches, func(s *sealed.Stretch) bool { return s.Has(&f.File, block) }); at >= 0 {
		stretch = toFront(p.stretches, at)
	} else {
		stretch = reuse(&p.stretches, p.readers)
		if !p.shelf.Read(stretch, &f.File, block, min(block+stretchPages, max(f.Blocks, block+1))) {
			return nil
		}
	}
	if !p.parse(f, stretch.Block(block)) {
		return nil
	}
	page := reuse(&p.pages, p.readers)
	page.number = i >> pageShift
	p.shape.unpack(&page.unpackedPage, &p.parsed, p.list.places(f))
	return page
}

func (p *pageReader) parse(f *logFile, block []byte) bool {
	ok := p.shape.parse(&p.parsed, block, p.list.places(f))
	if !ok {
		p.shelf.Misfit(&f.File)
	}
	return ok
}

// parseSingle turns p.parsed to the page of row i, and returns its file, or nil.
func (p *pageReader) parseSingle(i int64) *logFile {
	f := p.fileOf(i)
	if f == nil {
		return nil
	}
	block := blockOf(f, i)
	if !p.single.Has(&f.File, block) && !p.shelf.Read(&p.single, &f.File, block, block+1) {
		return nil
	}
	if !p.parse(f, p.single.Block(block)) {
		return nil
	}
	return f
}

func (p *pageReader) readRow(i int64) Row {
	f := p.parseSingle(i)
	if f == nil {
		return nil
	}
	row, used := p.parsed.Row(slotOf(i))
	if !used {
		return nil
	}
	p.shape.readRow(p.row, &p.parsed, row, p.list.places(f))
	return p.row
}

// search returns the last row of a page whose word at an offset is value, among those that match accepts.
func (p *pageReader) search(page int64, at int, value int64, match func(int64) bool) (int64, bool) {
	start := page << pageShift
	if p.parseSingle(start+PageRows-1) == nil {
		return 0, false
	}
	var buffer [PageRows]uint64
	values := p.parsed.Column(at/8, &buffer)
	used := bitmap(p.parsed.Used)
	for row, held := range slices.Backward(values) {
		if held != uint64(value) {
			continue
		}
		if number := start + int64(used.nth(row)); match(number) {
			return number, true
		}
	}
	return 0, false
}

// forgetPages empties the buffers of the pages from that of first to just before that of end.
func (p *pageReader) forgetPages(first, end int64) {
	for _, page := range p.pages {
		if page.number >= first>>pageShift && page.number < end>>pageShift {
			page.number = noPage
		}
	}
}

func (p *pageReader) rearrange(places []int) {
	p.list.rows.rearrange(p.shape.ids, places)
	p.shape.ids = len(places)
	p.row = make(Row, p.shape.width())
	p.pages = nil
}

// bytes counts the buffers as full, so that it need not look at them beside a reader.
func (p *pageReader) bytes() int64 {
	if len(p.list.files) == 0 {
		return 0
	}
	newest := p.list.files[len(p.list.files)-1]
	stretch := newest.Size / int64(newest.Blocks) * int64(min(newest.Blocks, stretchPages))
	return p.list.bytes() + int64(p.readers)*(stretch+int64(PageRows*p.shape.width()))
}

// toFront makes an entry of a list its first.
func toFront[T any](list []*T, at int) *T {
	entry := list[at]
	if at > 0 {
		copy(list[1:at+1], list)
		list[0] = entry
	}
	return entry
}

// reuse makes the last entry the first, after adding one if the list has fewer than most.
func reuse[T any](list *[]*T, most int) *T {
	if len(*list) < most {
		*list = append(*list, new(T))
	}
	return toFront(*list, len(*list)-1)
}
