package logstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// SnapshotFolder is that of the records of a shard's snapshots.
const SnapshotFolder = "snapshots"

const snapshotFormat = 1

// Snapshot is the record of a copy of a checkpoint that the store keeps. It is a note.
// While it is there, [Files.Collect] spares all that it lists.
type Snapshot struct {
	Format int `json:"format"`
	// Journal is the journal topic's ID, and Entry the last of its entries that the state includes.
	Journal string    `json:"journal"`
	Entry   int64     `json:"entry"`
	TakenAt time.Time `json:"taken_at"`
	// Positions means nothing to this package.
	Positions json.RawMessage `json:"positions"`
	// Pieces, end to end, are what Redis had. They are stored as files are.
	Pieces []Stored `json:"pieces"`
	// Files are the sealed ones that the checkpoint listed. They are not copied.
	Files []Stored `json:"files,omitempty"`

	// Key is the record's, once it has been written.
	Key string `json:"-"`
}

// Objects lists all that the snapshot needs.
func (s *Snapshot) Objects() []Stored { return slices.Concat(s.Pieces, s.Files) }

// Snapshots reads the records of a shard's snapshots, of whatever journal, newest
// first. Unreadable has the keys of those that are damaged or were never finished.
func (s Shard) Snapshots(ctx context.Context) (all []*Snapshot, unreadable []string, err error) {
	return s.snapshotsBeside(ctx, nil)
}

// snapshotsBeside does not read again those that are known.
func (s Shard) snapshotsBeside(ctx context.Context, known []*Snapshot) (all []*Snapshot, unreadable []string, err error) {
	notes, err := s.Notes(ctx, SnapshotFolder)
	if err != nil {
		return nil, nil, err
	}
	for _, note := range notes {
		if at := slices.IndexFunc(known, func(k *Snapshot) bool { return k.Key == note.Key }); at >= 0 {
			all = append(all, known[at])
			continue
		}
		snapshot, err := s.readSnapshot(ctx, note)
		switch {
		case errors.Is(err, ErrMissing), errors.Is(err, ErrDamaged):
			unreadable = append(unreadable, note.Key)
		case err != nil:
			return nil, nil, err
		default:
			all = append(all, snapshot)
		}
	}
	// The owners' clocks may disagree, and the journal's order cannot.
	slices.SortFunc(all, func(a, b *Snapshot) int {
		return cmp.Or(cmp.Compare(b.Entry, a.Entry), b.TakenAt.Compare(a.TakenAt), strings.Compare(b.Key, a.Key))
	})
	return all, unreadable, nil
}

func (s Shard) readSnapshot(ctx context.Context, note Object) (*Snapshot, error) {
	content, err := s.ReadNote(ctx, note)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Key: note.Key}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	// Its checksum is right, so what does not parse is a later build's, and may list files in its own way.
	if err := decoder.Decode(snapshot); err != nil || snapshot.Format != snapshotFormat {
		return nil, fmt.Errorf("snapshot %s has a format that this build cannot read; %w", s.Address(note.Key), encoder.ErrNewer)
	}
	return snapshot, nil
}

// Whole returns those of the snapshots whose objects the store has, at their sizes.
func (s Shard) Whole(ctx context.Context, snapshots []*Snapshot) ([]*Snapshot, error) {
	if len(snapshots) == 0 {
		return nil, nil
	}
	objects, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	sizes := sizesByKey(objects)
	isMissing := func(file Stored) bool { return sizes[s.Key(file)] != file.Size }
	return slices.DeleteFunc(slices.Clone(snapshots), func(snapshot *Snapshot) bool {
		return slices.ContainsFunc(snapshot.Objects(), isMissing)
	}), nil
}

// Fetch copies a whole file from the store, and then checks it against its name.
func (s Shard) Fetch(ctx context.Context, to io.Writer, file Stored) error {
	body, err := s.Store.Get(ctx, s.Key(file), 0, file.Size)
	if err == nil {
		err = copyVerified(to, body, encoder.File{Name: file.Name, Size: file.Size})
		body.Close()
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", s.address(file), err)
	}
	return nil
}

// spareSnapshots learns what the store's snapshots list, whoever took them.
func (f *Files) spareSnapshots(ctx context.Context, o *owner) error {
	f.mu.Lock()
	known := o.snapshots
	f.mu.Unlock()
	all, _, err := f.options.Shard.snapshotsBeside(ctx, known)
	if err != nil {
		f.counters.errors.Add(1)
		return err
	}
	if slices.Equal(all, known) {
		return nil
	}
	listed := map[Stored]bool{}
	for _, snapshot := range all {
		for _, file := range snapshot.Objects() {
			listed[file] = true
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	o.snapshots = all
	o.inSnapshots = listed
	return nil
}
