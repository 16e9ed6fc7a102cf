// Command meter runs a command, passes SIGTERM on to it, and then prints its
// output and a last line with its seconds, its CPU seconds and its peak resident bytes.
//
// It exists because Linux starts a child's peak at its parent's. Started by the
// benchmark itself, every contender would seem as large as the benchmark.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	cmd, began := exec.Command(os.Args[1], os.Args[2:]...), time.Now()
	child, err := testbed.StartProcess(cmd)
	if err != nil {
		log.Fatal(err)
	}
	go func() { child.Signal(<-signals) }()
	status, err := child.Wait(time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	took, state := time.Since(began), cmd.ProcessState
	fmt.Fprint(os.Stderr, child.Stderr())
	fmt.Printf("%s\n%g %g %d\n", child.Stdout(), took.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss<<10)
	os.Exit(status)
}
