package logstore

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
)

// Draft is a snapshot that an owner is taking. An owner has one at a time.
//
// All that it holds is spared until [Draft.Release], and for the grace after that.
// So the collection that could first delete any of it has seen the record, if one
// was written. A crash before that leaves only pieces that nothing lists.
type Draft struct {
	files *Files
	owner *owner
}

// Draft must follow [Files.Own].
func (f *Files) Draft() *Draft {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &Draft{f, f.owner}
}

// Shard is where the snapshot goes.
func (d *Draft) Shard() Shard { return d.files.options.Shard }

// Hold spares files that the checkpoint lists now, and may soon not.
func (d *Draft) Hold(files ...Stored) {
	d.files.mu.Lock()
	defer d.files.mu.Unlock()
	for _, file := range files {
		d.owner.drafted[file] = true
		delete(d.owner.unlistedSince, file)
	}
}

// PutPiece makes one attempt to store a piece of the snapshot, and holds it.
func (d *Draft) PutPiece(ctx context.Context, content []byte) (Stored, error) {
	piece := Stored{Name: nameOf(content), Size: int64(len(content)), Epoch: d.owner.epoch}
	d.Hold(piece)
	shard := d.Shard()
	// An older snapshot may have had the same piece, which is just being deleted.
	err := d.files.exclusively(ctx, piece.Name, func() error {
		return shard.Store.Put(ctx, shard.Key(piece), io.NewSectionReader(bytes.NewReader(content), 0, piece.Size))
	})
	if err != nil {
		return Stored{}, fmt.Errorf("upload %s: %w", shard.address(piece), err)
	}
	d.files.counters.uploaded.Add(piece.Size)
	return piece, nil
}

// Mend uploads a file over its damaged copy in the store, and reports whether it did.
func (d *Draft) Mend(ctx context.Context, file Stored) bool {
	f, shard := d.files, d.Shard()
	f.mu.Lock()
	e := f.entries[file.Name]
	f.mu.Unlock()
	return e != nil && f.withVerified(e, func(content io.ReaderAt) error {
		return shard.Store.Put(ctx, shard.Key(file), io.NewSectionReader(content, 0, file.Size))
	}) == nil
}

// Publish writes the snapshot's record, reads it back, and sets its Key.
func (d *Draft) Publish(ctx context.Context, snapshot *Snapshot) error {
	snapshot.Format = snapshotFormat
	content, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	key, err := d.Shard().PutNote(ctx, SnapshotFolder, snapshot.TakenAt.UTC().Format("20060102T150405Z"), content)
	if err != nil {
		return err
	}
	snapshot.Key = key
	_, err = d.Shard().ReadNote(ctx, Object{Key: key, Size: int64(len(content))})
	return err
}

// Release ends the draft. It may be called again.
func (d *Draft) Release() {
	d.files.mu.Lock()
	defer d.files.mu.Unlock()
	clear(d.owner.drafted)
}
