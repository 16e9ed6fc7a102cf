package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

func TestTheWalkThroughPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	// Its names are fixed, so it has servers of its own, as with streamenc dev.
	servers, err := testbed.Start(false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	s := newSceneOn(t, servers)
	page := s.Text("../docs/walkthrough.md")
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```\n\n```text\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(steps) == 0 || len(steps) != strings.Count(page, "```sh") {
		t.Fatal("each block of commands must be followed by its output")
	}
	for _, step := range steps {
		var said strings.Builder
		cmd := exec.CommandContext(s.Context(), "bash", "-euo", "pipefail", "-c", step[1])
		cmd.Dir, cmd.Stderr = s.Dir, &said
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"),
			"KAFKA="+servers.Kafka, "REGISTRY="+servers.Registry, "REDIS="+servers.Redis)
		if printed, err := cmd.Output(); err != nil || string(printed) != step[2] {
			t.Errorf("%s\nprints (error: %v)\n%s\nand on standard error\n%s", step[1], err, printed, &said)
		}
	}
}
