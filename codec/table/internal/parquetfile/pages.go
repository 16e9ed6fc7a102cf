package parquetfile

import (
	"errors"
	"fmt"
	"os"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// emptyAsEmpty is a codec that unpacks no bytes to no bytes. Spark writes the
// values of a page of nulls so, although most codecs would have made a few.
type emptyAsEmpty struct{ compress.Codec }

func (c emptyAsEmpty) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

var codecs = parquet.FileCompressionCodecs(
	emptyAsEmpty{&parquet.Snappy}, emptyAsEmpty{&parquet.Gzip}, emptyAsEmpty{&parquet.Brotli},
	emptyAsEmpty{&parquet.Zstd}, emptyAsEmpty{&parquet.Lz4Raw},
)

// The least memory that the library takes for a value: in a page, and in a row that it has put together.
const (
	bytesInPage = 4
	bytesInRow  = 24
)

// chunkClaims is what the headers of a column chunk's pages say that they hold.
type chunkClaims struct {
	values int64
	// dictionary and largest are the bytes of the dictionary, and of the largest other page, once unpacked.
	dictionary, largest int64
	// isWhole is false if some header could not be read. The library reports that, if the column is used.
	isWhole bool
}

// checkClaims refuses a small file whose pages claim more than its allowance, since
// the library allocates whatever they claim. It returns how many rows may be held at once.
func checkClaims(f *driver.File, p openedFile) (batchRows int, err error) {
	const small = 4 << 20 // a larger file is allowed more than a page can claim
	if f.Info.Size() > small {
		return driver.BatchRows, nil
	}
	data, err := os.ReadFile(f.Path)
	if err != nil {
		return 0, err
	}
	longestRow := int64(1)
	for _, group := range p.Metadata().RowGroups {
		var needed, dictionaries int64
		for i := range group.Columns {
			claims := readClaims(data, &group.Columns[i].MetaData)
			if claims.isWhole && claims.values < group.NumRows {
				return 0, damaged(errors.New("a column has fewer values than its row group has rows"))
			}
			needed += claims.dictionary + claims.largest + bytesInRow*max(0, claims.values-group.NumRows)
			dictionaries += claims.dictionary
		}
		if len(group.Columns) == 0 {
			needed = bytesInPage * min(group.NumRows, f.Allowance())
		}
		if needed > f.Allowance() {
			return 0, driver.PastAllowance(fmt.Sprintf("the pages of a row group unpack to more than %d MiB at once", f.Allowance()>>20))
		}
		// Every row can have a copy of each dictionary's longest value.
		longestRow = max(longestRow, dictionaries)
	}
	return int(min(driver.BatchRows, f.Allowance()/longestRow)), nil
}

func readClaims(file []byte, chunk *format.ColumnMetaData) (claims chunkClaims) {
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 && (at == 0 || chunk.DictionaryPageOffset < at) {
		at = chunk.DictionaryPageOffset
	}
	for end := at + chunk.TotalCompressedSize; at < end; {
		if at < 0 || at >= int64(len(file)) {
			return claims
		}
		var page format.PageHeader
		r := new(thrift.CompactProtocol).NewReaderFromBytes(file[at:])
		if thrift.NewDecoder(r).Decode(&page) != nil || page.CompressedPageSize < 0 {
			return claims
		}
		at += int64(r.BytesRead()) + int64(page.CompressedPageSize)
		values := int64(max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues, page.DictionaryPageHeader.V.NumValues))
		size := max(int64(page.UncompressedPageSize), int64(page.CompressedPageSize), bytesInPage*values)
		if page.Type == format.DictionaryPage {
			claims.dictionary = max(claims.dictionary, size)
		} else {
			claims.largest = max(claims.largest, size)
			claims.values += values
		}
	}
	claims.isWhole = true
	return claims
}
