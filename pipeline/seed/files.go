package seed

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/statestore"
)

// Sealed is the part of a loaded state that has stayed in its files.
type Sealed struct {
	Files []statestore.File
	// Contents is nil if the source only lists them, as Redis does.
	Contents statestore.Contents
}

// FilesOf lists the files that a segment of the encoder, planned now, would need.
func FilesOf(enc *encoder.Encoder) []statestore.File {
	var files []statestore.File
	for _, file := range enc.ListFiles() {
		files = append(files, statestore.File{Name: file.Name, Size: file.Size})
	}
	return files
}

// ContentsOf lets a snapshot copy an encoder's files. They must stay as they are until it is written.
func ContentsOf(files encoder.Files) statestore.Contents { return contentsOf{files} }

type contentsOf struct{ files encoder.Files }

func (c contentsOf) ReadFile(ctx context.Context, file statestore.File, offset int64, into []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// The snapshot checks each whole file against its name.
	return c.files.Read(encoder.File{Name: file.Name, Size: file.Size}, offset, into, func() bool { return true })
}

// readOnly is the [encoder.Files] of a state that is read where it was saved.
type readOnly struct {
	ctx      context.Context
	contents statestore.Contents
	files    map[string]statestore.File
}

func newReadOnly(ctx context.Context, sealed *Sealed) *readOnly {
	r := &readOnly{ctx: ctx, contents: sealed.Contents, files: make(map[string]statestore.File, len(sealed.Files))}
	for _, file := range sealed.Files {
		r.files[file.Name] = file
	}
	return r
}

func (r *readOnly) Create() (encoder.FileWriter, error) {
	return nil, errors.New("a saved state's files can only be read")
}

func (r *readOnly) Release(encoder.File) {}

func (r *readOnly) Read(file encoder.File, offset int64, into []byte, sound func() bool) error {
	if r.contents == nil {
		return statestore.ErrNoContents
	}
	if err := r.contents.ReadFile(r.ctx, r.files[file.Name], offset, into); err != nil {
		return err
	}
	if !sound() {
		return fmt.Errorf("%w: its file %s is altered near byte %d", statestore.ErrDamaged, file.Name, offset)
	}
	return nil
}

// checkListed makes sure that the segments need no file that the checkpoint lacks.
func (r *readOnly) checkListed(enc *encoder.Encoder) error {
	for _, file := range enc.ListFiles() {
		if listed, found := r.files[file.Name]; !found || listed.Size != file.Size {
			return fmt.Errorf("%w: it needs the file %s, and does not list it", encoder.ErrDamaged, file.Name)
		}
	}
	return nil
}
