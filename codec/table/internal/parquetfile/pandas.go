package parquetfile

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// pandasKey names the footer's entry in which pandas describes a data frame.
const pandasKey = "pandas"

// rangeIndex is an index of evenly spaced integers. pandas describes it in the
// footer, and stores no column for it.
type rangeIndex struct {
	Kind, Name        string
	Start, Stop, Step int64
}

// findRangeIndex returns the range index in pandas' entry, if it has a name. One
// with none only numbers the rows.
func findRangeIndex(entry string) (rangeIndex, bool) {
	var frame struct {
		Indexes []rangeIndex `json:"index_columns"`
	}
	// A stored index is listed as a string, and does not decode.
	if json.Unmarshal([]byte(entry), &frame) != nil || len(frame.Indexes) != 1 {
		return rangeIndex{}, false
	}
	index := frame.Indexes[0]
	return index, index.Kind == "range" && index.Name != "" && index.Step != 0
}

// hasLength reports whether the range has so many values.
func (r rangeIndex) hasLength(rows int64) bool {
	span := new(big.Int).Sub(big.NewInt(r.Stop), big.NewInt(r.Start))
	length, rest := new(big.Int).QuoRem(span, big.NewInt(r.Step), new(big.Int))
	if rest.Sign() == big.NewInt(r.Step).Sign() {
		length.Add(length, big.NewInt(1))
	}
	return length.Cmp(big.NewInt(rows)) == 0
}

// implyRangeIndex makes a file's range index one of its columns.
func implyRangeIndex(f *driver.File, p openedFile) {
	entry, _ := p.Lookup(pandasKey)
	index, ok := findRangeIndex(entry)
	if !ok {
		return
	}
	// Each part of a partitioned frame has the range of the whole, and pandas too ignores it then.
	if !index.hasLength(p.NumRows()) {
		f.Hint = fmt.Sprintf("its pandas index %q was saved only as a range, which does not fit its rows; save it again after reset_index()", index.Name)
		return
	}
	column := driver.Implied{Step: index.Step, IsIndex: true}
	column.First.Key = []byte(index.Name)
	column.First.SetWhole(index.Start)
	if last := index.Start + index.Step*(p.NumRows()-1); last > 0 && last > index.Start || last < 0 && last < index.Start {
		column.First.SetWhole(last) // for its type, which depends on its size
		column.First.Int = index.Start
	}
	f.Implied = append(f.Implied, column)
}

// withStoredIndex returns pandas' entry for an output in which the file's range
// index is a column, so that pandas makes that the index again.
func withStoredIndex(entry string, f *driver.File) string {
	at := slices.IndexFunc(f.Implied, func(c driver.Implied) bool { return c.IsIndex })
	var frame map[string]json.RawMessage
	var columns []json.RawMessage
	if at < 0 || json.Unmarshal([]byte(entry), &frame) != nil || json.Unmarshal(frame["columns"], &columns) != nil {
		return entry
	}
	// None of these can fail: they are text, and what was just read as JSON.
	name, _ := json.Marshal(f.Implied[at].Name())
	column := fmt.Appendf(nil, `{"name":%s,"field_name":%[1]s,"pandas_type":"int64","numpy_type":"int64","metadata":null}`, name)
	frame["columns"], _ = json.Marshal(append(columns, column))
	frame["index_columns"] = fmt.Appendf(nil, "[%s]", name)
	changed, _ := json.Marshal(frame)
	return string(changed)
}
