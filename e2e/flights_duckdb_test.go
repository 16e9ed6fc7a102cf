package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// DuckDB takes a minute, so the test runs only when make flights names an interpreter that has it.
const duckDBPython = "STREAMENC_E2E_DUCKDB"

func TestFlightsAgreeWithDuckDB(t *testing.T) {
	python := os.Getenv(duckDBPython)
	if python == "" {
		t.Skip("make flights runs this")
	}
	flights := publicFlights(t)
	s := newScene(t)
	path := filepath.Join(s.Dir, "duckdb.csv")
	if said, err := exec.CommandContext(t.Context(), python, "duckdb/flights.py", flights, path).CombinedOutput(); err != nil {
		t.Fatalf("flights.py: %v\n%s", err, said)
	}
	want := s.ParseValues(1, s.Text(path))
	got := s.Values(flightFields, "backfill", "-c", s.Config(s.Text("duckdb/flights.yaml")), "-i", flights)

	// The config leaves out Hawaiian Airlines.
	const kept = flightCount - 342
	if len(got) != kept || len(want) != kept || len(got["1"]) != len(want["1"]) {
		t.Fatalf("backfill has %d flights of %d features, and DuckDB %d of %d", len(got), len(got["1"]), len(want), len(want["1"]))
	}
	wrong := map[string]int{}
	for id := range want {
		for name, value := range want[id] {
			if own, ok := got[id][name]; ok && agreesOnFlights(name, own, value) {
				continue
			}
			wrong[name]++
			if wrong[name] == 1 {
				t.Errorf("flight %s has %s = %v, and in DuckDB %v", id, name, got[id][name], value)
			}
		}
	}
	if len(wrong) > 0 {
		t.Errorf("the numbers of wrong values are %v", wrong)
	}
}

// agreesOnFlights allows each kind what the manual promises.
func agreesOnFlights(feature string, got, want float64) bool {
	switch {
	case strings.HasPrefix(feature, "quantile"):
		return agrees(got, want, 0.01)
	case strings.HasPrefix(feature, "std"):
		return agrees(got, want, 1e-6)
	}
	return agrees(got, want, tolerance)
}
