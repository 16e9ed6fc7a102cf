package encoder

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// A segment starts with stateMagic, its format, its number, and the spec as JSON.
// Counts are unsigned varints, scalars are signed varints, and text has its length
// in front. Package paged describes an array. The rest depends on the format:
//
//	1  the scalars of all sections, then the arrays of all sections, in the order of [Encoder.listSections]
//	2  the count of sections, then for each, in any order, its name, its scalars and its arrays
//
// Every segment lists every section, and has the lowest format that can hold
// them and the spec; a retired category needs format 2. The segments of one chain may differ in format.
const (
	stateMagic    = "SENC"
	unnamedFormat = 1
	namedFormat   = 2
	newestFormat  = namedFormat
)

// layout is what all the segments of an encoder have in common. It points into
// the state, so it must be made again when a structure is replaced.
type layout struct {
	format   int
	spec     []byte
	sections []section
	// all is the parts of all sections, in order.
	all paged.Parts
}

func (e *Encoder) newLayout() layout {
	if e.sealer.stamp == 0 {
		return e.layoutOf(e.listSections())
	}
	return e.layoutOf(append(e.listSections(), e.listSealedSections()...))
}

func (e *Encoder) layoutOf(sections []section) layout {
	l := layout{format: e.spec.Format(), sections: sections}
	l.spec, _ = json.Marshal(e.spec) // a validated spec holds only finite numbers
	parts := make([]paged.Parts, len(l.sections))
	for i, s := range l.sections {
		l.format = max(l.format, s.format)
		parts[i] = s.Parts
	}
	l.all = paged.Join(parts...)
	return l
}

// Segment is one increment of a checkpoint.
type Segment struct {
	Data []byte
	// Keep is how many of the newest segments, this one included, [Restore]
	// needs. Older ones can be discarded.
	Keep int
}

// Checkpoint is [Encoder.NextSegment] written to memory. The segment shares no
// memory with the encoder. It is empty if a change has failed with [ErrFiles].
func (e *Encoder) Checkpoint(full bool) Segment {
	if e.broken {
		return Segment{}
	}
	s := e.NextSegment(full)
	out := paged.NewMemoryWriter(s.size)
	s.write(out)
	e.unwritten = false
	return Segment{Data: out.Kept(), Keep: s.keep}
}

// PendingSegment is a segment that is planned and not yet written. It has the state as
// that was when it was planned: rows that change before it is written are copied first.
type PendingSegment struct {
	encoder *Encoder
	number  int64
	pieces  []piece
	// captures has one for each array of the pieces, in order.
	captures []paged.Capture
	size     int64
	keep     int
	used     bool
}

// piece is a stretch of a segment: some bytes, then some arrays.
type piece struct {
	head   []byte
	arrays int
}

// NextSegment plans a segment with what has changed since the last one, or with
// full all of the state. If the last one was not written to its end, this one is
// full whatever is asked.
//
// Each segment also rewrites the pages that were written longest ago, about as
// many bytes as have changed. Old segments so become needless one by one: there
// is never a pause to write a new base, and the segments kept stay near twice
// the size of the state.
func (e *Encoder) NextSegment(full bool) *PendingSegment {
	e.wantNoBatch()
	scope := paged.Changes
	if full || e.segment == 0 || e.unwritten {
		scope = paged.Everything
	}
	e.segment++
	e.unwritten = true

	captures, size, oldest := paged.Plan(e.layout.all.Arrays, e.segment, scope)
	pieces := e.layout.pieces(e.segment, e.segmentFormat())
	for _, p := range pieces {
		size += int64(len(p.head))
	}
	return &PendingSegment{encoder: e, number: e.segment, pieces: pieces, captures: captures, size: size, keep: int(e.segment-oldest) + 1}
}

func (e *Encoder) segmentFormat() int {
	if slices.ContainsFunc(e.dictionaries, func(d *dictionary) bool { return d.retired > 0 }) {
		return max(e.layout.format, namedFormat)
	}
	return e.layout.format
}

func (l *layout) pieces(number int64, format int) []piece {
	head := binary.AppendUvarint([]byte(stateMagic), uint64(format))
	head = binary.AppendUvarint(head, uint64(number))
	head = appendText(head, l.spec)
	if format == unnamedFormat {
		return []piece{newPiece(head, l.all)}
	}
	pieces := []piece{{head: binary.AppendUvarint(head, uint64(len(l.sections)))}}
	for _, s := range l.sections {
		pieces = append(pieces, newPiece(appendText(nil, []byte(s.name)), s.Parts))
	}
	return pieces
}

func newPiece(head []byte, parts paged.Parts) piece {
	for _, scalar := range parts.Scalars {
		head = binary.AppendVarint(head, *scalar)
	}
	return piece{head, len(parts.Arrays)}
}

func appendText(data, text []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// Size is the number of bytes that WriteTo writes.
func (s *PendingSegment) Size() int64 { return s.size }

// Keep is how many of the newest segments, this one included, [Load] needs.
func (s *PendingSegment) Keep() int { return s.keep }

// WriteTo writes the segment. It works once, and only before the encoder plans
// another segment. After an error, discard what was written.
func (s *PendingSegment) WriteTo(w io.Writer) (int64, error) {
	if err := s.claim(); err != nil {
		return 0, err
	}
	written, err := s.stream(w)
	if err == nil {
		s.encoder.unwritten = false
	}
	return written, err
}

// Detach returns a function that is [PendingSegment.WriteTo], but may run on another
// goroutine while the encoder goes on. The next segment builds on this one whatever
// becomes of it, so if it is lost, ask for a full one.
func (s *PendingSegment) Detach() (writeTo func(io.Writer) (int64, error)) {
	if err := s.claim(); err != nil {
		return func(io.Writer) (int64, error) { return 0, err }
	}
	s.encoder.unwritten = false
	return s.stream
}

func (s *PendingSegment) claim() error {
	if s.encoder.broken {
		return s.encoder.Err()
	}
	if s.used || s.number != s.encoder.segment {
		return fmt.Errorf("segment %d was already written or passed over; call NextSegment for another", s.number)
	}
	s.used = true
	return nil
}

func (s *PendingSegment) stream(w io.Writer) (int64, error) {
	out := paged.NewWriter(w, s.size)
	s.write(out)
	written, err := out.Finish()
	if err != nil {
		return written, fmt.Errorf("write segment %d: %w", s.number, err)
	}
	if written != s.size {
		return written, fmt.Errorf("segment %d has %d bytes, not the %d planned; it can be written only once", s.number, written, s.size)
	}
	return written, nil
}

func (s *PendingSegment) write(out *paged.Writer) {
	for _, p := range s.pieces {
		out.Bytes(p.head)
		n := min(p.arrays, len(s.captures))
		for _, c := range s.captures[:n] {
			out.Rows(c)
		}
		s.captures = s.captures[n:]
	}
}
