package table

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	avroMagic = "Obj\x01"
	syncSize  = 16
)

var (
	errCutShort = errors.New("the Avro container is damaged or cut short")
	errBigBlock = fmt.Errorf("an Avro block is larger than the limit of %d MiB; write the file with smaller blocks", MaxBlock>>20)
)

// container reads the blocks of an Avro file. Neither Avro library gives a
// block's raw bytes, which let a row pass through untouched.
type container struct {
	countedFile
	r             *bufio.Reader
	schema, codec string
	sync          string
	packed, block bytes.Buffer
	zstd          *zstd.Decoder
}

func openContainer(path string) (*container, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	c := &container{countedFile: countedFile{file: file}}
	c.r = bufio.NewReaderSize(&c.countedFile, bufferSize)
	if err := c.readHeader(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

// take reads n bytes, which last until the next call. The buffer grows with
// what is really there, not with what a damaged length claims.
func (c *container) take(n int64) ([]byte, error) {
	c.packed.Reset()
	if _, err := io.CopyN(&c.packed, c.r, n); err != nil || n < 0 {
		return nil, errCutShort
	}
	return c.packed.Bytes(), nil
}

func (c *container) string() (string, error) {
	n, err := binary.ReadVarint(c.r)
	if err != nil {
		return "", errCutShort
	}
	if n > MaxRecord {
		return "", fmt.Errorf("an entry of the Avro header is larger than the limit of %d MiB", MaxRecord>>20)
	}
	text, err := c.take(n)
	return string(text), err
}

func (c *container) readHeader() error {
	if magic, _ := c.take(int64(len(avroMagic))); string(magic) != avroMagic {
		return errors.New("it is not an Avro container; if it is another format, give --input-format")
	}
	for {
		count, err := binary.ReadVarint(c.r)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c.r)
		}
		if err != nil {
			return errCutShort
		}
		if count == 0 {
			sync, err := c.take(syncSize)
			c.sync = string(sync)
			return err
		}
		for range count {
			key, err := c.string()
			if err != nil {
				return err
			}
			switch value, err := c.string(); {
			case err != nil:
				return err
			case key == "avro.schema":
				c.schema = value
			case key == "avro.codec":
				c.codec = value
			}
		}
	}
}

// next returns a block's bytes and its number of rows, or io.EOF.
func (c *container) next() ([]byte, int64, error) {
	if _, err := c.r.Peek(1); err != nil {
		return nil, 0, err
	}
	count, countErr := binary.ReadVarint(c.r)
	size, sizeErr := binary.ReadVarint(c.r)
	switch {
	case countErr != nil || sizeErr != nil || count < 0 || size < 0:
		return nil, 0, errCutShort
	case size > MaxBlock || count > MaxBlock:
		return nil, 0, errBigBlock
	}
	packed, err := c.take(size + syncSize)
	if err != nil || string(packed[size:]) != c.sync {
		return nil, 0, errCutShort
	}
	block, err := c.unpack(packed[:size])
	return block, count, err
}

func (c *container) unpack(packed []byte) (_ []byte, err error) {
	var r io.Reader = bytes.NewReader(packed)
	switch c.codec {
	case "", "null":
		return packed, nil
	case "snappy":
		return unpackSnappy(packed)
	case "deflate":
		r = flate.NewReader(r)
	case "bzip2":
		r = bzip2.NewReader(r)
	case "xz":
		r, err = xz.NewReader(r)
	case "zstandard":
		if c.zstd == nil {
			c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBlock))
		}
		if err == nil {
			err = c.zstd.Reset(r)
		}
		r = c.zstd
	default:
		return nil, fmt.Errorf("the Avro codec %.40q is not null, deflate, snappy, zstandard, bzip2 or xz", c.codec)
	}
	c.block.Reset()
	if err == nil {
		_, err = c.block.ReadFrom(io.LimitReader(r, MaxBlock+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %s", errCutShort, err.Error()) // not wrapped: it may be io.EOF
	case c.block.Len() > MaxBlock:
		return nil, errBigBlock
	}
	return c.block.Bytes(), nil
}

func unpackSnappy(packed []byte) ([]byte, error) {
	end := len(packed) - crc32.Size
	if end < 0 {
		return nil, errCutShort
	}
	if size, _ := snappy.DecodedLen(packed[:end]); size > MaxBlock { // Decode reports a bad length
		return nil, errBigBlock
	}
	block, err := snappy.Decode(nil, packed[:end])
	if err != nil || crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errCutShort
	}
	return block, nil
}

func (c *container) Close() error {
	if c.zstd != nil {
		c.zstd.Close()
	}
	return c.countedFile.Close()
}

func inspectAvro(f *file) error {
	c, err := openContainer(f.path)
	if err != nil {
		return err
	}
	f.avro = nameRecord(c.schema)
	f.declared, err = parseAvroSchema(f.avro)
	return errors.Join(err, c.Close())
}

type avroScanner struct {
	*container
	source *file
	fields []string
	rest   []byte
	left   int64
	row    datum
}

func scanAvro(f *file, fields []string) (scanner, error) {
	c, err := openContainer(f.path)
	return &avroScanner{container: c, source: f, fields: fields}, err
}

func (s *avroScanner) scan(b *Batch) (err error) {
	for !b.full() {
		if s.left == 0 {
			if len(s.rest) > 0 {
				return errBadAvro
			}
			if s.rest, s.left, err = s.next(); err != nil {
				return err
			}
			continue
		}
		// Nothing marks where a row ends, so a bad one takes the rest of the file with it.
		rest, err := decodeAvro(s.source.declared, s.rest, &s.row)
		if err != nil {
			return err
		}
		i := b.add(s.rest[:len(s.rest)-len(rest)], 0)
		s.rest, s.left = rest, s.left-1
		for j, path := range s.source.paths {
			d := &s.row
			for _, at := range path {
				if d.typ.kind != kindRecord {
					d = nullDatum
				}
				d = d.field(at.name, at.index)
			}
			b.pick(i, j, s.fields[j], d)
		}
	}
	return nil
}

// avroSink writes a container with the deflate codec, which every Avro reader has.
type avroSink struct {
	file   *File
	typ    *typ
	source string // the schema of the rows that can be copied
	added  *added
	sync   []byte
	block  []byte
	count  int64
	packed bytes.Buffer
	flate  *flate.Writer
}

// newAvroSink starts a container for rows of type t. Source is t's own schema, if it has one.
func newAvroSink(file *File, t *typ, source string, a *added) (_ *avroSink, err error) {
	schema := source
	if schema == "" {
		if schema, err = avroSchema(t); err != nil {
			return nil, err
		}
	}
	if schema, err = extendAvroSchema(schema, t, a.typ); err != nil {
		return nil, err
	}
	// The marker is usually random. This one lets the same rows give the same bytes.
	digest := sha256.Sum256([]byte(schema))
	s := &avroSink{file: file, typ: t, source: source, added: a, sync: digest[:syncSize]}
	if s.flate, err = flate.NewWriter(nil, flate.BestSpeed); err != nil {
		return nil, err
	}
	header := binary.AppendVarint([]byte(avroMagic), 2)
	for _, text := range []string{"avro.schema", schema, "avro.codec", "deflate"} {
		header = appendAvroBytes(header, []byte(text))
	}
	_, err = file.Write(append(append(header, 0), s.sync...))
	return s, err
}

func (s *avroSink) canCopy(f *file) bool { return s.source != "" && f.avro == s.source }

func (s *avroSink) copy(row []byte) error {
	s.block = append(s.block, row...)
	return s.endRow()
}

func (s *avroSink) write(row *datum) (err error) {
	if s.block, err = appendAvro(s.block, s.typ, row); err != nil {
		return err
	}
	return s.endRow()
}

func (s *avroSink) endRow() (err error) {
	s.count++
	if s.block, err = appendAvro(s.block, s.added.typ, &s.added.row); err != nil || len(s.block) < bufferSize {
		return err
	}
	return s.close()
}

// close writes the rows so far as a block.
func (s *avroSink) close() error {
	if s.count == 0 {
		return nil
	}
	s.packed.Reset()
	s.flate.Reset(&s.packed)
	_, err := s.flate.Write(s.block)
	if err := errors.Join(err, s.flate.Close()); err != nil {
		return err
	}
	s.block = append(appendAvroBytes(binary.AppendVarint(s.block[:0], s.count), s.packed.Bytes()), s.sync...)
	_, err = s.file.Write(s.block)
	s.block, s.count = s.block[:0], 0
	return err
}
