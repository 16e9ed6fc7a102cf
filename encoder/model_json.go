package encoder

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"
)

// The model's format is described in docs/model.md.
const (
	modelFormat = "streamenc-model"
	// modelVersion is the newest. A model's own is its spec's [Spec.Format].
	modelVersion = 2
)

type modelHead struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type modelJSON struct {
	modelHead
	AsOf   *time.Time  `json:"as_of,omitempty"`
	Spec   Spec        `json:"spec"`
	Tables []tableJSON `json:"tables,omitempty"`
}

type tableJSON struct {
	Features   []string     `json:"features"`
	All        totalsJSON   `json:"all"`
	Categories []totalsJSON `json:"categories,omitempty"`
}

type totalsJSON struct {
	Key []string `json:"key,omitempty"`
	// KeyBytes replaces Key if that is not UTF-8, which JSON would change.
	KeyBytes  [][]byte  `json:"key_base64,omitempty"`
	N         float64   `json:"n"`
	Sums      []float64 `json:"sums"`
	Variance  float64   `json:"variance,omitempty"`
	Statistic float64   `json:"statistic,omitempty"`
}

// featuresOf names the features that read a table.
func (m *Model) featuresOf(table int) (names []string) {
	for i, c := range m.empty.columns {
		if m.tableOf[i] == table {
			names = append(names, c.feature.Name)
		}
	}
	return slices.Compact(names)
}

// Save writes the model as JSON, with a category on each line. The same totals
// give the same bytes.
func (m *Model) Save(w io.Writer) error {
	out := &jsonWriter{to: bufio.NewWriter(w)}
	head := modelJSON{modelHead: modelHead{modelFormat, m.empty.spec.Format()}, Spec: m.empty.spec}
	if at, ok := m.AsOf(); ok {
		head.AsOf = new(time.UnixMicro(min(at, MaxTime)).UTC())
	}
	out.openObject(head)
	out.text(",\n\"tables\":[\n")
	for i, t := range m.frozen {
		if i > 0 {
			out.text(",\n")
		}
		out.openObject(tableJSON{Features: m.featuresOf(i), All: totalsToJSON(t.all, "", 0)})
		out.text(`,"categories":[`)
		separator := "\n"
		for _, key := range slices.Sorted(maps.Keys(t.entries)) {
			var own totals
			t.read(t.entries[key], &own)
			out.text(separator)
			out.value(totalsToJSON(own, key, len(m.empty.readings[i].fields)))
			separator = ",\n"
		}
		out.text("\n]}")
	}
	out.text("\n]}\n")
	return errors.Join(out.err, out.to.Flush())
}

// jsonWriter writes JSON in pieces. The error of a write comes from to.Flush.
type jsonWriter struct {
	to *bufio.Writer
	// err is from the values that JSON cannot hold.
	err error
}

func (w *jsonWriter) text(text string) { _, _ = w.to.WriteString(text) }

func (w *jsonWriter) value(v any) { _, _ = w.to.Write(w.marshal(v)) }

// openObject writes an object without its closing brace, so that more keys can follow.
func (w *jsonWriter) openObject(v any) {
	_, _ = w.to.Write(bytes.TrimSuffix(w.marshal(v), []byte("}")))
}

func (w *jsonWriter) marshal(v any) []byte {
	data, err := json.Marshal(v)
	w.err = errors.Join(w.err, err)
	return data
}

// totalsToJSON takes the key apart as [dictionary.keyAt] joined it.
func totalsToJSON(t totals, key string, fields int) totalsJSON {
	j := totalsJSON{N: t.n, Sums: t.sums, Variance: t.variance, Statistic: t.statistic}
	rest := []byte(key)
	for i := range fields {
		size := len(rest)
		if i < fields-1 {
			length, skip := binary.Uvarint(rest)
			size = int(length)
			rest = rest[skip:]
		}
		j.Key = append(j.Key, string(rest[:size]))
		j.KeyBytes = append(j.KeyBytes, rest[:size])
		rest = rest[size:]
	}
	if slices.ContainsFunc(j.KeyBytes, func(part []byte) bool { return !utf8.Valid(part) }) {
		j.Key = nil
	} else {
		j.KeyBytes = nil
	}
	return j
}

// LoadModel reads what [Model.Save] wrote.
func LoadModel(data []byte) (*Model, error) {
	var head modelHead
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return nil, fmt.Errorf("it is not a model, or is cut short (%w); make one with fit --model or export", err)
	case head.Format != modelFormat || head.Version < 1:
		return nil, errors.New("it is not a model; make one with fit --model or export")
	case head.Version > modelVersion:
		return nil, newer("the model has version %d but this build reads up to %d", head.Version, modelVersion)
	}
	m, err := decodeModel(data)
	if errors.Is(err, ErrNewer) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("the model is damaged: %w", err)
	}
	return m, nil
}

func decodeModel(data []byte) (*Model, error) {
	var file struct {
		modelJSON
		Spec json.RawMessage `json:"spec"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	spec, err := decodeSpec(file.Spec)
	if err != nil {
		return nil, err
	}
	m, err := newModel(spec)
	if err != nil {
		return nil, err
	}
	if file.AsOf != nil {
		m.asOf = file.AsOf.UnixMicro()
	}
	for i := range m.frozen {
		features := m.featuresOf(i)
		at := slices.IndexFunc(file.Tables, func(t tableJSON) bool { return slices.Equal(t.Features, features) })
		if at < 0 {
			return nil, fmt.Errorf("it has no table for the features %q", features)
		}
		if err := m.frozen[i].load(m.empty.readings[i].table, &file.Tables[at]); err != nil {
			return nil, fmt.Errorf("the table of %s: %w", features[0], err)
		}
	}
	return m, nil
}

func (t *frozenTable) load(of *table, j *tableJSON) error {
	all, err := j.All.totals(of)
	if err != nil {
		return fmt.Errorf("all: %w", err)
	}
	t.all = all
	var keys dictionary
	for i := range of.dictionary.by {
		keys.fields = append(keys.fields, i)
	}
	for i, category := range j.Categories {
		parts := category.KeyBytes
		for _, part := range category.Key {
			parts = append(parts, []byte(part))
		}
		own, err := category.totals(of)
		switch {
		case err != nil:
			return fmt.Errorf("category %d: %w", i+1, err)
		case len(parts) != len(keys.fields):
			return fmt.Errorf("category %d: its key has %d parts, not %d", i+1, len(parts), len(keys.fields))
		case t.entries[string(keys.keyOf(parts))] != 0:
			return fmt.Errorf("category %d: its key %q is listed twice", i+1, parts)
		}
		t.offer(keys.keyOf(parts), &own)
	}
	return nil
}

// totals refuses numbers that no labels give, as they could make a value NaN or infinite.
func (j *totalsJSON) totals(of *table) (totals, error) {
	const most = MaxMagnitude * MaxMagnitude
	if len(j.Sums) != of.sums.classes {
		return totals{}, fmt.Errorf("it has %d sums, not %d", len(j.Sums), of.sums.classes)
	}
	impossible := func(sum float64) bool { return math.Abs(sum) > j.N*most || sum < 0 && !of.sums.numeric }
	if j.N != 0 && j.N < negligible || j.N > most || j.Variance < 0 || slices.ContainsFunc(j.Sums, impossible) {
		return totals{}, fmt.Errorf("no labels give n %g, sums %g and variance %g", j.N, j.Sums, j.Variance)
	}
	return totals{n: j.N, sums: j.Sums, variance: j.Variance, statistic: j.Statistic}, nil
}
