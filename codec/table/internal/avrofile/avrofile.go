// Package avrofile reads and writes Avro container files, and turns rows into
// Avro records and back.
package avrofile

import (
	"errors"
	"fmt"
	"io"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// Format is Avro's object container file.
var Format = &driver.Format{Name: "avro", Start: magic, Open: open, NewDirectSink: newDirectSink, NewSink: newSinkForType}

func open(f *driver.File, _ driver.Wanted) error {
	c, err := openContainer(f)
	if err != nil {
		return err
	}
	_, err = c.r.Peek(1)
	f.IsEmpty = errors.Is(err, io.EOF)
	schema, err := ParseSchema(c.schema)
	if err := errors.Join(err, c.Close()); err != nil {
		return err
	}
	f.Header = schema
	f.Declared = schema.Row
	return nil
}

// NewDecoder is part of [driver.Header].
func (s *Schema) NewDecoder(*driver.File, driver.CellMode) (driver.Decoder, error) {
	return driver.DecodeFunc(func(bytes []byte, row *datum.Datum) error {
		_, err := s.Decode(bytes, row)
		return err
	}), nil
}

// NewScanner is part of [driver.Header].
func (s *Schema) NewScanner(f *driver.File, wanted driver.Wanted) (driver.Scanner, error) {
	c, err := openContainer(f)
	if err != nil {
		return nil, err
	}
	return &scanner{container: c, file: f, rowSchema: s, wanted: wanted.Fields, reader: recordReader{most: f.MostValues()}}, nil
}

// bytesPerFreeValue is how much of a file's allowance goes to each value that takes no bytes.
const bytesPerFreeValue = 32

// scanner decodes each row whole, since only that finds where the next begins.
type scanner struct {
	*container
	file      *driver.File
	rowSchema *Schema
	wanted    []string
	// rest is what is unread of the block, and holds rowsLeft rows.
	rest     []byte
	rowsLeft int64
	row      datum.Datum
	reader   recordReader
}

func (s *scanner) Scan(b *driver.Batch) (err error) {
	for !b.IsFull() {
		if s.rowsLeft == 0 {
			if len(s.rest) > 0 {
				return errDoesNotFit
			}
			s.rest, s.rowsLeft, err = s.nextBlock()
			if err != nil {
				return err
			}
			continue
		}
		// Nothing marks where a row ends, so a bad one takes the rest of the file with it.
		rest, err := s.reader.decode(s.rowSchema, s.rest, &s.row)
		if err != nil {
			return err
		}
		// A count of a few bytes can claim any number of them.
		if most := s.file.Allowance() / bytesPerFreeValue; s.reader.free > most {
			return driver.PastAllowance(fmt.Sprintf("the rows so far hold more than %d values that take no bytes", most))
		}
		i := b.Add(s.rest[:len(s.rest)-len(rest)], 0)
		s.rest = rest
		s.rowsLeft--
		if s.row.Type.Kind == avrotype.Null {
			b.RejectNull(i, ErrNullRow.Error())
			continue
		}
		for j, path := range s.file.Paths {
			if path != nil {
				b.Pick(i, j, s.wanted[j], s.row.Follow(path))
			}
		}
	}
	return nil
}
