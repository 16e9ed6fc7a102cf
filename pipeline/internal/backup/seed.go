package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Buckets returns the whole of a bucket as a store, on the server of the config's state section.
type Buckets func(name string) (logstore.Store, error)

// recordAddress splits the address of one snapshot into its pipeline's, its shard and the rest.
var recordAddress = regexp.MustCompile(`^(.+)/(\d+)/(` + logstore.SnapshotFolder + `/\d{8}T\d{6}Z-[0-9a-f]{16})$`)

// OpenSeed finds a shard's part of what --seed names. In a folder or a bucket, that is one of:
//
//   - a snapshot file;
//   - STORE/NAME/SHARD/snapshots/ID, one of the snapshots that a pipeline keeps;
//   - STORE/NAME, the newest of them for each shard. NAME may be left out if it is the config's.
func OpenSeed(ctx context.Context, c *config.Config, buckets Buckets, address string, shard int) (*seed.File, error) {
	o := opening{config: c, address: address, shard: shard}
	if strings.HasPrefix(address, "s3://") && buckets != nil {
		return o.inBucket(ctx, buckets)
	}
	if strings.Contains(address, "://") {
		return nil, errors.New("--seed is neither a path nor s3://BUCKET/KEY; for any S3-compatible server write s3://, and put its URL in state.endpoint")
	}
	whole, err := filepath.Abs(address)
	if err != nil {
		return nil, err
	}
	pipeline := whole
	if parts := recordAddress.FindStringSubmatch(whole); parts != nil {
		pipeline = parts[1]
	} else if info, err := os.Stat(whole); err != nil || !info.IsDir() {
		return seed.Open(address, shard, c.Shards)
	}
	root := filepath.Dir(pipeline)
	return o.kept(ctx, logstore.NewFolder(root), strings.TrimLeft(strings.TrimPrefix(whole, root), "/"))
}

// opening is one call of [OpenSeed].
type opening struct {
	config  *config.Config
	address string
	shard   int
}

func (o opening) inBucket(ctx context.Context, buckets Buckets) (*seed.File, error) {
	// The address is not shown, as it might hold a key.
	if strings.ContainsAny(o.address, "@?") {
		return nil, errors.New("--seed is not s3://BUCKET/KEY; the server goes in state.endpoint, and keys in state.access_key and state.secret_key")
	}
	name, key, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(o.address, "s3://"), "/"), "/")
	store, err := buckets(name)
	if err != nil {
		return nil, err
	}
	if key == "" || recordAddress.MatchString(key) {
		return o.kept(ctx, store, key)
	}
	folder, _ := path.Split(key)
	objects, err := store.List(ctx, folder)
	if err != nil {
		return nil, o.unreachable(err)
	}
	at := slices.IndexFunc(objects, func(object logstore.Object) bool { return object.Key == key })
	if at < 0 {
		return o.kept(ctx, store, key)
	}
	return seed.OpenAt(o.address, io.NewSectionReader(remoteFile{store, key}, 0, objects[at].Size), o.shard, o.config.Shards)
}

// unreachable lets a takeover try again. At the start, the same failure ends the run.
func (o opening) unreachable(err error) error {
	if errors.Is(err, encoder.ErrNewer) {
		return err
	}
	return &statestore.UnreachableError{
		Err: fmt.Errorf("read the seed %s: %w; check the address, and that the state section's server and keys can read it", o.address, err),
	}
}

// kept opens the snapshot that a key names, or the newest under it.
func (o opening) kept(ctx context.Context, store logstore.Store, key string) (*seed.File, error) {
	if parts := recordAddress.FindStringSubmatch(key); parts != nil {
		return o.named(ctx, logstore.Shard{Store: store, Pipeline: parts[1], Number: o.shard}, key, parts[2])
	}
	for _, pipeline := range []string{key, path.Join(key, o.config.Name)} {
		if pipeline == "" {
			continue
		}
		listing, err := list(ctx, logstore.Shard{Store: store, Pipeline: pipeline, Number: o.shard}, func(*logstore.Snapshot) bool { return true })
		if err != nil {
			return nil, o.unreachable(err)
		}
		if len(listing.Snapshots) > 0 {
			return o.newest(listing.Snapshots)
		}
	}
	return nil, fmt.Errorf("the seed %s is no snapshot file, and has no snapshot of shard %d; give a file, or STORE/NAME of a pipeline that has taken one", o.address, o.shard)
}

func (o opening) named(ctx context.Context, store logstore.Shard, key, shard string) (*seed.File, error) {
	if o.config.Shards > 1 || shard != strconv.Itoa(o.shard) {
		return nil, fmt.Errorf("the seed %s is one shard's, and cannot serve a pipeline of several; give %s, for the newest of each", o.address, store.Address(store.Pipeline))
	}
	listing, err := list(ctx, store, func(record *logstore.Snapshot) bool { return record.Key == key })
	switch {
	case err != nil:
		return nil, o.unreachable(err)
	case slices.Contains(listing.Unreadable, key):
		return nil, fmt.Errorf("the seed %s is damaged; name another", o.address)
	case len(listing.Snapshots) == 0:
		return nil, fmt.Errorf("the seed %s is not there, and only the last state.snapshots.keep are kept; name another, or remove --seed if it has been adopted", o.address)
	}
	return o.asSeed(listing.Snapshots[0])
}

func (o opening) newest(snapshots []*Snapshot) (*seed.File, error) {
	newest := snapshots[0]
	if slices.ContainsFunc(snapshots, func(s *Snapshot) bool { return !layout.SameTopic(s.Journal, newest.Journal) }) {
		return nil, fmt.Errorf("the seed %s has the snapshots of two pipelines of one name; name one snapshot, such as %s, or delete the other pipeline's", o.address, newest.Address())
	}
	file, err := o.asSeed(newest)
	if err != nil {
		return nil, err
	}
	file.Series = seriesOf(newest)
	return file, nil
}

func (o opening) asSeed(s *Snapshot) (*seed.File, error) {
	if made := s.Meta.Setup.Shards; made != o.config.Shards {
		return nil, &seed.CountError{Path: s.Address(), Shards: made, Wanted: o.config.Shards}
	}
	if !s.Whole {
		return nil, fmt.Errorf("the store lacks some of the objects of snapshot %s; restore them, or name an older snapshot", s.Address())
	}
	// The record's name has its checksum, and so stands for all of the snapshot.
	digest := fmt.Sprintf("%.24x", sha256.Sum256([]byte(path.Base(s.Key)))) + seriesOf(s)
	return seed.Kept(s.Address(), digest, s.Positions, s.SealedFiles(), s), nil
}

// seriesOf is the end of the digests of all snapshots of one journal.
func seriesOf(s *Snapshot) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Journal))) }
