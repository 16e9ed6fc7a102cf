package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/stored"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// A step points to the setup before it, which may be as old as its owner. Before the
// journal is trimmed past a setup that later steps point to, the store is given a copy.

const setupFolder = "setups"

// trimmedSetup is a note, whose name begins with the setup's offset in the journal.
type trimmedSetup struct {
	Format  int            `json:"format"`
	Journal string         `json:"journal"`
	Setup   *journal.Setup `json:"setup"`
}

var storedSetup = stored.Kind[trimmedSetup]{
	Name: "the setup", Newest: 1,
	Format:     func(s *trimmedSetup) int { return s.Format },
	WellFormed: func(s *trimmedSetup) bool { return s.Setup != nil },
}

// SaveSetup stores a copy of the setup at an offset of a journal, and reads it back.
func SaveSetup(ctx context.Context, store logstore.Shard, journalID string, offset int64, setup *journal.Setup) error {
	content, err := json.Marshal(trimmedSetup{Format: 1, Journal: journalID, Setup: setup})
	if err != nil {
		return err
	}
	key, err := store.PutNote(ctx, setupFolder, strconv.FormatInt(offset, 10), content)
	if err == nil {
		_, err = store.ReadNote(ctx, logstore.Object{Key: key, Size: int64(len(content))})
	}
	return err
}

// LoadSetup returns nil if the store has no sound copy of that setup.
func LoadSetup(ctx context.Context, store logstore.Shard, journalID string, offset int64) (*journal.Setup, error) {
	var found *journal.Setup
	err := eachSetup(ctx, store, journalID, func(at int64) bool { return at == offset }, func(_ string, setup *journal.Setup) { found = setup })
	return found, err
}

// DropSetups deletes the copies of a journal's setups before an offset.
func DropSetups(ctx context.Context, store logstore.Shard, journalID string, before int64, confirm func(context.Context) error) error {
	var keys []string
	err := eachSetup(ctx, store, journalID, func(at int64) bool { return at < before }, func(key string, _ *journal.Setup) { keys = append(keys, key) })
	if err != nil {
		return err
	}
	return deleteNotes(ctx, store, keys, confirm)
}

func eachSetup(ctx context.Context, store logstore.Shard, journalID string, wanted func(offset int64) bool, visit func(key string, setup *journal.Setup)) error {
	notes, err := store.Notes(ctx, setupFolder)
	if err != nil {
		return err
	}
	for _, note := range notes {
		label, _, _ := strings.Cut(path.Base(note.Key), "-")
		offset, err := strconv.ParseInt(label, 10, 64)
		if err != nil || !wanted(offset) {
			continue
		}
		content, err := store.ReadNote(ctx, note)
		if errors.Is(err, logstore.ErrMissing) || errors.Is(err, logstore.ErrDamaged) {
			continue
		}
		if err != nil {
			return err
		}
		saved, err := storedSetup.Decode(content)
		if err != nil {
			return fmt.Errorf("read %s: %w", store.Address(note.Key), err)
		}
		if layout.SameTopic(saved.Journal, journalID) {
			visit(note.Key, saved.Setup)
		}
	}
	return nil
}
