package logstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
)

// A pipeline's files are told apart by its name alone, and epochs order only the owners
// of one journal. So two pipelines with one name and one store, as in staging and
// production, would each take the other's files for garbage. Against that, an owner
// leaves an empty object named after its journal, and deletes nothing while it sees another's.

func (s Shard) claimPrefix() string { return s.Pipeline + "/claims/" }

// Tidy is [Files.Collect] for a store that the pipeline of that journal may not have to itself.
func (f *Files) Tidy(ctx context.Context, journalID string, now time.Time, grace time.Duration, confirm func(context.Context) error) error {
	err := f.options.Shard.claim(ctx, journalID)
	if err == nil {
		return f.Collect(ctx, now, grace, confirm)
	}
	f.counters.errors.Add(1)
	if !errors.Is(err, ErrShared) {
		return err
	}
	// What has vanished is still put back.
	const forever = time.Duration(math.MaxInt64)
	return cmp.Or(f.Collect(ctx, now, forever, confirm), err)
}

// claim leaves a journal's claim in the store. Its error wraps [ErrShared] if there is another's.
func (s Shard) claim(ctx context.Context, journalID string) error {
	claims, err := s.Store.List(ctx, s.claimPrefix())
	if err != nil {
		return fmt.Errorf("list %s/%s: %w", s.Store, s.claimPrefix(), err)
	}
	own := s.claimPrefix() + "journal-" + hex.EncodeToString([]byte(journalID))
	claimed := false
	var other string
	for _, claim := range claims {
		claimed = claimed || claim.Key == own
		// An unfinished upload of ours has a longer key.
		if !strings.HasPrefix(claim.Key, own) {
			other = claim.Key
		}
	}
	if !claimed {
		if err := s.Store.Put(ctx, own, io.NewSectionReader(strings.NewReader(""), 0, 0)); err != nil {
			return fmt.Errorf("write %s/%s: %w", s.Store, own, err)
		}
	}
	if other != "" {
		return fmt.Errorf("%w, so no old file is deleted; give each a state.store of its own. "+
			"If the other is retired, or was this one before its journal was recreated, delete %s/%s", ErrShared, s.Store, other)
	}
	return nil
}
