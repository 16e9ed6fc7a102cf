package logstore

import (
	"context"
	"errors"
	"io"
)

// Errors that no further attempt can mend.
var (
	// ErrMissing means that the store lacks an object.
	ErrMissing = errors.New("it is not in the store")
	// ErrDamaged means that the store's or the snapshot's copy has the wrong content.
	ErrDamaged = errors.New("its content is damaged")
	// ErrLost means that a file's only copy was local, and is gone or damaged. No
	// checkpoint lists such a file, so a recovery makes it again.
	ErrLost = errors.New("its only copy is lost")
	// ErrFull means that the local disk has no room, and that nothing on it can go.
	ErrFull = errors.New("the disk is full")
	// ErrShared means that some of the files under the pipeline's name may be another's.
	ErrShared = errors.New("another pipeline of the same name has used this store")
)

// IsFinal reports whether it is useless to repeat the call that failed with err.
func IsFinal(err error) bool {
	return errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrLost) ||
		errors.Is(err, ErrFull) || errors.Is(err, ErrShared)
}

// Store is a durable place for objects. A key is names with slashes between them.
// Each call is one attempt, and calls may be concurrent.
type Store interface {
	// Put stores an object durably. A reader sees all of it or none.
	Put(ctx context.Context, key string, content *io.SectionReader) error
	// Get opens a range of at least one byte. Its error wraps [ErrMissing] if there
	// is no such object, and [ErrDamaged] if that ends before the range does.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// List returns the objects directly under a prefix that ends in a slash. What
	// is left of an unfinished Put is among them, as its key, a dot and a suffix.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Delete removes an object, which may be gone already.
	Delete(ctx context.Context, key string) error
	// String is the store's address. It holds no secret.
	String() string
}

// Object is an entry of a [Store].
type Object struct {
	Key  string
	Size int64
}
