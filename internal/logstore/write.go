package logstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/streamenc/streamenc/encoder"
)

// writer is a local file that has no name yet.
type writer struct {
	files *Files
	// root is the folder that it was begun in.
	root *os.Root
	name string
	file *os.File
	size int64
}

// Create implements [encoder.Files].
func (f *Files) Create() (encoder.FileWriter, error) {
	var w *writer
	err := f.withRoom(func() (err error) {
		w, err = f.begin()
		return err
	})
	if err != nil {
		return nil, err
	}
	return sealer{w}, nil
}

func (f *Files) begin() (*writer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	w, err := f.beginInFolder()
	if errors.Is(err, fs.ErrNotExist) && f.folder.root != nil {
		f.loseFolder()
		return f.beginInFolder()
	}
	return w, err
}

func (f *Files) beginInFolder() (*writer, error) {
	if f.folder.root == nil {
		if err := f.folder.acquire(); err != nil {
			return nil, err
		}
		// It may be the cache of an instance that has stopped since we opened ours.
		f.folder.clearLeftovers()
	}
	w := &writer{files: f, root: f.folder.root, name: "part-" + rand.Text()}
	var err error
	w.file, err = w.root.OpenFile(w.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("make a file in %s: %w", f.folder.place(), err)
	}
	return w, nil
}

// loseFolder gives up a folder that has been deleted. The next file makes a new one.
func (f *Files) loseFolder() {
	f.options.Log.Warn("the folder of the state's files has gone; making it again", "folder", f.folder.place())
	f.counters.errors.Add(1)
	for _, e := range f.entries {
		f.forgetLocal(e)
	}
	f.folder.release()
}

// Write is one attempt, and writes all of data or none.
func (w *writer) Write(data []byte) (int, error) {
	if err := w.reserve(int64(len(data))); err != nil {
		return 0, err
	}
	if _, err := w.file.WriteAt(data, w.size); err != nil {
		_ = w.reserve(-int64(len(data)))
		return 0, err
	}
	w.size += int64(len(data))
	return len(data), nil
}

// reserve counts bytes as used, or with a negative number as free again.
func (w *writer) reserve(size int64) error {
	f := w.files
	f.mu.Lock()
	defer f.mu.Unlock()
	limit := f.options.DiskLimit
	switch {
	case w.root != f.folder.root: // commit reports that
	case size > 0 && limit > 0 && f.options.Disk.used.Load()+size > limit:
		return syscall.ENOSPC
	default:
		f.folder.grow(size)
	}
	return nil
}

// becomeLocal makes what was written an entry's local copy. The caller holds the lock.
func (w *writer) becomeLocal(e *entry) error {
	f := w.files
	err := fs.ErrNotExist
	if w.root == f.folder.root {
		err = w.root.Rename(w.name, e.Name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return f.lost(e.Name, errors.New("it was deleted while it was being written"))
	}
	if err != nil {
		return err
	}
	if e.local {
		f.forgetLocal(e)
		f.folder.grow(-e.Size)
	}
	e.local = true
	f.open.add(e, w.file)
	w.file = nil
	return nil
}

// Abort does nothing once the file has its name.
func (w *writer) Abort() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
		_ = w.root.Remove(w.name) // or else the next run does
		_ = w.reserve(-w.size)
	}
}

// sealer is the encoder's writer. It makes room when the disk is full.
type sealer struct{ *writer }

func (s sealer) Write(data []byte) (n int, err error) {
	err = s.files.withRoom(func() (err error) {
		n, err = s.writer.Write(data)
		return err
	})
	return n, err
}

func (s sealer) Commit(file encoder.File) error {
	defer s.Abort()
	if file.Size != s.size || !contentName.MatchString(file.Name) {
		return fmt.Errorf("%d bytes cannot be the file %q of %d", s.size, file.Name, file.Size)
	}
	f := s.files
	return f.withRoom(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		e := f.entry(file)
		if err := s.becomeLocal(e); err != nil {
			f.dropIfUnused(e)
			return err
		}
		e.listed = true
		f.touch(e)
		f.wakeUploads()
		return nil
	})
}
