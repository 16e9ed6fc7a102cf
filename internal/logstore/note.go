package logstore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
)

// A note is a small object in a folder beside a shard's files. Its key ends with its
// checksum, so no write changes what a key holds.

func noteSuffix(content []byte) string { return "-" + nameOf(content)[:16] }

// Address says where one of the store's objects is, as a user would write it.
func (s Shard) Address(key string) string { return s.Store.String() + "/" + key }

// PutNote stores a note whose name begins with label, which must have no dot. It returns the key.
func (s Shard) PutNote(ctx context.Context, folder, label string, content []byte) (string, error) {
	key := s.prefix() + folder + "/" + label + noteSuffix(content)
	if err := s.Store.Put(ctx, key, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))); err != nil {
		return "", fmt.Errorf("write %s: %w", s.Address(key), err)
	}
	return key, nil
}

// Notes lists a folder, with what is left of unfinished writes.
func (s Shard) Notes(ctx context.Context, folder string) ([]Object, error) {
	prefix := s.prefix() + folder + "/"
	objects, err := s.Store.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", s.Address(prefix), err)
	}
	return objects, nil
}

// ReadNote returns a note's content. Its error wraps [ErrMissing] if the note has been
// deleted or was never finished, and [ErrDamaged] if it is not what was written.
func (s Shard) ReadNote(ctx context.Context, note Object) ([]byte, error) {
	content, err := s.readNote(ctx, note)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.Address(note.Key), err)
	}
	return content, nil
}

func (s Shard) readNote(ctx context.Context, note Object) ([]byte, error) {
	if strings.Contains(path.Base(note.Key), ".") {
		return nil, ErrMissing
	}
	content := make([]byte, note.Size)
	if err := ReadRange(ctx, s.Store, note.Key, 0, content); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(note.Key, noteSuffix(content)) {
		return nil, ErrDamaged
	}
	return content, nil
}

// DeleteNote removes a note, which may be gone already.
func (s Shard) DeleteNote(ctx context.Context, key string) error {
	if err := s.Store.Delete(ctx, key); err != nil {
		return fmt.Errorf("delete %s: %w", s.Address(key), err)
	}
	return nil
}

// ReadRange makes one attempt to fill into from an object. It does not check the bytes.
func ReadRange(ctx context.Context, store Store, key string, offset int64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	body, err := store.Get(ctx, key, offset, int64(len(into)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, into)
	return err
}
