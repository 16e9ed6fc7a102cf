//go:build !linux

package testbed

import "os/exec"

// dieWithParent does nothing, as only Linux offers it.
func dieWithParent(*exec.Cmd) {}
