package encoder

import (
	"errors"
	"io"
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

// Sealing says when rows move from memory to files. No value depends on it.
type Sealing struct {
	// KeepRows is how many of each log's newest rows stay in memory.
	KeepRows int64
	// FileRows is how many rows are sealed at a time. It is rounded up to a page of 512.
	FileRows int64
}

// DefaultSealing keeps about 20 MB of each log in memory, and writes files of about 1 MB.
var DefaultSealing = Sealing{KeepRows: 1 << 18, FileRows: 1 << 16}

// UseFiles gives the encoder the place that has the files that it lists. [Load]
// reads none of them. They are needed from the first call that looks at a log.
func (e *Encoder) UseFiles(files Files) {}

// StartSealing makes the encoder keep the older rows of its logs in files: open
// events, windows, delayed labels and the ids for Dedupe. It seals what is due at
// once, and from then on a little with each event. It needs [Encoder.UseFiles].
func (e *Encoder) StartSealing(s Sealing) error { return nil }

// Unseal reads all sealed rows back into memory, and ends the sealing. The encoder
// then lists no files, and its next segment is full and has the format that it
// would have had without them.
func (e *Encoder) Unseal() error { return nil }

// ListFiles returns the files that the state is in, each once and in order of name.
// A segment planned now needs exactly these.
func (e *Encoder) ListFiles() []File { return nil }

// Err returns the failure, wrapping [ErrFiles], that has ended the encoder, or nil.
// Check it after a method that returns no error, before using what that gave.
func (e *Encoder) Err() error { return nil }

// FileStats is the size of the part of the state that is in files.
type FileStats struct {
	Count int
	Bytes int64
}
