package encoder

import (
	"errors"
	"fmt"
	"io"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// ErrFiles is wrapped by the error of an encoder that could not write or read one
// of its files. It wraps what [Files] returned too. Such an encoder may be half
// way through an event: it takes nothing more, and must be dropped.
var ErrFiles = errors.New("the encoder cannot use its files")

// File is an immutable part of an encoder's logs.
type File struct {
	// Name is the XXH3-128 of the content, as 32 hexadecimal digits in lower case.
	Name string
	Size int64
}

// Files keeps one encoder's files. The encoder calls it only from within its own
// methods, and waits for each answer. Any error is final, so waiting and trying
// again is up to the implementation.
type Files interface {
	// Create begins a file. Several may be under way at once.
	Create() (FileWriter, error)
	// Read fills into from an offset, and returns nil only if sound then returns
	// true. If it has another copy of the file, it should try that before it fails.
	Read(file File, offset int64, into []byte, sound func() bool) error
	// Release says that the encoder no longer lists a file. Its earlier checkpoints
	// may, and it may commit the same content again.
	Release(file File)
}

// FileWriter is a file that is being written. Exactly one of Commit and Abort ends
// it, unless the encoder is dropped first.
type FileWriter interface {
	io.Writer
	// Commit makes the file readable. One with that name may exist already.
	Commit(file File) error
	Abort()
}

// FileStats is the size of the part of the state that is in files.
type FileStats struct {
	Count int
	Bytes int64
}

// UseFiles gives the encoder the place that has the files that it lists. [Load]
// reads none of them. They are needed from the first call that looks at a log.
func (e *Encoder) UseFiles(files Files) {
	e.sealer.interrupt()
	e.shelf.Store = store{files}
}

// ListFiles returns the files that the state is in, each once and in order of name.
// A segment planned now needs exactly these.
func (e *Encoder) ListFiles() []File {
	var files []File
	for _, ref := range e.shelf.Held() {
		files = append(files, File(ref))
	}
	return files
}

// Err returns the failure, wrapping [ErrFiles], that has ended the encoder, or nil.
// Check it after a method that returns no error, before using what that gave.
func (e *Encoder) Err() error {
	if err := e.shelf.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrFiles, err)
	}
	return nil
}

// store is Files in the terms of package sealed.
type store struct{ files Files }

func (s store) Create() (sealed.Draft, error) {
	w, err := s.files.Create()
	return draft{w}, err
}

func (s store) Read(file sealed.Ref, offset int64, into []byte, sound func() bool) error {
	return s.files.Read(File(file), offset, into, sound)
}

func (s store) Release(file sealed.Ref) { s.files.Release(File(file)) }

type draft struct{ FileWriter }

func (d draft) Commit(file sealed.Ref) error { return d.FileWriter.Commit(File(file)) }
