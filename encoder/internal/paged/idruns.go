package paged

import (
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// An id run is a file that says which pages of a [Recent] have which ids. It has
// pages of two columns, an id's hash and the number of its page, in order of hash.
// Each page's key is its first hash. The last block is a filter of all the hashes.
const (
	hashColumn = iota
	pageColumn
	runColumns
)

// A run's own words in its list are how often it has been merged, and its count of ids.
const (
	runLevelAt = 0
	runCountAt = 8
)

// An idRun's own is its filter, which is nil until it is first needed.
type idRun = listedFile[sealed.Filter]

// stableHash is part of the stored format.
func stableHash(id *Token) uint64 { return xxh3.Hash(id[:]) >> (64 - sealed.HashBits) }

// idRuns finds the sealed rows of a [Recent]. Each sealed file adds a run, and
// merging keeps the runs to a few dozen. Nearly every id that is asked for is new,
// and the filters say so from memory.
type idRuns struct {
	list fileList[sealed.Filter]
	// filters has those of all runs, or is nil if the runs have changed.
	filters []sealed.Filter
	// absent has hashes that are in no run.
	absent hashCache
	merges []*runMerge
	// ids is the sum of the runs' counts.
	ids int64

	stretch sealed.Stretch
	page    sealed.Page
}

func (x *idRuns) level(run *idRun) int64 { return x.list.row(run).Int(runLevelAt) }

func (x *idRuns) count(run *idRun) int64 { return x.list.row(run).Int(runCountAt) }

// pageBits is the room for a page beside a hash in one word.
const pageBits = 64 - sealed.HashBits

// newEntry packs a hash with a row's page, counted from that of the run's first row.
func newEntry(id *Token, number, first int64) uint64 {
	return stableHash(id)<<pageBits | uint64(number>>pageShift-first>>pageShift)
}

// add makes the run of rows that have just been sealed.
func (x *idRuns) add(entries []uint64, first, end int64) {
	x.absent = hashCache{}
	slices.Sort(entries)
	w := newRunWriter(x.list.shelf, int64(len(entries)))
	for _, entry := range entries {
		w.add(entry>>pageBits, uint64(first>>pageShift)+entry&(1<<pageBits-1))
	}
	x.commit(w, span{first: first, end: end}, 0)
}

func (x *idRuns) commit(w *runWriter, rows span, level int64) {
	file, ok := w.commit()
	if !ok {
		return
	}
	run := x.list.add(file, rows)
	run.own = w.filter
	x.list.edit(run).SetInt(runLevelAt, level)
	x.list.edit(run).SetInt(runCountAt, w.count)
	x.ids += w.count
	x.filters = nil
}

func (x *idRuns) remove(run *idRun) {
	x.ids -= x.count(run)
	x.list.remove(run)
	x.filters = nil
}

// loadFilters returns a filter for each run, or none after a failure.
func (x *idRuns) loadFilters() []sealed.Filter {
	if x.filters != nil {
		return x.filters
	}
	var filters []sealed.Filter
	for _, run := range x.list.files {
		if run.own == nil {
			var stretch sealed.Stretch
			if !x.list.shelf.Read(&stretch, &run.File, run.Blocks-1, run.Blocks) {
				return nil
			}
			run.own = stretch.Block(run.Blocks - 1)
		}
		if !run.own.WellFormed() {
			x.list.shelf.Misfit(&run.File)
			return nil
		}
		filters = append(filters, run.own)
	}
	x.filters = filters
	return filters
}

// find offers the pages that may have an id, newest run first, until one is accepted.
func (x *idRuns) find(id *Token, accept func(page int64) bool) {
	hash := stableHash(id)
	if x.absent.has(hash) {
		return
	}
	var probe sealed.Probe
	probe.Set(hash)
	for at, filter := range slices.Backward(x.loadFilters()) {
		if filter.MayHave(&probe) && x.findIn(x.list.files[at], hash, accept) {
			return
		}
	}
}

func (x *idRuns) findIn(run *idRun, hash uint64, accept func(page int64) bool) bool {
	if !x.list.shelf.Open(&run.File) {
		return false
	}
	pages := run.Blocks - 1
	// Equal hashes may begin in the page before the first that starts with one.
	block := max(sort.Search(pages, func(block int) bool { return run.Key(block) >= hash })-1, 0)
	for ; block < pages && run.Key(block) <= hash; block++ {
		if !readRunPage(x.list.shelf, run, block, 1, &x.stretch, &x.page) {
			return false
		}
		row := sort.Search(x.page.Rows(), func(row int) bool { return x.page.Value(hashColumn, row) >= hash })
		for ; row < x.page.Rows() && x.page.Value(hashColumn, row) == hash; row++ {
			if accept(int64(x.page.Value(pageColumn, row))) {
				return true
			}
		}
	}
	return false
}

// readRunPage turns page to a block of a run. If the stretch lacks that, it reads up to so many blocks.
func readRunPage(shelf *sealed.Shelf, run *idRun, block, most int, stretch *sealed.Stretch, page *sealed.Page) bool {
	if !stretch.Has(&run.File, block) && !shelf.Read(stretch, &run.File, block, min(block+most, run.Blocks-1)) {
		return false
	}
	if !page.Parse(stretch.Block(block)) || page.Columns() != runColumns {
		shelf.Misfit(&run.File)
		return false
	}
	return true
}

// screen notes which of some ids no run has, so that find need not ask the filters one
// id at a time. Each filter's lines are first touched together, which makes the waits
// for memory overlap. It returns a byte of their sum.
func (x *idRuns) screen(ids []Token) (sum byte) {
	if x.filters == nil {
		return 0
	}
	var room [MaxTouch]sealed.Probe
	var suspected [MaxTouch]bool
	probes := room[:len(ids)]
	for i := range probes {
		probes[i].Set(stableHash(&ids[i]))
	}
	for _, filter := range x.filters {
		for i := range probes {
			sum += filter.Line(probes[i].Hash())[0]
		}
		for i := range probes {
			if filter.MayHave(&probes[i]) {
				suspected[i] = true
			}
		}
	}
	for i := range probes {
		if !suspected[i] {
			x.absent.add(probes[i].Hash())
		}
	}
	return sum
}

// hashCache is a set that may forget any hash when another is added. A slot holds its hash plus 1.
type hashCache [16 * MaxTouch]uint64

func (c *hashCache) add(hash uint64) { c[hash%uint64(len(c))] = hash + 1 }

func (c *hashCache) has(hash uint64) bool { return c[hash%uint64(len(c))] == hash+1 }

func (x *idRuns) restore() bool {
	if !x.list.restore() {
		return false
	}
	for _, run := range x.list.files {
		count := x.count(run)
		if count < 0 || count > int64(run.Blocks)*PageRows {
			return false
		}
		x.ids += count
	}
	return true
}

// bytes counts the filters whether or not they have been read yet.
func (x *idRuns) bytes() int64 {
	bytes := x.list.bytes() + sealed.FilterBytes(x.ids)
	for _, m := range x.merges {
		bytes += int64(len(m.out.filter))
	}
	return bytes
}

// runWriter takes ids in order of hash.
type runWriter struct {
	file    *sealed.Writer
	filter  sealed.Filter
	columns [runColumns][]uint64
	count   int64
}

func newRunWriter(shelf *sealed.Shelf, most int64) *runWriter {
	return &runWriter{file: shelf.Create(), filter: sealed.NewFilter(most)}
}

func (w *runWriter) add(hash, page uint64) {
	var probe sealed.Probe
	probe.Set(hash)
	w.filter.Add(&probe)
	w.count++
	w.columns[hashColumn] = append(w.columns[hashColumn], hash)
	w.columns[pageColumn] = append(w.columns[pageColumn], page)
	if len(w.columns[hashColumn]) == PageRows {
		w.endPage()
	}
}

func (w *runWriter) endPage() {
	hashes := w.columns[hashColumn]
	if len(hashes) == 0 {
		return
	}
	used := sealed.FirstSlots(len(hashes))
	w.file.Page(&used, w.columns[:], hashes[0])
	for c := range w.columns {
		w.columns[c] = w.columns[c][:0]
	}
}

func (w *runWriter) commit() (sealed.File, bool) {
	w.endPage()
	w.file.Block(w.filter, 0)
	return w.file.Commit()
}
