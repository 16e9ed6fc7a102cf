// Package examples_test runs the commands in the examples' READMEs.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	prompt       = regexp.MustCompile(`(?m)^\$ `)
	longNumber   = regexp.MustCompile(`\d+\.\d{10,}`)
)

// rounded drops the last digits of doubles, which may differ between architectures.
func rounded(text string) string {
	return longNumber.ReplaceAllStringFunc(text, func(digits string) string {
		number, _ := strconv.ParseFloat(digits, 64)
		return strconv.FormatFloat(number, 'f', 8, 64)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func TestCommandsPrintWhatTheReadmeShows(t *testing.T) {
	binary, err := testbed.Build("cmd/streamenc", t.TempDir())
	must(t, err)
	t.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	servers, err := testbed.Start(false)
	must(t, err)
	t.Cleanup(servers.Close)
	t.Setenv("KAFKA", servers.Kafka)
	t.Setenv("REGISTRY", servers.Registry)
	t.Setenv("REDIS", servers.Redis)
	for example, writesFiles := range map[string]bool{"fraud": true, "card-fraud": true, "churn": true, "demand": true, "chained": false, "debezium": false, "library": false} {
		t.Run(example, func(t *testing.T) {
			dir := example
			if writesFiles {
				dir = t.TempDir()
				must(t, os.CopyFS(dir, os.DirFS(example)))
			}
			blocks := consoleBlock.FindAllStringSubmatch(read(t, example, "README.md"), -1)
			if len(blocks) == 0 {
				t.Fatal("the README has no commands")
			}
			for _, block := range blocks {
				for _, step := range prompt.Split(block[1], -1)[1:] {
					line, want, _ := strings.Cut(step, "\n")
					var stderr strings.Builder
					cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
					cmd.Dir, cmd.Stderr = dir, &stderr
					if got, err := cmd.Output(); err != nil || rounded(string(got)) != rounded(want) {
						t.Fatalf("%s: %v\n%s\nprinted:\n%s\nthe README shows:\n%s", line, err, &stderr, got, want)
					}
				}
			}
		})
	}
}

func TestTheDataIsTheGenerators(t *testing.T) {
	dir := t.TempDir()
	generator, err := testbed.Build("examples/generate", dir)
	must(t, err)
	for _, example := range []string{"fraud", "card-fraud", "churn", "demand"} {
		must(t, os.Mkdir(filepath.Join(dir, example), 0o700))
	}
	cmd := exec.CommandContext(t.Context(), generator)
	cmd.Dir = dir
	must(t, cmd.Run())
	for _, file := range []string{"fraud/payments.csv", "fraud/chargebacks.csv", "card-fraud/payments.csv", "card-fraud/disputes.csv", "churn/customers.csv", "demand/sales.csv"} {
		if read(t, dir, file) != read(t, file) {
			t.Errorf("%s differs from what go run ./generate writes", file)
		}
	}
}
