// Package e2e tests the built binary against servers: embedded ones by
// default, real ones with STREAMENC_E2E=real (make e2e), or those named by
// STREAMENC_E2E_KAFKA, _REGISTRY and _REDIS (make servers).
//
// A test makes a [scene], which has names and a folder of its own:
//
//	s := newScene(t)
//	config := s.Config(features + live + "  output_key: card\n")
//	s.CreateTopic(s.Input, 6)
//	payments := s.Schema(s.Input, avsc)
//	s.Produce(payments.Record("key", map[string]any{"card": "a"}))
//	s.MustRun("run", "-c", config, "--until-end")
//	first := s.Decode(s.Read(s.Output)[0])
package e2e

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

var (
	binary string
	// shared serves all tests at once, so none may break it; see [newSceneOn].
	shared *testbed.Servers
)

func TestMain(m *testing.M) {
	status, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
	}
	os.Exit(status)
}

// widenParallel runs at least four tests at once, since they mostly wait. A -parallel that is given stands.
func widenParallel() error {
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		return err
	}
	flag.Parse()
	return nil
}

func runTests(m *testing.M) (int, error) {
	if err := widenParallel(); err != nil {
		return 1, err
	}
	dir, err := os.MkdirTemp("", "streamenc-e2e-")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	if binary, err = testbed.Build("cmd/streamenc", dir); err != nil {
		return 1, err
	}
	if shared, err = testbed.FromEnvironment(); err != nil {
		return 1, err
	}
	defer shared.Close()
	defer func() {
		if sharedS3.server != nil {
			sharedS3.server.Close()
		}
	}()
	fmt.Println("e2e servers:", shared) // CI looks for this line
	return m.Run(), nil
}
