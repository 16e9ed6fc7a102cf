package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

// patience bounds every wait. It is long because CI machines are busy.
const patience = 3 * time.Minute

// live is the part of a config that runs it on a scene's servers and topics.
// It ends inside kafka:, so that a test can append keys to that.
const live = `
name: ${NAME}
redis:
  url: ${REDIS}
  checkpoint_every: ${CHECKPOINT_EVERY:-200ms}
kafka:
  brokers: ["${KAFKA}"]
  schema_registry: ${REGISTRY}
  input: ${NAME}-in
  output: ${NAME}-out
  session_timeout: ${SESSION_TIMEOUT:-2s}
`

// scene is one test's pipeline. Its methods fail the test on any error.
type scene struct {
	t       testing.TB
	Servers *testbed.Servers
	// Name is unique. The topics are those that the live config gives.
	Name, Input, Output, Rejected, Journal string
	// Binary is the program that Start runs: this build, unless a test changes it.
	Binary string
	// Dir is the binary's working directory.
	Dir string
	// Env is added to the binary's environment. It starts with NAME, KAFKA,
	// REGISTRY and REDIS; change one to put a proxy in between.
	Env map[string]string
	// Store is set by UseBucket and UseFolder, and S3 by the first.
	Store place
	S3    *testbed.S3

	codecs sync.Map // schema ID to *goavro.Codec
}

func newScene(t testing.TB) *scene { return newSceneOn(t, shared) }

// newSceneOn uses servers of the test's own, which it may break, such as those
// of testbed.Start(testbed.Real()).
func newSceneOn(t testing.TB, servers *testbed.Servers) *scene {
	name := "e2e-" + strings.ToLower(rand.Text()[:10])
	return &scene{
		t: t, Servers: servers, Binary: binary, Dir: t.TempDir(),
		Name: name, Input: name + "-in", Output: name + "-out", Rejected: name + "-rejected", Journal: name + "-journal",
		Env: map[string]string{"NAME": name, "KAFKA": servers.Kafka, "REGISTRY": servers.Registry, "REDIS": servers.Redis},
	}
}

// Must fails the test on an error.
func (s *scene) Must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

// Write puts a file in the scene's folder, and returns its path.
func (s *scene) Write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	s.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Config writes a config to a new file, and returns its path.
func (s *scene) Config(yaml string) string {
	s.t.Helper()
	return s.Write("config-"+rand.Text()[:6]+".yaml", yaml)
}

// Eventually waits until a condition holds.
func (s *scene) Eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// instance is a run of the binary. Kill, Signal, Stdout and Stderr come from [testbed.Process].
type instance struct {
	*testbed.Process
	scene *scene
}

// Start runs the binary in the background. It is killed when the test ends,
// and its last output is shown if the test has failed.
func (s *scene) Start(args ...string) instance {
	s.t.Helper()
	cmd := exec.Command(s.Binary, args...)
	cmd.Dir, cmd.Env = s.Dir, os.Environ()
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	process, err := testbed.StartProcess(cmd)
	s.Must(err)
	s.t.Cleanup(func() {
		process.Kill()
		if s.t.Failed() {
			s.t.Logf("%s %s:\n%s", filepath.Base(cmd.Path), strings.Join(args, " "), process.Tail())
		}
	})
	return instance{process, s}
}

// Run runs the binary to its end, and fails the test unless it exits with status.
func (s *scene) Run(status int, args ...string) instance {
	s.t.Helper()
	i := s.Start(args...)
	i.WantExit(status)
	return i
}

// MustRun is Run for a command that should succeed.
func (s *scene) MustRun(args ...string) instance {
	s.t.Helper()
	return s.Run(0, args...)
}

// WantExit waits for the end, and fails the test on another exit status.
func (i instance) WantExit(status int) {
	i.scene.t.Helper()
	got, err := i.Wait(patience)
	if i.scene.Must(err); got != status {
		i.scene.t.Fatalf("exit status %d, want %d", got, status)
	}
}

// Stop sends SIGTERM and expects a clean exit.
func (i instance) Stop() {
	i.scene.t.Helper()
	i.Signal(syscall.SIGTERM)
	i.WantExit(0)
}

// WantLog waits until standard error holds some text, and fails the test if
// the process ends without it.
func (i instance) WantLog(text string) {
	i.scene.t.Helper()
	i.scene.Eventually("the log to say "+text, func() bool { return i.Exited() || strings.Contains(i.Stderr(), text) })
	if !strings.Contains(i.Stderr(), text) {
		i.scene.t.Fatalf("streamenc ended without saying %q", text)
	}
}

// WantVerifiedEvents checks that a verify has compared n events.
func (i instance) WantVerifiedEvents(n int) {
	i.scene.t.Helper()
	if !strings.HasPrefix(strings.ReplaceAll(i.Stdout(), ",", ""), fmt.Sprintf("verified: %d event", n)) {
		i.scene.t.Fatalf("verify said %q, want %d events", i.Stdout(), n)
	}
}
