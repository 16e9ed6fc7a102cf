package batch_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// BenchmarkBackfill encodes a million payments by four skewed categories, in each format.
func BenchmarkBackfill(b *testing.B) {
	const rows = 1_000_000
	dir := b.TempDir()
	source := filepath.Join(dir, "source.csv")
	file, err := os.Create(source)
	must(b, err)
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	skewed := func(n float64) int { x := random.Float64(); return int(n * x * x * x) }
	_, _ = fmt.Fprintln(w, "id,time,card,device,merchant,mcc,amount,fraud")
	for i := range rows {
		_, _ = fmt.Fprintf(w, "pay-%032x,%d,card-%d,dev-%d,m-%d,%d,%d.25,%d\n", random.Uint64(), 1_700_000_000_000+10*i,
			skewed(600_000), skewed(300_000), skewed(100_000), skewed(400), random.IntN(999), random.IntN(50)/49)
	}
	must(b, w.Flush())
	must(b, file.Close())

	spec := encoder.Spec{Time: "time", Targets: []encoder.Target{{Name: "fraud", Field: "fraud"}}}
	for _, by := range []string{"card", "device", "merchant", "mcc"} {
		spec.Features = append(spec.Features, encoder.Feature{Name: by + "_risk", By: []string{by}, Smoothing: 10})
	}
	run := func(b *testing.B, spec encoder.Spec, in, out string) {
		b.Helper()
		_, err := batch.Backfill{
			Files: batch.Files{Input: in, Output: table.Output{Path: out}}, Spec: spec, Times: codec.TimeOptions{Unit: "ms"},
		}.Run(b.Context())
		must(b, err)
	}
	for _, format := range []string{"csv", "parquet", "jsonl", "avro"} {
		b.Run(format, func(b *testing.B) {
			in := filepath.Join(dir, "in."+format)
			run(b, encoder.Spec{Features: []encoder.Feature{{Name: "row", Kind: encoder.Count}}}, source, in)
			for b.Loop() {
				run(b, spec, in, filepath.Join(dir, "out."+format))
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
