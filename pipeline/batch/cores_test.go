package batch_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// onCores does a job on 1, 2 and 8 cores, and returns its outcome, which must be the same on each.
func onCores(t *testing.T, job func() string) (outcome string) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 2, 8} {
		runtime.GOMAXPROCS(cores)
		got := job()
		if cores > 1 && got != outcome {
			t.Fatalf("the outcome on %d cores differs:\n%.600s\nand on one:\n%.600s", cores, got, outcome)
		}
		outcome = got
	}
	return outcome
}

// manyRows has a dozen chunks of rows of t,c,id,kind,n. Edits replaces the rows with some numbers, counted from 1.
func manyRows(edits map[int]string) string {
	random := rand.New(rand.NewPCG(5, 6))
	text := []byte("t,c,id,kind,n\n")
	for row := 1; row <= 12_000; row++ {
		// Each tenth is a duplicate, and each seventh is left out.
		line := fmt.Sprintf("%d,%d,p%d,%s,1", 1_700_000_000+row/3, random.IntN(50), row-5*(row%10/9), []string{"test", "sale"}[min(row%7, 1)])
		if edit, ok := edits[row]; ok {
			line = strings.ReplaceAll(edit, "NOW", fmt.Sprint(1_700_000_000+row/3))
		}
		text = fmt.Appendln(text, line)
	}
	return string(text)
}

func salesBackfill() batch.Backfill {
	b := chargebacks()
	b.Spec.Where = `kind == "sale"`
	b.Spec.Dedupe = time.Minute
	b.Spec.Features = append(b.Spec.Features,
		encoder.Feature{Name: "risk", By: []string{"c"}, Smoothing: 3},
		encoder.Feature{Name: "usual", Kind: encoder.Avg, Field: "n", By: []string{"c"}, Window: 20 * time.Second})
	return b
}

func manyLabels() string {
	text := []byte("t,id,y\n")
	for row := 4; row <= 12_000; row += 70 {
		text = fmt.Appendf(text, "%d,p%d,1\n", 1_700_000_003+row/3, row)
	}
	return string(text)
}

func TestCoresChangeNoOutputAndNoWarning(t *testing.T) {
	edits := map[int]string{
		2000: "soon,1,q1,sale,1", 3500: "NOW,1,q2,Sale,1", 9000: "NOW,1,q3,Sale,1", 9001: "NOW,too few",
		// The first of two spellings is no mistake, although the second is in its chunk.
		5200: "NOW,77,q4,sale,1", 5300: "NOW,77.0,q5,sale,1",
	}
	for _, c := range []struct {
		output     string
		withLabels bool
	}{{"out.csv", false}, {"out.csv", true}, {"out.jsonl", false}, {"out.avro", false}} {
		workIn(t, "in.csv", manyRows(edits), "labels.csv", manyLabels())
		outcome := onCores(t, func() (outcome string) {
			b := salesBackfill()
			b.Output.Path = c.output
			b.WithLabels = c.withLabels
			b.Rejects = "rejects.csv"
			b.Noise = 0.1
			b.Warn = func(f batch.Finding) { outcome += fmt.Sprintf("%d: %s\n", f.Count, f.Example) }
			summary := run(t, b)
			return outcome + fmt.Sprintf("rejected %d\n", summary.Rejected) + fmt.Sprint(summary) + load(t, "rejects.csv") + load(t, c.output)
		})
		const want = `1: "77.0" at row 5300 of in.csv, and "77" in an earlier row` + "\n" +
			`2: "Sale" at row 3500 of in.csv, and "sale" in the config` + "\nrejected 2\n"
		equal(t, outcome[:len(want)], want)
	}
}

func TestParquetHasTheValuesOfCSVOnAnyCores(t *testing.T) {
	workIn(t, "in.csv", manyRows(map[int]string{3000: "NOW,,q1,sale,"}), "labels.csv", manyLabels())
	// The copy adds a column that is always 0.
	convert := func(from, to string) {
		spec := encoder.Spec{Features: []encoder.Feature{{Name: "of_" + strings.ReplaceAll(to, ".", "_"), Expr: "0"}}}
		run(t, batch.Backfill{Files: batch.Files{Input: from, Output: table.Output{Path: to}}, Spec: spec})
	}
	convert("in.csv", "in.parquet")
	for _, where := range []string{`kind == "sale"`, ""} { // with and without rows to drop
		encode := func(to string) string {
			b := salesBackfill()
			b.Input = "in.parquet"
			b.Output.Path = to
			b.WithLabels = where != ""
			b.Spec.Where = where
			if where == "" {
				b.Spec.Dedupe = 0
			}
			run(t, b)
			return load(t, to)
		}
		onCores(t, func() string { return encode("out.parquet") })
		encode("out.csv")
		convert("out.parquet", "back.csv")
		got := load(t, "back.csv")
		convert("out.csv", "back.csv")
		if got != load(t, "back.csv") {
			t.Errorf("where %q: Parquet does not have the values that CSV has", where)
		}
	}
}

func TestTheFirstErrorIsThatOfTheEarliestRow(t *testing.T) {
	// The later ones are found in earlier stages.
	workIn(t, "labels.csv", manyLabels(), "in.csv", manyRows(map[int]string{
		4090: "NOW,1,q1,sale,many", 4100: "NOW,too few", 5200: `NOW,1,q2,sale,"2,5"`, 5201: "NOW,1,q3,sale,1.234",
	}))
	outcome := onCores(t, func() string {
		_, err := salesBackfill().Run(t.Context())
		return fmt.Sprint(err)
	})
	if !strings.HasPrefix(outcome, "in.csv: row 4090 (line 4091): field n:") {
		t.Errorf("the error is %s", outcome)
	}
	equal(t, listing(t), "in.csv labels.csv")
}
