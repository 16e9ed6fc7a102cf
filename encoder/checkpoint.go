package encoder

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
)

// A segment is stateMagic, then as unsigned varints its format and its number,
// then the spec as JSON with its length in front, the scalars of
// [Encoder.parts] as signed varints, and its arrays. An array is the number of
// its first page, its count of pages, and for each a tag and what that calls for.
const (
	stateMagic  = "SENC"
	stateFormat = 1
)

const (
	pageAbsent    byte = iota
	pageUnchanged      // as in the segment before
	pageChanged        // the used bitmap, a bitmap of the rows that follow, and those rows
	pageWhole          // the used bitmap and its rows
)

// longestCycle bounds how many segments it takes to rewrite every page.
const longestCycle = 256

// Segment is one increment of a checkpoint.
type Segment struct {
	Data []byte
	// Keep is how many of the newest segments, this one included, [Restore]
	// needs. Older ones can be discarded.
	Keep int
}

// parts lists all of the state, in the order of the format. Indexes are left
// out, since they are rebuilt.
func (e *Encoder) parts() (arrays []*rows, scalars []*int64) {
	addBlobs := func(b *blobs) {
		for i := range b.cells {
			arrays = append(arrays, &b.cells[i])
		}
	}
	addFIFO := func(f *fifo) { arrays, scalars = append(arrays, &f.rows), append(scalars, &f.tail) }
	addQueue := func(q *queue) {
		addFIFO(&q.line)
		arrays, scalars = append(arrays, &q.heap), append(scalars, &q.pushed)
	}
	scalars = append(scalars, &e.clock)
	addFIFO(&e.accepted.fifo)
	for _, d := range e.dictionaries {
		arrays = append(arrays, &d.keys)
		addBlobs(d.long)
	}
	for _, t := range e.tables {
		arrays, scalars = append(arrays, &t.rows), append(scalars, &t.from)
		if t.spill != nil {
			addBlobs(t.spill)
		}
		if t.spread != nil {
			arrays = append(arrays, t.spread)
		}
	}
	for _, s := range e.sources {
		addQueue(&s.pending)
		addFIFO(&s.log)
		if j := s.join; j != nil {
			addQueue(&j.inbox)
			addFIFO(&j.waiting.fifo)
			addBlobs(j.refs)
			addFIFO(&j.open.fifo)
			o := &j.outcomes
			arrays = append(arrays, &j.standing)
			scalars = append(scalars, &j.undecided, &o.Joined, &o.Corrected, &o.Repeated, &o.Unmatched, &o.Defaulted, &o.Newest)
		}
	}
	return arrays, scalars
}

// Checkpoint returns what has changed since the last call, or with full all of
// the state. The segment shares no memory with the encoder.
//
// Each segment also rewrites the pages that were written longest ago, about as
// many bytes as have changed. Old segments so become needless one by one: there
// is never a pause to write a new base, and the segments kept stay near twice
// the size of the state.
func (e *Encoder) Checkpoint(full bool) Segment {
	arrays, scalars := e.parts()
	size := planRewrites(arrays, full || e.segment == 0)
	e.segment++

	// A validated spec holds only finite numbers, so this cannot fail.
	spec, _ := json.Marshal(e.spec)
	data := append(make([]byte, 0, size+len(spec)+4096), stateMagic...)
	data = binary.AppendUvarint(data, stateFormat)
	data = binary.AppendUvarint(data, uint64(e.segment))
	data = append(binary.AppendUvarint(data, uint64(len(spec))), spec...)
	for _, scalar := range scalars {
		data = binary.AppendVarint(data, *scalar)
	}
	oldest := e.segment
	for _, r := range arrays {
		data = binary.AppendUvarint(data, uint64(r.first))
		data = binary.AppendUvarint(data, uint64(len(r.pages)))
		for _, p := range r.pages {
			if data = r.appendPage(data, p, e.segment); p != nil {
				oldest = min(oldest, p.whole)
			}
		}
	}
	return Segment{Data: data, Keep: int(e.segment-oldest) + 1}
}

// planRewrites marks the pages to write whole by clearing their whole field,
// and returns a bound on the bytes that all pages will take.
func planRewrites(arrays []*rows, all bool) (size int) {
	const bitmaps = 2 * pageRows / 8
	each := func(visit func(p *page, width int)) {
		for _, r := range arrays {
			for _, p := range r.pages {
				if p != nil {
					visit(p, r.width)
				}
			}
		}
	}
	total, byAge := 0, map[int64]int{}
	each(func(p *page, width int) {
		total += p.live * width
		changed := p.changed()
		if n := changed.count(); all || p.whole == 0 || n == p.live {
			p.whole = 0
			size += bitmaps + p.live*width
		} else {
			byAge[p.whole] += p.live * width
			size += min(p.dirty.count(), 1)*bitmaps + n*width
		}
	})
	// Rewrite all pages older than cutoff, and of that age what the budget allows.
	budget, cutoff := max(size, total/longestCycle), int64(0)
	for _, cutoff = range slices.Sorted(maps.Keys(byAge)) {
		if budget < byAge[cutoff] {
			break
		}
		budget -= byAge[cutoff]
		cutoff++
	}
	each(func(p *page, width int) {
		if p.whole == 0 || p.whole > cutoff || (p.whole == cutoff && budget <= 0) {
			return
		}
		if p.whole == cutoff {
			budget -= p.live * width
		}
		p.whole = 0
		size += bitmaps + p.live*width
	})
	for _, r := range arrays {
		size += len(r.pages) + 2*binary.MaxVarintLen64
	}
	return size
}

// changed marks the rows in use that were edited since the last segment.
func (p *page) changed() bitmap {
	changed := p.dirty
	for i := range changed {
		changed[i] &= p.used[i]
	}
	return changed
}

func (r *rows) appendPage(data []byte, p *page, segment int64) []byte {
	var written bitmap
	switch {
	case p == nil:
		return append(data, pageAbsent)
	case p.whole == 0:
		p.whole, written = segment, p.used
		data = appendBitmap(append(data, pageWhole), &p.used)
	case p.dirty == bitmap{}:
		return append(data, pageUnchanged)
	default:
		written = p.changed()
		data = appendBitmap(appendBitmap(append(data, pageChanged), &p.used), &written)
	}
	p.dirty = bitmap{}
	for start, end := range written.runs {
		data = append(data, p.data[start*r.width:end*r.width]...)
	}
	return data
}

func appendBitmap(data []byte, b *bitmap) []byte {
	for _, word := range b {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

// runs visits each run of set bits, by its start and its end.
func (b *bitmap) runs(yield func(start, end int) bool) {
	var unset bitmap
	for i, word := range b {
		unset[i] = ^word
	}
	for start := b.next(0); start < pageRows; {
		end := unset.next(start)
		if !yield(start, end) {
			return
		}
		start = b.next(end)
	}
}
