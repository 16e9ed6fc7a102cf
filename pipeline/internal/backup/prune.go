package backup

import (
	"context"
	"fmt"

	"github.com/streamenc/streamenc/internal/logstore"
)

// Prune deletes the records of a journal's snapshots that are older than keep whole
// ones, and returns the oldest that is left. Their objects go after the grace.
//
// Taken is the caller's newest. One of a later entry is a successor's, and is neither
// counted nor deleted. Confirm returns nil only if the caller still owns the shard.
func Prune(ctx context.Context, taken *Snapshot, keep int, confirm func(context.Context) error) (*Snapshot, error) {
	store := taken.store
	listing, err := List(ctx, store, taken.Journal)
	if err != nil {
		return nil, err
	}
	oldest := taken
	var surplus []string
	for _, s := range listing.Snapshots {
		switch {
		case s.Entry > taken.Entry:
		case keep == 0 && s.Key != taken.Key:
			surplus = append(surplus, s.Key)
		case s.Whole && keep > 0:
			oldest = s
			keep--
		case s.Entry < oldest.Entry:
			// Its files may yet be restored.
			oldest = s
		}
	}
	// A key begins with its time. A recent one may be a write that is under way.
	for _, key := range listing.Unreadable {
		if key < oldest.Key {
			surplus = append(surplus, key)
		}
	}
	return oldest, deleteNotes(ctx, store, surplus, confirm)
}

func deleteNotes(ctx context.Context, store logstore.Shard, keys []string, confirm func(context.Context) error) error {
	for _, key := range keys {
		if err := confirm(ctx); err != nil {
			return fmt.Errorf("confirm the shard's ownership before deleting %s: %w", store.Address(key), err)
		}
		if err := store.DeleteNote(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
