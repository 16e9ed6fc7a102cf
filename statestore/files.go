package statestore

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
)

// File is an immutable file that a checkpoint's segments refer to. Redis has only
// the list of them. A snapshot has their bytes too.
type File struct {
	// Name is the XXH3-128 of the content, as 32 hexadecimal digits in lower case.
	Name string
	Size int64
	// Epoch is that of the owner that put the file in the pipeline's store. It is 0 in a snapshot.
	Epoch int64
}

// Contents has the bytes of a checkpoint's files. It is safe for concurrent use.
type Contents interface {
	// ReadFile fills into from an offset. It does not check the bytes.
	ReadFile(ctx context.Context, file File, offset int64, into []byte) error
}

// ErrNoContents means that a checkpoint's files are needed, and that nothing says where they are.
var ErrNoContents = errors.New("part of the state is in files; give the config the state section that the pipeline runs with")

// WithContents returns a source whose files are read from contents, unless it has them itself.
func WithContents(source Source, contents Contents) Source { return sourceWith{source, contents} }

type sourceWith struct {
	source   Source
	contents Contents
}

func (s sourceWith) Read(ctx context.Context, use func(Stream) error) error {
	return s.source.Read(ctx, func(stream Stream) error {
		if stream.Contents == nil {
			stream.Contents = s.contents
		}
		return use(stream)
	})
}

func totalSize(files []File) int64 {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	return total
}

// nameSize is that of a file's name in a stored list.
const nameSize = 16

// marshalFiles returns each file's name in binary, then its size and epoch as uvarints.
func marshalFiles(files []File) ([]byte, error) {
	var list []byte
	for _, file := range files {
		name, err := hex.DecodeString(file.Name)
		if err != nil || len(name) != nameSize {
			return nil, fmt.Errorf("a file is named %q, which is not a checksum", file.Name)
		}
		list = append(list, name...)
		list = binary.AppendUvarint(list, uint64(file.Size))
		list = binary.AppendUvarint(list, uint64(file.Epoch))
	}
	return list, nil
}

var errListDamaged = fmt.Errorf("%w: the list of files is corrupt", ErrDamaged)

func parseFiles(list []byte) ([]File, error) {
	var files []File
	for len(list) > 0 {
		if len(list) < nameSize {
			return nil, errListDamaged
		}
		file := File{Name: hex.EncodeToString(list[:nameSize])}
		list = list[nameSize:]
		for _, field := range []*int64{&file.Size, &file.Epoch} {
			value, length := binary.Uvarint(list)
			if length <= 0 || value > math.MaxInt64 {
				return nil, errListDamaged
			}
			*field = int64(value)
			list = list[length:]
		}
		files = append(files, file)
	}
	return files, nil
}
