package encoder

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// ErrDamaged is wrapped by [Restore]'s errors for segments that are cut,
// altered or out of sequence.
var ErrDamaged = errors.New("the encoder's state is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Restore rebuilds an encoder, with the spec that it had, from the segments
// that the last one's Keep calls for, oldest first. Its next checkpoint goes on
// from them.
func Restore(segments [][]byte) (*Encoder, error) {
	if len(segments) == 0 {
		return nil, damaged("there are no segments")
	}
	var e *Encoder
	var firstSpec []byte
	for i, data := range segments {
		in := &input{data: data}
		number, spec, err := in.header()
		if err != nil {
			return nil, err
		}
		if i == 0 {
			if e, err = newFromJSON(spec); err != nil {
				return nil, damaged("its spec: %v", err)
			}
			e.segment, firstSpec = number-1, spec
		}
		if e.segment++; number != e.segment || !bytes.Equal(spec, firstSpec) {
			return nil, damaged("segment %d does not follow segment %d", number, e.segment-1)
		}
		complete := e.load(in)
		if in.bad || len(in.data) > 0 {
			return nil, damaged("segment %d does not parse", number)
		}
		if !complete && i == len(segments)-1 {
			return nil, damaged("it needs segments older than the %d given", len(segments))
		}
	}
	if err := e.reindex(); err != nil {
		return nil, err
	}
	return e, nil
}

func newFromJSON(text []byte) (*Encoder, error) {
	var spec Spec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	return New(spec)
}

// input reads a segment. After the first fault it gives zeros, and bad is set.
type input struct {
	data []byte
	bad  bool
}

func (in *input) take(n int64) []byte {
	if in.bad = in.bad || n > int64(len(in.data)); in.bad {
		return nil
	}
	taken := in.data[:n]
	in.data = in.data[n:]
	return taken
}

// count reads an unsigned varint that is small enough to do arithmetic on.
func (in *input) count() int64 {
	v, n := binary.Uvarint(in.data)
	if in.bad = in.bad || n <= 0 || v > 1<<50; in.bad {
		return 0
	}
	in.data = in.data[n:]
	return int64(v)
}

func (in *input) scalar() int64 {
	v, n := binary.Varint(in.data)
	if in.bad = in.bad || n <= 0; in.bad {
		return 0
	}
	in.data = in.data[n:]
	return v
}

func (in *input) bitmap() (b bitmap) {
	for i, data := 0, in.take(pageRows/8); len(data) > 0; i, data = i+1, data[8:] {
		b[i] = binary.LittleEndian.Uint64(data)
	}
	return b
}

func (in *input) header() (number int64, spec []byte, err error) {
	if string(in.take(int64(len(stateMagic)))) != stateMagic {
		return 0, nil, damaged("a segment does not start with %q", stateMagic)
	}
	if format := in.count(); format > stateFormat {
		return 0, nil, fmt.Errorf("the state has format %d, but this build reads up to %d; upgrade streamenc", format, stateFormat)
	}
	number = in.count()
	if spec = in.take(in.count()); in.bad || number == 0 {
		return 0, nil, damaged("a segment's header does not parse")
	}
	return number, spec, nil
}

// load applies a segment's body, and reports whether every page is now there.
func (e *Encoder) load(in *input) (complete bool) {
	arrays, scalars := e.parts()
	for _, scalar := range scalars {
		*scalar = in.scalar()
	}
	complete = true
	for _, r := range arrays {
		first, count := in.count(), in.count()
		if in.bad = in.bad || count > int64(len(in.data)); in.bad {
			return false
		}
		pages := make([]*page, count)
		r.count = 0
		for i := range pages {
			p, present := r.loadPage(in, r.page((first+int64(i))<<pageShift), e.segment)
			if pages[i] = p; p != nil {
				r.count += p.live
			}
			complete = complete && present == (p != nil)
		}
		r.first, r.pages = first, pages
		r.trim()
	}
	return complete
}

// loadPage updates p. It returns nil for a page that is present but has not
// been whole yet: a later segment must supply that one.
func (r *rows) loadPage(in *input, p *page, segment int64) (_ *page, present bool) {
	tag := in.take(1)
	if in.bad || tag[0] == pageAbsent {
		return nil, false
	}
	if tag[0] == pageUnchanged {
		return p, true
	}
	used := in.bitmap()
	written := used
	if tag[0] == pageChanged {
		written = in.bitmap()
	}
	data := in.take(int64(written.count() * r.width))
	if in.bad = in.bad || tag[0] > pageWhole || used.count() == 0; in.bad {
		return nil, false
	}
	if tag[0] == pageWhole {
		if p == nil {
			p = &page{data: make([]byte, pageRows*r.width)}
		}
		p.whole = segment
	}
	if p != nil {
		p.used, p.live = used, used.count()
		for start, end := range written.runs {
			data = data[copy(p.data[start*r.width:end*r.width], data):]
		}
	}
	return p, true
}

// reindex rebuilds the indexes, and checks whatever the encoder takes on trust
// as it runs: that numbers lead to rows, and labels to classes.
func (e *Encoder) reindex() error {
	if e.clock < unstarted || e.clock > MaxTime+1 || !e.accepted.reindex() {
		return damaged("its clock or its ids make no sense")
	}
	for _, d := range e.dictionaries {
		if !d.reindex() {
			return damaged("the categories of %v make no sense", d.by)
		}
	}
	for _, t := range e.tables {
		if !t.sound() {
			return damaged("the totals by %v make no sense", t.dictionary.by)
		}
	}
	for _, s := range e.sources {
		if !s.sound() || (s.join != nil && !s.join.reindex()) {
			return damaged("the labels of %q make no sense", s.target.Name)
		}
	}
	return nil
}

// end is the number of the first row past the last page.
func (r *rows) end() int64 {
	if r.count == 0 {
		return 0
	}
	return (r.first + int64(len(r.pages))) << pageShift
}

// allocated reports whether the rows could have come from allocate.
func (r *rows) allocated() bool { return r.end() <= math.MaxUint32 && r.get(0) == nil }

func (f *fifo) sound() bool {
	_, beyond := f.next(f.tail)
	first, _ := f.front()
	return f.tail >= 0 && f.tail < 1<<60 && beyond == nil && (f.count == 0 || f.tail-first < math.MaxUint32)
}

func (q *queue) sound() bool {
	_, beyond := q.heap.next(int64(q.heap.count))
	return beyond == nil && q.line.sound()
}

func (b *blobs) sound() bool {
	for i := range b.cells {
		if !b.cells[i].allocated() {
			return false
		}
	}
	return true
}

func (s *recent) reindex() bool {
	if !s.sound() {
		return false
	}
	s.index.resize(s.count)
	for number, r := range s.all() {
		s.link(number, (*token)(r[tokenAt:]))
	}
	return true
}

func (d *dictionary) reindex() bool {
	if !d.keys.allocated() || !d.long.sound() {
		return false
	}
	d.index.resize(d.keys.count * 3 / 4)
	for id, r := range d.keys.all() {
		if r[0] >= keyWidth && (r[0] != keyIsBlob || !d.long.holds(blob(r.int(keyBlobAt)))) {
			return false
		}
		d.index.insert(hashOf(d.key(r)), uint32(id))
	}
	return true
}

func (t *table) sound() bool {
	if t.spill != nil && !t.spill.sound() || t.spread != nil && t.spread.end() > t.rows.end() {
		return false
	}
	for id, r := range t.rows.all() {
		if id != everyone && t.dictionary.keys.get(id) == nil {
			return false
		}
		for at := t.sumsAt; t.spill != nil && at < t.epochAt; at += sumWidth {
			if held, ok := spilled(r[at:]); ok && !t.spill.holds(held) {
				return false
			}
		}
	}
	return true
}

func (s *source) sound() bool {
	for _, held := range s.observations() {
		if held == nil {
			continue
		}
		unlabelled := s.join != nil && held == &s.join.standing
		for _, r := range held.all() {
			o := observation(r)
			if s.target.CheckLabel(o.value()) != nil || (math.IsNaN(o.value()) && !unlabelled) {
				return false
			}
			for column, d := range s.dictionaries {
				if id := o.category(column); id != 0 && d.keys.get(int64(id)) == nil {
					return false
				}
			}
		}
	}
	return s.pending.sound() && s.log.sound()
}

func (j *join) reindex() bool {
	if !j.inbox.sound() || !j.refs.sound() || !j.open.reindex() || !j.waiting.reindex() || j.standing.count != j.open.count {
		return false
	}
	for number := range j.open.all() {
		if j.standing.get(number) == nil {
			return false
		}
	}
	for _, held := range []struct {
		rows           *rows
		valueAt, refAt int
	}{{&j.inbox.line.rows, valueAt, inboxRefAt}, {&j.inbox.heap, valueAt, inboxRefAt}, {&j.waiting.rows, waitingValueAt, waitingRefAt}} {
		for _, r := range held.rows.all() {
			if j.source.target.CheckLabel(r.float(held.valueAt)) != nil || !j.refs.holds(blob(r.int(held.refAt))) {
				return false
			}
		}
	}
	return true
}
