package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func outputOf(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := execute(t.Context(), args, strings.NewReader(""), &stdout, &stderr); status != 0 {
		t.Fatalf("%q exits %d: %s", args, status, stderr.String())
	}
	return stdout.String()
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	call := regexp.MustCompile(`streamenc ([^|>#&\n]*)`)
	for _, cmd := range newRootCommand().Commands() {
		if help := outputOf(t, cmd.Name(), "--help"); !strings.Contains(help, "Examples:") || !strings.Contains(cmd.Example, "streamenc "+cmd.Name()) {
			t.Errorf("%s shows no example of itself", cmd.Name())
		}
		for _, example := range call.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			called, args, err := newRootCommand().Find(strings.Fields(example[1]))
			if err == nil {
				err = called.ParseFlags(args)
			}
			if err == nil {
				err = called.ValidateRequiredFlags()
			}
			if err == nil {
				err = called.ValidateArgs(called.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestVersion(t *testing.T) {
	got := outputOf(t, "version")
	if !regexp.MustCompile(`^streamenc version \S+ go\S+ \w+/\w+\n$`).MatchString(got) || got != outputOf(t, "--version") {
		t.Errorf("version prints %q, and --version %q", got, outputOf(t, "--version"))
	}
}

func TestCompletion(t *testing.T) {
	config := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(config, []byte("features: [{name: f, kind: count, by: [merchant.id]}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	// The scripts call the binary with __complete and the words so far.
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if !strings.Contains(outputOf(t, "completion", shell), "__complete") {
			t.Errorf("there is no script for %s", shell)
		}
	}
	for want, words := range map[string][]string{
		"backfill":     {"back"},
		"--until-end":  {"run", "-c", config, "--un"},
		"yaml":         {"check", "-c", ""},
		"kfold":        {"fit", "--scheme", ""},
		"parquet":      {"backfill", "--output-format", ""},
		"warn":         {"run", "--log-level", ""},
		"merchant.id=": {"explain", "-c", config, ""},
	} {
		if got := outputOf(t, append([]string{"__completeNoDesc"}, words...)...); !slices.Contains(strings.Fields(got), want) {
			t.Errorf("%q completes to %q, without %s", words, got, want)
		}
	}
}
