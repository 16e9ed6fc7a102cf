package spill

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/streamenc/streamenc/internal/outfile"
)

// Sorter orders any number of records by key, and equal keys as they were
// added. Add them all, call Finish, then read Key and Record and call Advance
// until Key is [Exhausted].
type Sorter struct {
	memory  int
	data    []byte
	entries []entry
	count   int64

	file *os.File // holds the sorted runs, end to end
	runs []*run
	size int64

	key    int64
	record []byte
}

// Exhausted is a sorter's key after its last record.
const Exhausted = math.MaxInt64

// entry locates a record in data. Start also gives the order in which records were added.
type entry struct {
	key        int64
	start, end uint32
}

const entrySize = 16

// NewSorter takes the bytes to hold in memory, or 0 for 16 MiB.
func NewSorter(memory int) *Sorter { return &Sorter{memory: cmp.Or(memory, defaultMemory)} }

// Count is the number of records added.
func (s *Sorter) Count() int64 { return s.count }

// Key is that of the current record.
func (s *Sorter) Key() int64 { return s.key }

// Record is the current one. It is valid until [Sorter.Advance].
func (s *Sorter) Record() Record { return s.record }

// Add copies a record.
func (s *Sorter) Add(key int64, record []byte) error {
	s.entries = append(s.entries, entry{key, uint32(len(s.data)), uint32(len(s.data) + len(record))})
	s.data = append(s.data, record...)
	s.count++
	if len(s.data)+entrySize*len(s.entries) < s.memory {
		return nil
	}
	return s.spill()
}

func (s *Sorter) sort() {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.start, b.start)
	})
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		s.file, err = outfile.Scratch()
		if err != nil {
			return err
		}
	}
	s.sort()
	start := s.size
	w := bufio.NewWriterSize(s.file, 256<<10)
	for _, e := range s.entries {
		framed := binary.LittleEndian.AppendUint64(w.AvailableBuffer(), uint64(e.key))
		framed = append(binary.LittleEndian.AppendUint32(framed, e.end-e.start), s.data[e.start:e.end]...)
		n, _ := w.Write(framed) // Flush reports it
		s.size += int64(n)
	}
	s.runs = append(s.runs, &run{number: len(s.runs), section: io.NewSectionReader(s.file, start, s.size-start)})
	s.data = s.data[:0]
	s.entries = s.entries[:0]
	return failed(w.Flush())
}

// Finish moves to the first record.
func (s *Sorter) Finish() error {
	if s.file == nil {
		s.sort()
		return s.Advance()
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.data = nil
	s.entries = nil
	for _, r := range s.runs {
		r.reader = bufio.NewReaderSize(r.section, max(4<<10, min(64<<10, s.memory/len(s.runs))))
		if err := r.advance(); err != nil {
			return err
		}
	}
	slices.SortFunc(s.runs, (*run).compare)
	s.key = s.runs[0].key
	s.record = s.runs[0].record
	return nil
}

// Advance moves to the next record. The last one's bytes are then invalid.
func (s *Sorter) Advance() error {
	switch {
	case s.file != nil:
		if err := s.runs[0].advance(); err != nil {
			return err
		}
		siftDown(s.runs)
		s.key = s.runs[0].key
		s.record = s.runs[0].record
	case len(s.entries) > 0:
		e := s.entries[0]
		s.key = e.key
		s.record = s.data[e.start:e.end]
		s.entries = s.entries[1:]
	default:
		s.key = Exhausted
	}
	return nil
}

// Close frees the memory and the file. It may be called again.
func (s *Sorter) Close() {
	if s.file != nil {
		outfile.Discard(s.file)
	}
	*s = Sorter{}
}

// run is one sorted part of the file. Its key and record are the next that it has to give.
type run struct {
	number  int
	section *io.SectionReader
	reader  *bufio.Reader
	head    [12]byte
	key     int64
	record  []byte
}

func (r *run) advance() error {
	if n, err := io.ReadFull(r.reader, r.head[:]); n == 0 && errors.Is(err, io.EOF) {
		r.key = Exhausted
		return nil
	} else if err != nil {
		return failed(err)
	}
	size := int(binary.LittleEndian.Uint32(r.head[8:]))
	r.key = int64(binary.LittleEndian.Uint64(r.head[:]))
	r.record = slices.Grow(r.record[:0], size)[:size]
	_, err := io.ReadFull(r.reader, r.record)
	return failed(err)
}

func (r *run) compare(other *run) int {
	return cmp.Or(cmp.Compare(r.key, other.key), cmp.Compare(r.number, other.number))
}

// siftDown restores the heap of runs after the first has advanced. Finished runs stay at the bottom.
func siftDown(runs []*run) {
	for at := 0; 2*at+1 < len(runs); {
		child := 2*at + 1
		if child+1 < len(runs) && runs[child+1].compare(runs[child]) < 0 {
			child++
		}
		if runs[at].compare(runs[child]) < 0 {
			return
		}
		runs[at], runs[child] = runs[child], runs[at]
		at = child
	}
}
