//go:build linux || darwin

package logstore

import (
	"errors"
	"os"
	"syscall"
)

// lockFolder takes a lock that ends when its file is closed or the process dies.
// It is on the folder itself, since a lock file could be deleted from under it.
func lockFolder(path string, wait bool) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if !wait {
		how |= syscall.LOCK_NB
	}
	err = syscall.EINTR
	for errors.Is(err, syscall.EINTR) {
		err = syscall.Flock(int(folder.Fd()), how)
	}
	if err != nil {
		folder.Close()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return folder, nil
}

// FreeSpace returns the bytes that this user can still write on a path's disk.
func FreeSpace(path string) (int64, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(path, &disk); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), nil
}
