package batch_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

func rejectsIn(t *testing.T, path string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(load(t, path))).ReadAll()
	must(t, err)
	return rows[1:]
}

func TestEachUnmatchedLabelIsRejectedWithItsCause(t *testing.T) {
	const events, early, horizon = 3000, 3, 10
	random := rand.New(rand.NewPCG(5, 6))
	// Every other id is too long to be kept as text. Event i has time i.
	idOf := func(i int) string { return fmt.Sprint(strings.Repeat("x", i%2*20), "p", i) }
	in := []string{"t,c,id"}
	for _, i := range random.Perm(events) {
		in = append(in, fmt.Sprintf("%d,a,%s", i, idOf(i)))
	}
	labels := [][]string{{"t,id,y"}, {"t,id,y"}}
	want := make([][]string, 2)
	counts := map[string]int64{}
	for range 4000 {
		i := random.IntN(events + 300)
		at := i + random.IntN(30) - 10
		id := idOf(i)
		var cause, kind string
		switch {
		case i%50 == 0:
			id = ""
			cause, kind = "no id", "label_no_id"
		case i >= events:
			cause, kind = "unknown id", "label_unknown_id"
		case at < i-early:
			cause, kind = "too early", "label_too_early"
		case at > i+horizon:
			cause, kind = "past the horizon", "label_past_horizon"
		}
		file := random.IntN(2)
		row := fmt.Sprintf("%d,%s,1", at, id)
		if cause != "" {
			want[file] = append(want[file], fmt.Sprintf("%d.csv %d %s %s", file, len(labels[file]), cause, row))
			counts[kind]++
		}
		labels[file] = append(labels[file], row)
	}
	workIn(t, "in.csv", strings.Join(in, "\n"), "0.csv", strings.Join(labels[0], "\n"), "1.csv", strings.Join(labels[1], "\n"))
	for _, memory := range []int{0, 4096} {
		b := chargebacks()
		b.Spec.Targets[0].Stream.Early = early * time.Second
		b.Labels = []batch.Labels{{Path: "0.csv"}, {Path: "1.csv"}}
		b.Rejects = "rejects.csv"
		b.SortMemory = memory
		found := map[string]int64{}
		b.Warn = func(f batch.Finding) { found[string(f.Kind)] += f.Count }
		summary := run(t, b)
		var got []string
		for _, row := range rejectsIn(t, "rejects.csv") {
			got = append(got, fmt.Sprintf("%s %s %s %s", row[0], row[1], strings.Split(row[3], ": ")[1], row[4]))
		}
		equal(t, strings.Join(got, "\n"), strings.Join(slices.Concat(want...), "\n"))
		equal(t, fmt.Sprint(found), fmt.Sprint(counts))
		equal(t, summary.Unmatched, int64(len(got)))
	}
}

func TestUnmatchedRowsOfParquetFollowItsInvalidOnes(t *testing.T) {
	workIn(t, "in.csv", "t,c,id\n1,a,p\n", "labels.csv", "t,id,y\n2,q,1\n2,p,7\n")
	convert := batch.Backfill{Spec: encoder.Spec{Features: []encoder.Feature{{Name: "n", Kind: encoder.Count, By: []string{"id"}}}}}
	convert.Files = batch.Files{Input: "labels.csv", Output: table.Output{Path: "labels.parquet"}}
	run(t, convert)
	b := chargebacks()
	b.Labels = []batch.Labels{{Path: "labels.parquet"}}
	b.Rejects = "rejects.csv"
	run(t, b)
	rejects := rejectsIn(t, "rejects.csv")
	if len(rejects) != 2 || !strings.Contains(rejects[0][4], `"id":"p"`) || !strings.Contains(rejects[1][4], `"id":"q"`) {
		t.Errorf("rejects: %q", rejects)
	}
}
