package inspect

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/connect"
)

// checkState reports whether a checkpoint's files could be read.
func (k *checker) checkState(ctx context.Context) bool {
	if !k.config.HasState() {
		return true
	}
	k.checkStateDir()
	return k.checkStore(ctx)
}

// checkStateDir does not open a cache, since that would tidy the caches of stopped instances.
func (k *checker) checkStateDir() {
	const subject = "state.dir"
	dir := k.config.State.Dir
	folder := nearestExisting(dir)
	probe, err := os.CreateTemp(folder, ".streamenc-")
	if err == nil {
		_, err = probe.WriteString("probe")
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		k.add(Error, subject, "cannot write to %s: %v; give a local folder that this user can write", dir, err)
		return
	}
	verdict := "can be written"
	if folder != dir {
		verdict = "can be created"
	}
	if free, err := logstore.FreeSpace(folder); err == nil {
		k.freeDisk = &free
		verdict += ", and has " + Size(free) + " free"
	}
	k.add(OK, subject, "%s %s", dir, verdict)
}

// nearestExisting returns the path, or the folder in which a run would begin to create it.
func nearestExisting(path string) string {
	for {
		_, err := os.Stat(path)
		parent := filepath.Dir(path)
		if !errors.Is(err, fs.ErrNotExist) || parent == path {
			return path
		}
		path = parent
	}
}

func (k *checker) checkStore(ctx context.Context) bool {
	const subject = "state.store"
	c := k.config
	store, err := connect.StateStore(ctx, c)
	if !k.passes(subject, err) {
		return false
	}
	var count int
	var bytes int64
	for number := range c.Shards {
		shardCount, shardBytes, err := probeStore(ctx, logstore.Shard{Store: store, Pipeline: c.Name, Number: number})
		if err != nil {
			return k.passes(subject, connect.StateStoreFailure(ctx, c, err))
		}
		count += shardCount
		bytes += shardBytes
	}
	k.add(OK, subject, "%s can be written, read, listed and deleted from; it has %s of this pipeline's, in %d files", c.State.Store, Size(bytes), count)
	return true
}

func probeStore(ctx context.Context, shard logstore.Shard) (count int, bytes int64, err error) {
	// Each of the two lists all of the shard's files, which may be a great many.
	ctx, cancel := context.WithTimeout(ctx, recoveryLimit)
	defer cancel()
	if err := shard.Probe(ctx); err != nil {
		return 0, 0, err
	}
	return shard.Usage(ctx)
}
