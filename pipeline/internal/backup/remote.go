package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/statestore"
)

// A seed is read as if it were on a local disk, where every failure is final. So one
// in a store is given some time to get past an outage.
const seedPatience = time.Minute

var seedBackoff = retry.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}

func readPatiently(ctx context.Context, store logstore.Store, key string, offset int64, into []byte) error {
	deadline := time.Now().Add(seedPatience)
	for failures := 0; ; failures++ {
		err := logstore.ReadRange(ctx, store, key, offset, into)
		if err == nil {
			return nil
		}
		if logstore.IsFinal(err) || time.Now().After(deadline) || !retry.Sleep(ctx, seedBackoff.After(failures)) {
			return fmt.Errorf("read %s/%s: %w", store, key, err)
		}
	}
}

// sealedContents has the files that a snapshot refers to.
type sealedContents struct{ store logstore.Shard }

func (c sealedContents) ReadFile(ctx context.Context, file statestore.File, offset int64, into []byte) error {
	return readPatiently(ctx, c.store.Store, c.store.Key(logstore.Stored(file)), offset, into)
}

// remoteFile is a snapshot file that someone has put in a bucket. A replica may read
// it for longer than any one context lasts.
type remoteFile struct {
	store logstore.Store
	key   string
}

func (f remoteFile) ReadAt(into []byte, offset int64) (int, error) {
	if err := readPatiently(context.Background(), f.store, f.key, offset, into); err != nil {
		return 0, err
	}
	return len(into), nil
}
