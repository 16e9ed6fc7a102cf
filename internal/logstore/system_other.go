//go:build !linux && !darwin

package logstore

import (
	"errors"
	"os"
)

func lockFolder(string, bool) (*os.File, error) {
	return nil, errors.New("state.dir works only on Linux and macOS")
}

// FreeSpace is not known on this system.
func FreeSpace(string) (int64, error) { return 0, errors.ErrUnsupported }
