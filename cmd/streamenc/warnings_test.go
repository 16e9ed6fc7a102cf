package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inFolder moves to a new folder with files given as name, content, ...
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// says runs a command that must end with a status and print all the phrases on standard error. It returns standard output.
func says(t *testing.T, args string, status int, phrases ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if got := execute(t.Context(), strings.Fields(args), strings.NewReader(""), &stdout, &stderr); got != status {
		t.Errorf("%s: status %d, want %d\n%s", args, got, status, &stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(stderr.String(), phrase) {
			t.Errorf("%s: does not say %q:\n%s", args, phrase, &stderr)
		}
	}
	return stdout.String()
}

func TestStrictFailsAndWritesNothing(t *testing.T) {
	inFolder(t, "c.yaml", "event: {where: 'op == \"c\"'}\ntargets: {y: {field: y}}\nfeatures: [{name: f, by: [c]}]\n",
		"good.csv", "op,c,y\nc,a,1\nc,a,0\n", "bad.csv", "op,c,y\nC,a,1\nC,a,0\n")
	const warning = "Warning: event.where has left out every record read (2 records); check its spelling"
	says(t, "fit -c c.yaml -i good.csv --model m.json --strict", 0)
	says(t, "backfill -c c.yaml -i bad.csv -o -", 0, warning)
	for _, command := range []string{"backfill -c c.yaml", "fit -c c.yaml --model out.json", "transform --model m.json", "report -c c.yaml"} {
		says(t, command+" -i bad.csv -o out.csv --rejects out.rejects --strict", 1, warning, "all_filtered")
		if left, _ := filepath.Glob("out*"); left != nil {
			t.Errorf("%s wrote %v", command, left)
		}
	}
}
