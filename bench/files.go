package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// fileFormat writes payments, and reads them back with features.
type fileFormat struct {
	name  string
	write func(w io.Writer, d dataset, events int) error
	read  func(path string, into *output) error
}

var (
	csvFormat     = csvOf(paymentHeader, payment.appendCSV)
	parquetFormat = parquetOf(payment.parquetRecord)
)

func (f fileFormat) extension() string { return "." + strings.ToLower(f.name) }

// dataFile returns a file of a dataset's first payments, which it writes only once.
func (h *harness) dataFile(d dataset, events int, format fileFormat) (string, error) {
	path := h.path(fmt.Sprintf("payments-%d-%d-%d%s", events, d.step, d.sizes[card], format.extension()))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, format.create(path, d, events)
}

func (f fileFormat) create(path string, d dataset, events int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	// Without Sync, it would be written to disk during someone's turn.
	if err := errors.Join(f.write(file, d, events), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func csvOf(header string, appendLine func(payment, []byte) []byte) fileFormat {
	write := func(w io.Writer, d dataset, events int) error {
		buffered := bufio.NewWriterSize(w, 1<<20)
		_, _ = buffered.WriteString(header + "\n") // Flush reports any error
		for i := range events {
			_, _ = buffered.Write(appendLine(d.payment(i), buffered.AvailableBuffer()))
		}
		return buffered.Flush()
	}
	return fileFormat{"CSV", write, func(path string, into *output) error { return readCSV(path, strings.Count(header, ",")+1, into) }}
}

// parquetPayment has the encodings that common writers would end up with.
type parquetPayment struct {
	ID          string  `parquet:"id,plain"`
	CreatedAt   int64   `parquet:"created_at,plain"`
	Card        string  `parquet:"card,plain"`
	Device      string  `parquet:"device,plain"`
	Merchant    string  `parquet:"merchant,dict"`
	MCC         string  `parquet:"mcc,dict"`
	Amount      float64 `parquet:"amount,plain"`
	Currency    string  `parquet:"currency,dict"`
	Description string  `parquet:"description,plain"`
	Declined    bool    `parquet:"declined"`
}

func (p payment) parquetRecord() parquetPayment {
	return parquetPayment{
		string(p.appendID(nil)), p.time, p.category(card), p.category(device), p.category(merchant), p.category(mcc),
		p.amount(), p.currency(), string(p.appendDescription(nil)), p.declined,
	}
}

func parquetOf[Record any](record func(payment) Record) fileFormat {
	write := func(w io.Writer, d dataset, events int) error {
		writer := parquet.NewGenericWriter[Record](w, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.MaxRowsPerRowGroup(1<<18))
		var rows []Record
		for i := range events {
			rows = append(rows, record(d.payment(i)))
			if len(rows) == 4096 || i == events-1 {
				if _, err := writer.Write(rows); err != nil {
					return err
				}
				rows = rows[:0]
			}
		}
		return writer.Close()
	}
	return fileFormat{"Parquet", write, func(path string, into *output) error {
		return readParquet(path, reflect.TypeFor[Record]().NumField(), into)
	}}
}

// addRow takes the time of a file's next row, and returns the place for its features.
func (o *output) addRow(time int64) ([]float64, error) {
	if time != o.timeOf(o.count) {
		return nil, fmt.Errorf("row %d is not payment %[1]d", o.count)
	}
	return o.claim(o.count, time)
}

// readCSV relies on no cell having a comma or quotes. An empty one is null.
func readCSV(path string, inputColumns int, into *output) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
	var cells [][]byte
	for lines.Scan(); lines.Scan(); {
		cells = cells[:0]
		for cell := range bytes.SplitSeq(lines.Bytes(), []byte{','}) {
			cells = append(cells, cell)
		}
		if len(cells) != inputColumns+into.width {
			return fmt.Errorf("row %d has %d cells", into.count, len(cells))
		}
		time, err := readTime(string(cells[1]))
		if err != nil {
			return err
		}
		row, err := into.addRow(time)
		for i := 0; i < len(row) && err == nil; i++ {
			row[i] = null
			if cell := cells[inputColumns+i]; len(cell) > 0 {
				row[i], err = strconv.ParseFloat(string(cell), 64)
			}
		}
		if err != nil {
			return err
		}
	}
	return lines.Err()
}

// readTime takes microseconds, or ISO 8601.
func readTime(cell string) (int64, error) {
	if !strings.HasSuffix(cell, "Z") {
		return strconv.ParseInt(cell, 10, 64)
	}
	parsed, err := time.Parse(time.RFC3339, cell)
	return parsed.UnixMicro(), err
}

func readParquet(path string, inputColumns int, into *output) error {
	raw, err := os.Open(path)
	if err != nil {
		return err
	}
	defer raw.Close()
	info, err := raw.Stat()
	if err != nil {
		return err
	}
	file, err := parquet.OpenFile(raw, info.Size())
	if err != nil {
		return err
	}
	if got := len(file.Schema().Columns()); got != inputColumns+into.width {
		return fmt.Errorf("the file has %d columns", got)
	}
	for _, group := range file.RowGroups() {
		first, chunks := into.count, group.ColumnChunks()
		err := eachValue(chunks[1], func(_ int, v parquet.Value) error {
			_, err := into.addRow(v.Int64())
			return err
		})
		for feature := 0; feature < into.width && err == nil; feature++ {
			err = eachValue(chunks[inputColumns+feature], func(row int, v parquet.Value) error {
				into.row(first + row)[feature] = v.Double()
				if v.IsNull() {
					into.row(first + row)[feature] = null
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachValue(chunk parquet.ColumnChunk, visit func(row int, v parquet.Value) error) error {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	values := make([]parquet.Value, 4096)
	for row := 0; ; {
		n, err := reader.ReadValues(values)
		for _, v := range values[:n] {
			if err := visit(row, v); err != nil {
				return err
			}
			row++
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
