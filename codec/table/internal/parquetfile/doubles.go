package parquetfile

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// The pages of features are made here, one for each batch. The library makes a column's
// pages one after another, from values of 24 bytes, and so on one core at several times the cost.

// tally is what a footer says of some pages of doubles.
type tally struct {
	// size is what the packed bytes unpack to.
	packed, size, rows, nulls int64
	// These are NaN if any value is.
	least, most float64
}

func (p *tally) hasValues() bool { return p.rows > p.nulls }

// doublePage is a page, or nothing if it has no rows.
type doublePage struct {
	tally
	bytes []byte
}

// doubleChunk is the pages of one column in one row group.
type doubleChunk struct {
	tally
	bytes blocks
}

func (p *doubleChunk) add(next *doublePage) {
	switch {
	case !p.hasValues():
		p.least = next.least
		p.most = next.most
	case next.hasValues():
		p.least = min(p.least, next.least)
		p.most = max(p.most, next.most)
	}
	p.bytes.add(next.bytes)
	p.packed += next.packed
	p.size += next.size
	p.rows += next.rows
	p.nulls += next.nulls
}

// meta describes the pages as a column chunk at offset 0.
func (p *doubleChunk) meta(name string) chunkMeta {
	statistics := &chunkStatistics{Nulls: thrift.New(p.nulls)}
	if p.hasValues() && !math.IsNaN(p.least) {
		plain := func(f float64) thrift.Null[string] {
			return thrift.New(string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))))
		}
		statistics.Min = plain(p.least)
		statistics.Max = plain(p.most)
		statistics.NaNs = thrift.New[int64](0)
	}
	return chunkMeta{
		Type: int32(format.Double), Encodings: []int32{int32(format.Plain), int32(format.RLE)}, Path: []string{name}, Codec: int32(format.Snappy),
		Values: p.rows, Size: p.size, CompressedSize: p.packed, Statistics: statistics,
	}
}

// pageHeader is Parquet's PageHeader, for a data page of version 1.
type pageHeader struct {
	Type           int32 `thrift:"1,required"`
	Size           int32 `thrift:"2,required"`
	CompressedSize int32 `thrift:"3,required"`
	Checksum       int32 `thrift:"4,required"`
	Data           struct {
		Rows        int32 `thrift:"1,required"`
		Encoding    int32 `thrift:"2,required"`
		Definitions int32 `thrift:"3,required"`
		Repetitions int32 `thrift:"4,required"`
	} `thrift:"5,required"`
}

// pageMaker is the memory in which pages are made.
type pageMaker struct {
	plain, levels, runs, joined, packed []byte
}

// makePage replaces p by one page, or by none if all rows are dropped. The value of row i is at i*stride.
func (m *pageMaker) makePage(p *doublePage, rows []driver.Row, values []float64, stride int, nullable bool) error {
	*p = doublePage{bytes: p.bytes[:0]}
	m.gather(p, rows, values, stride, nullable)
	if p.rows == 0 {
		return nil
	}
	content := m.plain
	if nullable {
		var err error
		m.runs, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(m.runs, m.levels)
		if err != nil {
			return err
		}
		m.joined = append(append(binary.LittleEndian.AppendUint32(m.joined[:0], uint32(len(m.runs))), m.runs...), m.plain...)
		content = m.joined
	}
	m.packed = s2.EncodeSnappy(m.packed[:cap(m.packed)], content)

	header := pageHeader{
		Type: int32(format.DataPage), Size: int32(len(content)), CompressedSize: int32(len(m.packed)), Checksum: int32(crc32.ChecksumIEEE(m.packed)),
	}
	header.Data.Rows = int32(p.rows)
	header.Data.Encoding = int32(format.Plain)
	header.Data.Definitions = int32(format.RLE)
	header.Data.Repetitions = int32(format.RLE)
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	p.bytes = append(append(p.bytes, head...), m.packed...)
	p.packed = int64(len(p.bytes))
	p.size = int64(len(head) + len(content))
	return err
}

// gather fills m.plain and m.levels, and p's counts and bounds.
func (m *pageMaker) gather(p *doublePage, rows []driver.Row, values []float64, stride int, nullable bool) {
	plain := m.plain[:0]
	levels := m.levels[:0]
	least := math.Inf(1)
	most := math.Inf(-1)
	for i := range rows {
		switch v := values[i*stride]; {
		case rows[i].Dropped:
		case nullable && math.IsNaN(v):
			levels = append(levels, 0)
		default:
			levels = append(levels, 1)
			plain = binary.LittleEndian.AppendUint64(plain, math.Float64bits(v))
			if least < v && v < most { // as nearly all are, and min and max are slow
				continue
			}
			least = min(least, v)
			most = max(most, v)
		}
	}
	m.plain = plain
	m.levels = levels
	p.least = least
	p.most = most
	p.rows = int64(len(levels))
	p.nulls = int64(len(levels) - len(plain)/8)
}
