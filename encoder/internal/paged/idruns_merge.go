package paged

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// fanIn is how many runs of one level become one of the next.
const fanIn = 4

// longestRun keeps a run's file under 2 GB. S3 takes at most 5 GB in one request.
const longestRun = 1 << 28

// runMerge is a merge under way. It is not saved: its inputs serve until it ends.
type runMerge struct {
	inputs  []*idRun
	readers [fanIn]runReader
	out     *runWriter
	level   int64
}

// runReader goes through a run in order.
type runReader struct {
	run     *idRun
	block   int
	stretch sealed.Stretch
	page    sealed.Page
	buffers [runColumns][PageRows]uint64
	// hashes and pages are what is left of the current page.
	hashes, pages []uint64
}

const noHash = math.MaxUint64

// peek returns the next hash, or noHash at the end.
func (r *runReader) peek(shelf *sealed.Shelf) uint64 {
	for len(r.hashes) == 0 {
		if r.block >= r.run.Blocks-1 || !readRunPage(shelf, r.run, r.block, 2*stretchPages, &r.stretch, &r.page) {
			return noHash
		}
		r.block++
		r.hashes = r.page.Column(hashColumn, &r.buffers[hashColumn])
		r.pages = r.page.Column(pageColumn, &r.buffers[pageColumn])
	}
	return r.hashes[0]
}

// step merges a page's worth, leaving out the pages before firstPage. It reports whether the merge is done.
func (m *runMerge) step(shelf *sealed.Shelf, firstPage int64) bool {
	var next [fanIn]uint64
	for i := range next {
		next[i] = m.readers[i].peek(shelf)
	}
	for range PageRows {
		least := 0
		for i, hash := range next {
			if hash < next[least] {
				least = i
			}
		}
		if next[least] == noHash {
			return true
		}
		r := &m.readers[least]
		if r.pages[0] >= uint64(firstPage) {
			m.out.add(r.hashes[0], r.pages[0])
		}
		r.hashes = r.hashes[1:]
		r.pages = r.pages[1:]
		next[least] = r.peek(shelf)
	}
	return false
}

// work drops the runs that have expired, and takes a step of each merge. The log's
// sealed rows are [head, end).
func (x *idRuns) work(head, end, fileRows int64) {
	for len(x.list.files) > 0 && x.list.files[0].end <= head {
		x.stopMerges(func(m *runMerge) bool { return m.inputs[0] == x.list.files[0] })
		x.remove(x.list.files[0])
	}
	// A run stays until its newest row expires, and its filter with it. Keeping runs
	// to a quarter of the log bounds both that waste and a merge's second filter.
	x.startMerges(min(max((end-head)/4, fanIn*fileRows), longestRun))
	x.merges = slices.DeleteFunc(x.merges, func(m *runMerge) bool {
		if !m.step(x.list.shelf, head>>pageShift) {
			return false
		}
		x.commit(m.out, span{first: m.inputs[0].first, end: m.inputs[fanIn-1].end}, m.level+1)
		for _, run := range m.inputs {
			x.remove(run)
		}
		return true
	})
}

// startMerges begins at most one for each level, so that a long one holds up no other.
func (x *idRuns) startMerges(mostRows int64) {
	runs := x.list.files
	for at := 0; at+fanIn <= len(runs); at++ {
		group := runs[at : at+fanIn]
		if group[fanIn-1].end-group[0].first > mostRows {
			continue
		}
		level := x.level(group[0])
		if slices.ContainsFunc(group, func(run *idRun) bool { return x.level(run) != level }) ||
			slices.ContainsFunc(x.merges, func(m *runMerge) bool { return m.level == level }) {
			continue
		}
		m := &runMerge{inputs: slices.Clone(group), level: level}
		var count int64
		for i, run := range group {
			m.readers[i].run = run
			count += x.count(run)
		}
		m.out = newRunWriter(x.list.shelf, count)
		x.merges = append(x.merges, m)
	}
}

func (x *idRuns) stopMerges(which func(*runMerge) bool) {
	x.merges = slices.DeleteFunc(x.merges, func(m *runMerge) bool {
		if !which(m) {
			return false
		}
		m.out.file.Abort()
		return true
	})
}

// behind reports whether far more runs wait to be merged than a steady stream leaves.
func (x *idRuns) behind() bool {
	const mostShortRuns = 48
	return len(x.merges) > 0 && int64(len(x.list.files)) > mostShortRuns+x.ids/longestRun
}
