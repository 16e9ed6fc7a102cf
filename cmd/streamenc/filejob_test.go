package main

import (
	"os"
	"strings"
	"testing"
)

func TestFileCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	const features = "targets: {y: {field: y}}\nfeatures: [{name: f, by: [c], smoothing: 0}]\n"
	for name, content := range map[string]string{
		"plain.yaml":  features,
		"timed.yaml":  "event: {time: t}\n" + features,
		"window.yaml": "event: {time: t}\nfeatures:\n  - {name: f, kind: count, by: [c], window: 1h}\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const rows = "t,c,y\n2024-03-01,a,1\n2024-03-02,a,0\n"
	// The order matters: transform reads the model that fit writes.
	for _, tc := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"backfill -c timed.yaml -i - -o -", 0, "t,c,y,f\n2024-03-01,a,1,0.5\n2024-03-02,a,0,1.0\n", "Encoded 2 rows in"},
		{"backfill -c timed.yaml -i - -o - --until 2024-03-02 --output-format jsonl", 0, `{"t":"2024-03-01","c":"a","y":1,"f":0.5}` + "\n", "1 row from --until on left out"},
		{"backfill -c timed.yaml -i - -o - --until 03/04/2024", 2, "", "event.time_format"},
		{"backfill -c timed.yaml -i - -o - --output-format xlsx", 2, "", "is not a format"},
		{"backfill -c timed.yaml -i - -o timed.yaml --output-format csv", 2, "", "also an input"},
		{"backfill -c timed.yaml -i absent.csv -o -", 1, "", "absent.csv"},
		{"backfill -c timed.yaml -i -", 2, "", "output"},
		{"fit -c plain.yaml -i - -o - --scheme full --model m.json", 0, "t,c,y,f\n2024-03-01,a,1,0.5\n2024-03-02,a,0,0.5\n", "leaks"},
		{"fit -c plain.yaml -i - -o - --folds 3", 2, "", "only to --scheme kfold"},
		{"fit -c plain.yaml -i - -o - --scheme kfold", 1, "", "2 rows cannot be split into 5 folds"},
		{"fit -c window.yaml -i - -o -", 2, "", "window.yaml:3"},
		{"transform --model m.json -i - -o - --output-format tsv", 0, "t\tc\ty\tf\n2024-03-01\ta\t1\t0.5\n2024-03-02\ta\t0\t0.5\n", "Encoded 2 rows"},
		{"transform --model plain.yaml -i - -o -", 1, "", "not a model"},
	} {
		var stdout, stderr strings.Builder
		status := execute(t.Context(), strings.Fields(tc.args), strings.NewReader(rows), &stdout, &stderr)
		if status != tc.status || stdout.String() != tc.stdout || !strings.Contains(stderr.String(), tc.stderr) {
			t.Errorf("%s: status %d\nstdout: %s\nstderr: %s", tc.args, status, &stdout, &stderr)
		}
	}
}
