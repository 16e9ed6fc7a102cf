package avrofile

import (
	"bufio"
	"bytes"
	"compress/bzip2"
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

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

const (
	magic    = "Obj\x01"
	syncSize = 16
)

var (
	errCutShort = errors.New("the Avro container is damaged or cut short")
	errBigBlock = fmt.Errorf("an Avro block is larger than the limit of %d MiB; write the file with smaller blocks", driver.MaxBlock>>20)
)

// container reads the blocks of an Avro file. Neither Avro library gives a
// block's raw bytes, which let a row pass through untouched.
type container struct {
	driver.CountedFile
	r             *bufio.Reader
	schema, codec string
	sync          string
	packed, block bytes.Buffer
	zstd          *zstd.Decoder
	mostUnpacked  int64
}

func openContainer(f *driver.File) (*container, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	c := &container{CountedFile: driver.CountedFile{File: file}, mostUnpacked: min(driver.MaxBlock, f.RowAllowance())}
	c.r = bufio.NewReaderSize(&c.CountedFile, driver.BufferSize)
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
	if n > driver.MaxRecord {
		return "", fmt.Errorf("an entry of the Avro header is larger than the limit of %d MiB", driver.MaxRecord>>20)
	}
	text, err := c.take(n)
	return string(text), err
}

func (c *container) readHeader() error {
	if start, _ := c.take(int64(len(magic))); string(start) != magic {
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

// nextBlock returns a block's bytes and its number of rows, or io.EOF.
func (c *container) nextBlock() ([]byte, int64, error) {
	if _, err := c.r.Peek(1); err != nil {
		return nil, 0, err
	}
	count, countErr := binary.ReadVarint(c.r)
	size, sizeErr := binary.ReadVarint(c.r)
	switch {
	case countErr != nil || sizeErr != nil || count < 0 || size < 0:
		return nil, 0, errCutShort
	case size > driver.MaxBlock || count > driver.MaxBlock:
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
		return c.unpackSnappy(packed)
	case "deflate":
		r = flate.NewReader(r)
	case "bzip2":
		r = bzip2.NewReader(r)
	case "xz":
		r, err = xz.NewReader(r)
	case "zstandard":
		if c.zstd == nil {
			c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(driver.MaxBlock))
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
		_, err = c.block.ReadFrom(io.LimitReader(r, c.mostUnpacked+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %s", errCutShort, err.Error()) // not wrapped: it may be io.EOF
	case int64(c.block.Len()) > c.mostUnpacked:
		return nil, c.unpacksTooFar()
	}
	return c.block.Bytes(), nil
}

func (c *container) unpacksTooFar() error {
	if c.mostUnpacked == driver.MaxBlock {
		return errBigBlock
	}
	return driver.PastAllowance(fmt.Sprintf("an Avro block unpacks to more than %d MiB", c.mostUnpacked>>20))
}

func (c *container) unpackSnappy(packed []byte) ([]byte, error) {
	end := len(packed) - crc32.Size
	if end < 0 {
		return nil, errCutShort
	}
	if size, _ := snappy.DecodedLen(packed[:end]); int64(size) > c.mostUnpacked { // Decode reports a bad length
		return nil, c.unpacksTooFar()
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
	return c.CountedFile.Close()
}
