package logstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// Folder is a [Store] in a folder that all instances see. The first Put makes it.
type Folder struct {
	root string
	// seen means that the folder has been there. If it then goes, it counts as
	// unmounted and not as empty: to make it again would put files on the wrong disk.
	seen atomic.Bool
}

// NewFolder returns the store at a path.
func NewFolder(path string) *Folder { return &Folder{root: filepath.Clean(path)} }

func (f *Folder) String() string { return f.root }

func (f *Folder) locate(ctx context.Context, key string) (string, error) {
	_, err := os.Stat(f.root)
	switch {
	case err == nil:
		f.seen.Store(true)
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	case f.seen.Load():
		return "", fmt.Errorf("the folder %s has gone; mount it or make it again", f.root)
	}
	return filepath.Join(f.root, filepath.FromSlash(key)), ctx.Err()
}

// Put implements [Store].
func (f *Folder) Put(ctx context.Context, key string, content *io.SectionReader) error {
	path, err := f.locate(ctx, key)
	if err != nil {
		return err
	}
	if err := makeFolderDurably(filepath.Dir(path)); err != nil {
		return err
	}
	f.seen.Store(true)
	part, err := os.OpenFile(path+"."+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	_, err = io.CopyN(part, content, content.Size())
	if err == nil {
		err = part.Sync()
	}
	err = errors.Join(err, part.Close())
	if err == nil {
		err = os.Rename(part.Name(), path)
	}
	if err != nil {
		_ = os.Remove(part.Name()) // or else it is collected
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// makeFolderDurably is [os.MkdirAll] that survives a power cut.
func makeFolderDurably(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolderDurably(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o770); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Get implements [Store].
func (f *Folder) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	path, err := f.locate(ctx, key)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < offset+length {
		err = ErrDamaged
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// List implements [Store].
func (f *Folder) List(ctx context.Context, prefix string) ([]Object, error) {
	path, err := f.locate(ctx, prefix)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var objects []Object
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case errors.Is(err, fs.ErrNotExist): // renamed or collected since
		case err != nil:
			return nil, err
		case !info.IsDir():
			objects = append(objects, Object{Key: prefix + entry.Name(), Size: info.Size()})
		}
	}
	return objects, nil
}

// Delete implements [Store].
func (f *Folder) Delete(ctx context.Context, key string) error {
	path, err := f.locate(ctx, key)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
