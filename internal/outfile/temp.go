package outfile

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// temps has the names of the process's temporary files, for [RemoveAllBeforeExit].
var temps = struct {
	sync.Mutex
	names map[string]bool
}{names: map[string]bool{}}

func createTemp(folder string, mode fs.FileMode) (*os.File, error) {
	temps.Lock()
	defer temps.Unlock()
	f, err := os.OpenFile(filepath.Join(folder, ".streamenc-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, inFolder(folder, err)
	}
	temps.names[f.Name()] = true
	return f, nil
}

// NamedScratch returns a private file in TMPDIR that can be opened again by its
// name. The caller must [Discard] it.
func NamedScratch() (*os.File, error) {
	f, err := createTemp(os.TempDir(), 0o600)
	if err != nil {
		return nil, noScratch(err)
	}
	return f, nil
}

func noScratch(err error) error {
	return fmt.Errorf("cannot make a temporary file in %w; set TMPDIR to a folder on a disk with room", err)
}

// Scratch is [NamedScratch] for a file that is used only while it is open.
func Scratch() (*os.File, error) {
	f, err := NamedScratch()
	if err == nil {
		// Where an open file can lose its name, not even a kill leaves it behind.
		_ = os.Remove(f.Name())
	}
	return f, err
}

// Discard closes and removes a temporary file, which may be closed or gone already.
func Discard(f *os.File) {
	_ = f.Close()
	temps.Lock()
	defer temps.Unlock()
	_ = os.Remove(f.Name())
	delete(temps.names, f.Name())
}

// ScratchFolder makes a private folder in TMPDIR. The caller must [DiscardFolder] it.
func ScratchFolder() (string, error) {
	temps.Lock()
	defer temps.Unlock()
	name := filepath.Join(os.TempDir(), ".streamenc-"+rand.Text())
	if err := os.Mkdir(name, 0o700); err != nil {
		return "", noScratch(inFolder(os.TempDir(), err))
	}
	temps.names[name] = true
	return name, nil
}

// DiscardFolder removes a temporary folder with all that is in it.
func DiscardFolder(name string) {
	temps.Lock()
	defer temps.Unlock()
	_ = os.RemoveAll(name)
	delete(temps.names, name)
}

// RemoveAllBeforeExit is for a process that must end without unwinding. From
// then on, any call that would make a temporary file blocks.
func RemoveAllBeforeExit() {
	temps.Lock()
	for name := range temps.names {
		// A folder's user is still running, and may add a file as it is emptied.
		for range 3 {
			if os.RemoveAll(name) == nil {
				break
			}
		}
	}
}
