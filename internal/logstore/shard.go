package logstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// Stored is a file in a store.
type Stored struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Epoch is that of the owner that uploaded it.
	Epoch int64 `json:"epoch"`
}

// Shard is one shard's part of a store. Each of its calls is one attempt.
type Shard struct {
	Store    Store
	Pipeline string
	Number   int
}

func (s Shard) prefix() string { return s.Pipeline + "/" + strconv.Itoa(s.Number) + "/" }

// Key returns a file's key in the store. The epoch in it keeps a deposed owner's
// deletion away from the same content that its successor has uploaded.
func (s Shard) Key(file Stored) string {
	return s.prefix() + strconv.FormatInt(file.Epoch, 10) + "-" + file.Name
}

// address says where a file is, for messages.
func (s Shard) address(file Stored) string { return s.Address(s.Key(file)) }

// objectName matches the last part of a key, and of an unfinished upload's.
var objectName = regexp.MustCompile(`^(\d+)-([0-9a-f]{32})(\.\w+)?$`)

// parse returns false for an object that is not ours.
func (s Shard) parse(object Object) (Stored, bool) {
	parts := objectName.FindStringSubmatch(strings.TrimPrefix(object.Key, s.prefix()))
	if parts == nil {
		return Stored{}, false
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 64)
	return Stored{Name: parts[2], Size: object.Size, Epoch: epoch}, err == nil
}

func (s Shard) list(ctx context.Context) ([]Object, error) {
	objects, err := s.Store.List(ctx, s.prefix())
	if err != nil {
		return nil, fmt.Errorf("list %s/%s: %w", s.Store, s.prefix(), err)
	}
	return objects, nil
}

func sizesByKey(objects []Object) map[string]int64 {
	sizes := make(map[string]int64, len(objects))
	for _, object := range objects {
		sizes[object.Key] = object.Size
	}
	return sizes
}

// Missing returns those of the files that the store lacks, or has at another size.
func (s Shard) Missing(ctx context.Context, files []Stored) ([]Stored, error) {
	if len(files) == 0 {
		return nil, nil
	}
	objects, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	sizes := sizesByKey(objects)
	var missing []Stored
	for _, file := range files {
		if sizes[s.Key(file)] != file.Size {
			missing = append(missing, file)
		}
	}
	return missing, nil
}

// Usage returns how much the store holds, with what waits to be collected.
func (s Shard) Usage(ctx context.Context) (count int, size int64, err error) {
	objects, err := s.list(ctx)
	for _, object := range objects {
		size += object.Size
	}
	return len(objects), size, err
}

// Probe tries all that an owner does, on a small object of its own: write, read
// a range, list and delete. The error names the first that failed.
func (s Shard) Probe(ctx context.Context) error {
	content := []byte(rand.Text())
	// With a file's kind of name, it is collected even if this process dies.
	file := Stored{Name: nameOf(content), Size: int64(len(content))}
	if err := s.Store.Put(ctx, s.Key(file), io.NewSectionReader(bytes.NewReader(content), 0, file.Size)); err != nil {
		return fmt.Errorf("write %s: %w", s.address(file), err)
	}
	failure := s.readBack(ctx, file, content)
	if err := s.Store.Delete(ctx, s.Key(file)); err != nil && failure == nil {
		return fmt.Errorf("delete %s: %w", s.address(file), err)
	}
	return failure
}

func (s Shard) readBack(ctx context.Context, file Stored, content []byte) error {
	const offset = 3
	part := make([]byte, 8)
	err := readRange(ctx, storeSource{s, file}, offset, part)
	if err == nil && !bytes.HasPrefix(content[offset:], part) {
		err = ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("read a range of %s: %w", s.address(file), err)
	}
	missing, err := s.Missing(ctx, []Stored{file})
	if len(missing) > 0 {
		return fmt.Errorf("list %s/%s: an object that was just written is left out, and listings must be up to date", s.Store, s.prefix())
	}
	return err
}
