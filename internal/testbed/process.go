package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// Process is a child whose output is kept. On Linux it dies with this
// process, even if this one is killed or times out.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr capture
	done           chan struct{}
}

// capture is a buffer that may be read while a child writes to it.
type capture struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// StartProcess starts cmd, and takes over its standard output and error.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		defer close(p.done)
		// To the kernel the parent is the thread, so it must last as long as the child.
		runtime.LockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Process.Wait reports the status
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal such as SIGTERM, SIGSTOP or SIGCONT, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process with SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, or -1 after a signal. It kills a process that
// outlasts the timeout, and returns an error.
func (p *Process) Wait(timeout time.Duration) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		p.Kill()
		return -1, fmt.Errorf("%s was still running after %v", filepath.Base(p.cmd.Path), timeout)
	}
}

// Tail returns the last lines of both outputs, for a failure's message.
func (p *Process) Tail() string {
	last := func(text string) string {
		lines := strings.SplitAfter(text, "\n")
		return strings.Join(lines[max(0, len(lines)-40):], "")
	}
	return last(p.Stdout()) + last(p.Stderr())
}

// Build compiles a main package of this module into dir, and returns the binary's path.
func Build(pkg, dir string) (string, error) {
	binary := filepath.Join(dir, filepath.Base(pkg))
	// Tables for debuggers take much of the linker's time, and stack traces do not need them.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "github.com/streamenc/streamenc/"+pkg)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("build %s: %w", pkg, err), errors.New(string(output)))
	}
	return binary, nil
}
