package encoder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// ErrDamaged is wrapped by [Load]'s errors for segments that are cut,
// altered or out of sequence.
var ErrDamaged = errors.New("the encoder's state is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func unreadable(err error) error { return fmt.Errorf("read the encoder's state: %w", err) }

// Restore is [Load] for segments in memory.
func Restore(segments [][]byte) (*Encoder, error) {
	return Load(func(yield func(io.Reader, error) bool) {
		for _, data := range segments {
			if !yield(bytes.NewReader(data), nil) {
				return
			}
		}
	})
}

// Load rebuilds an encoder, with the spec that it had, from the segments that
// the last one's Keep calls for, oldest first. Its next checkpoint goes on from
// them. It reads each segment to its end before it asks for the next. It reads no
// sealed file, and seals none until [Encoder.StartSealing].
//
// An error wraps [ErrDamaged], [ErrNewer], or what the sequence or a reader gave.
// Only io.EOF is the end of a segment: io.ErrUnexpectedEOF is a failure to read.
func Load(segments iter.Seq2[io.Reader, error]) (*Encoder, error) {
	l := &loader{in: paged.NewReader()}
	given := 0
	for segment, err := range segments {
		if err != nil {
			return nil, unreadable(err)
		}
		if err := l.readSegment(segment); err != nil {
			return nil, err
		}
		given++
	}
	if given == 0 {
		return nil, damaged("there are no segments")
	}
	if l.incomplete != "" {
		return nil, damaged("it needs segments older than the %d given, for the section %s", given, l.incomplete)
	}
	for _, s := range l.encoder.layout.sections {
		if !s.restore() {
			return nil, damaged("the section %s makes no sense", s.name)
		}
	}
	return l.encoder, nil
}

// loader is one call of Load.
type loader struct {
	in *paged.Reader
	// encoder and spec come from the first segment.
	encoder *Encoder
	spec    []byte
	// incomplete names a section that lacks a page after the last segment read, if any does.
	incomplete string
	// sealed is set once a segment has had the sections of sealed rows.
	sealed bool
}

// check returns the reader's fault, if it has one, as damage to a place or as a failure to read.
func (l *loader) check(place string) error {
	err := l.in.Err()
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, paged.ErrMalformed):
		return unreadable(err)
	case l.encoder == nil:
		return damaged("the first segment does not parse, at %s", place)
	}
	return damaged("segment %d does not parse, at %s", l.encoder.segment, place)
}

func (l *loader) checkSection(s *section) error {
	if l.in.Err() == nil {
		return nil
	}
	return l.check("the section " + s.name)
}

func (l *loader) readSegment(segment io.Reader) error {
	l.in.Start(segment)
	l.incomplete = ""
	if l.encoder != nil {
		l.encoder.segment++
	}
	format, err := l.readHeader()
	if err != nil {
		return err
	}
	readSections := l.readNamed
	if format == unnamedFormat {
		readSections = l.readUnnamed
	}
	if err := readSections(); err != nil {
		return err
	}
	l.in.Finish()
	return l.check("its end")
}

func (l *loader) readHeader() (format int64, err error) {
	magic := l.in.Bytes(int64(len(stateMagic)))
	if l.in.Err() == nil && string(magic) != stateMagic {
		return 0, damaged("a segment does not start with %q", stateMagic)
	}
	format = l.in.Count()
	if format > newestFormat {
		return 0, newer("the state has format %d, but this build reads up to %d", format, newestFormat)
	}
	number := l.in.Count()
	spec := l.in.Bytes(l.in.Count())
	if err := l.check("its header"); err != nil {
		return 0, err
	}
	if l.encoder == nil {
		if err := l.start(spec, number); err != nil {
			return 0, err
		}
	}
	switch e := l.encoder; {
	case number != e.segment || !bytes.Equal(spec, l.spec):
		return 0, damaged("segment %d does not follow segment %d", number, e.segment-1)
	case format < int64(e.spec.Format()) || (l.sealed && format == unnamedFormat):
		return 0, damaged("segment %d has format %d, which cannot hold its spec or its files", number, format)
	}
	return format, nil
}

// start makes the empty encoder that the first segment describes.
func (l *loader) start(text []byte, number int64) error {
	if number == 0 {
		return damaged("the first segment has the number 0")
	}
	spec, err := decodeSpec(text)
	if errors.Is(err, ErrNewer) {
		return err
	}
	if err == nil {
		l.encoder, err = New(spec)
	}
	if err != nil {
		return damaged("its spec: %v", err)
	}
	l.encoder.segment = number
	l.spec = text
	return nil
}

// readUnnamed reads the body of format 1. Sections that need a later format stay as they are.
func (l *loader) readUnnamed() error {
	sections := l.encoder.layout.sections
	for _, read := range []func(*section){l.readScalars, l.readArrays} {
		for i := range sections {
			s := &sections[i]
			if s.format != unnamedFormat {
				continue
			}
			read(s)
			if err := l.checkSection(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// readNamed reads the body of format 2, which must have each of the spec's sections once.
func (l *loader) readNamed() error {
	e := l.encoder
	inMemory := e.listSections()
	sections := slices.Concat(inMemory, e.listSealedSections())
	number := e.segment
	seen := make([]bool, len(sections))
	for range l.in.Count() {
		name := l.in.Bytes(l.in.Count())
		if err := l.check("the name of a section"); err != nil {
			return err
		}
		at := slices.IndexFunc(sections, func(s section) bool { return s.name == string(name) })
		if at < 0 {
			return newer("segment %d has the section %.200q, which this build does not know", number, name)
		}
		if seen[at] {
			return damaged("segment %d has the section %s twice", number, name)
		}
		seen[at] = true
		l.readScalars(&sections[at])
		l.readArrays(&sections[at])
		if err := l.checkSection(&sections[at]); err != nil {
			return err
		}
	}
	if err := l.check("its count of sections"); err != nil {
		return err
	}
	if slices.Contains(seen[len(inMemory):], true) || l.sealed {
		l.sealed = true
		e.layout = e.layoutOf(sections)
	}
	if at := slices.Index(seen[:len(e.layout.sections)], false); at >= 0 {
		return damaged("segment %d lacks the section %s", number, sections[at].name)
	}
	return nil
}

func (l *loader) readScalars(s *section) {
	for _, scalar := range s.Scalars {
		*scalar = l.in.Scalar()
	}
}

func (l *loader) readArrays(s *section) {
	for _, r := range s.Arrays {
		if complete := l.in.Rows(r, l.encoder.segment); !complete {
			l.incomplete = s.name
		}
	}
}
