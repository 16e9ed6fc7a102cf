package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

const grace = time.Hour

func confirmed(context.Context) error { return nil }

// owner is one epoch of a shard.
type owner struct {
	*testing.T
	store   logstore.Shard
	files   *logstore.Files
	journal string
	now     time.Time
}

func newStore() logstore.Shard { return logstore.Shard{Store: logstore.NewMemory(), Pipeline: "risk"} }

func newOwner(t *testing.T, store logstore.Shard, journalID string, epoch int64) *owner {
	o := &owner{T: t, store: store, journal: journalID, now: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	var err error
	o.files, err = logstore.Open(t.Context(), logstore.Options{Dir: t.TempDir(), Shard: store, Log: slog.New(slog.DiscardHandler)})
	o.must(err)
	t.Cleanup(func() { _ = o.files.Close() })
	o.files.Own(epoch)
	return o
}

func (o *owner) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *owner) seal(content string) encoder.File {
	file := encoder.File{Name: fmt.Sprintf("%x", xxh3.HashString128(content).Bytes()), Size: int64(len(content))}
	w, err := o.files.Create()
	o.must(err)
	_, err = io.WriteString(w, content)
	o.must(err)
	o.must(w.Commit(file))
	return file
}

// save returns a checkpoint that lists the files.
func (o *owner) save(entry int64, segment []byte, files ...encoder.File) statestore.Checkpoint {
	pin := o.files.Pin(files)
	stored, err := pin.Upload(o.Context())
	o.must(err)
	pin.Saved()
	meta, err := seed.Meta{Progress: &seed.Progress{Journal: o.journal, Entry: entry, NextAt: 2 * entry, Setup: journal.Setup{Shards: 1}}}.Marshal()
	o.must(err)
	checkpoint := statestore.Checkpoint{Meta: meta, Segments: [][]byte{segment}}
	for _, file := range stored {
		checkpoint.Files = append(checkpoint.Files, statestore.File(file))
	}
	return checkpoint
}

// try takes a snapshot, and calls meanwhile between the copy and its proof.
func (o *owner) try(checkpoint statestore.Checkpoint, meanwhile func(*backup.Snapshot)) (*backup.Snapshot, error) {
	draft := o.files.Draft()
	defer draft.Release()
	meta, err := seed.ParseMeta(checkpoint.Meta)
	o.must(err)
	o.now = o.now.Add(time.Minute)
	s, err := backup.Copy(o.Context(), draft, checkpoint, meta.Entry, o.now)
	o.must(err)
	meanwhile(s)
	if err := s.Prove(o.Context(), draft, backup.Proven{}); err != nil {
		return nil, err
	}
	return s, draft.Publish(o.Context(), s.Snapshot)
}

func (o *owner) take(entry int64) *backup.Snapshot {
	o.Helper()
	s, err := o.try(o.save(entry, fmt.Append(nil, "the state after ", entry)), func(*backup.Snapshot) {})
	o.must(err)
	return s
}

// collect lets the grace of all that is unlisted pass.
func (o *owner) collect() {
	for range 2 {
		o.now = o.now.Add(grace)
		o.must(o.files.Collect(o.Context(), o.now, grace, confirmed))
	}
}

func (o *owner) overwrite(key string, size int64) {
	o.must(o.store.Store.Put(o.Context(), key, io.NewSectionReader(bytes.NewReader(make([]byte, size)), 0, size)))
}

func (o *owner) wantWhole(entries ...int64) {
	o.Helper()
	listing, err := backup.List(o.Context(), o.store, o.journal)
	o.must(err)
	var got []int64
	for _, s := range listing.Whole() {
		got = append(got, s.Entry)
	}
	if !slices.Equal(got, entries) {
		o.Fatalf("the whole snapshots are of the entries %d, want %d", got, entries)
	}
}

func (o *owner) wantObjects(want int) {
	o.Helper()
	got, _, err := o.store.Usage(o.Context())
	o.must(err)
	if got != want {
		o.Fatalf("the store has %d files and pieces, want %d", got, want)
	}
}

func TestALargeCheckpointComesBackFromItsPieces(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	segment := make([]byte, 2*backup.PieceSize+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(segment)
	s, err := o.try(o.save(7, segment), func(*backup.Snapshot) {})
	o.must(err)
	got, err := statestore.Collect(t.Context(), s)
	o.must(err)
	if len(s.Pieces) != 3 || !bytes.Equal(got.Segments[0], segment) {
		t.Fatalf("%d pieces gave %d bytes that differ from the %d stored", len(s.Pieces), len(got.Segments[0]), len(segment))
	}

	o.store.Store.(*logstore.Memory).SetDown(true)
	if _, err := statestore.Collect(t.Context(), s); !errors.As(err, new(*statestore.UnreachableError)) {
		t.Errorf("an outage gives %v", err)
	}
	o.store.Store.(*logstore.Memory).SetDown(false)
	o.overwrite(o.store.Key(s.Pieces[1]), s.Pieces[1].Size)
	if _, err := statestore.Collect(t.Context(), s); !errors.Is(err, statestore.ErrDamaged) {
		t.Errorf("a damaged piece gives %v", err)
	}
}

func TestASnapshotThatDoesNotReadBackIsNotKept(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	file := o.seal("rows")
	checkpoint := o.save(1, []byte("state"), file)
	damageFile := func(s *backup.Snapshot) { o.overwrite(o.store.Key(s.Files[0]), file.Size) }
	if _, err := o.try(checkpoint, func(s *backup.Snapshot) { o.overwrite(o.store.Key(s.Pieces[0]), s.Pieces[0].Size) }); !errors.Is(err, statestore.ErrDamaged) {
		t.Errorf("a damaged piece gives %v", err)
	}
	o.wantWhole()

	if _, err := o.try(checkpoint, damageFile); err != nil {
		t.Errorf("a damaged file that the disk has gives %v", err)
	}
	o.files.Release(file)
	if _, err := o.try(checkpoint, damageFile); !errors.Is(err, logstore.ErrDamaged) || !strings.Contains(err.Error(), file.Name) {
		t.Errorf("a damaged file with no other copy gives %v", err)
	}
	o.wantWhole(1)
}

func TestAFileStaysUntilNoSnapshotHasListedItForTheGrace(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	file := o.seal("rows")
	_, err := o.try(o.save(1, []byte("state"), file), func(*backup.Snapshot) {
		o.files.Release(file)
		o.save(2, nil)
		o.collect()
	})
	o.must(err)

	heir := newOwner(t, o.store, "a", 3)
	newest := heir.take(3)
	heir.collect()
	heir.wantWhole(3, 1)
	heir.wantObjects(3)

	_, err = backup.Prune(t.Context(), newest, 1, confirmed)
	heir.must(err)
	heir.must(heir.files.Collect(t.Context(), heir.now, grace, confirmed))
	heir.wantObjects(3)
	heir.collect()
	heir.wantObjects(1)
	heir.wantWhole(3)
}

func TestPruningCountsOnlyThisOwnersWholeSnapshots(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	namesake := newOwner(t, o.store, "b", 1)
	namesake.take(1)
	o.take(1)
	o.take(2)
	o.must(o.store.Store.Delete(t.Context(), o.store.Key(o.take(3).Pieces[0])))
	taken := o.take(4)
	newOwner(t, o.store, "a", 5).take(5)

	_, err := backup.Prune(t.Context(), taken, 2, func(context.Context) error { return statestore.ErrFenced })
	if !errors.Is(err, statestore.ErrFenced) {
		t.Errorf("a deposed owner gets %v", err)
	}
	o.wantWhole(5, 4, 2, 1)

	oldest, err := backup.Prune(t.Context(), taken, 2, confirmed)
	o.must(err)
	o.wantWhole(5, 4, 2)
	namesake.wantWhole(1)
	if oldest.Entry != 2 {
		t.Errorf("the journal would be trimmed to entry %d", oldest.Entry)
	}
}

func TestALaterBuildsSnapshotStopsAllDeleting(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	file := o.seal("rows")
	o.save(1, nil, file)
	o.files.Release(file)
	o.save(2, nil)
	_, err := o.store.PutNote(t.Context(), logstore.SnapshotFolder, "20260102T030405Z", []byte(`{"format": 2}`))
	o.must(err)
	for _, now := range []time.Time{o.now, o.now.Add(grace)} {
		if err := o.files.Collect(t.Context(), now, grace, confirmed); !errors.Is(err, encoder.ErrNewer) {
			t.Errorf("collecting gives %v", err)
		}
	}
	o.wantObjects(1)
}

func TestASeedThatCannotServeIsRefused(t *testing.T) {
	o := newOwner(t, newStore(), "a", 1)
	mine := o.take(1)
	newOwner(t, o.store, "b", 1).take(2)
	buckets := func(string) (logstore.Store, error) { return o.store.Store, nil }
	for _, c := range []struct {
		address string
		shards  int
		want    string
	}{
		{"s3://bucket/risk", 1, "two pipelines of one name"},
		{"s3://bucket/other", 1, "has no snapshot of shard 0"},
		{"s3://bucket/" + mine.Key, 2, "is one shard's"},
		{"s3://key:hunter2@bucket/risk", 1, "state.secret_key"},
		{"https://key:hunter2@bucket/risk", 1, "state.endpoint"},
	} {
		_, err := backup.OpenSeed(t.Context(), &config.Config{Name: "heir", Shards: c.shards}, buckets, c.address, 0)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", c.address, err, c.want)
		}
	}
	o.store.Store.(*logstore.Memory).SetDown(true)
	_, err := backup.OpenSeed(t.Context(), &config.Config{Name: "heir", Shards: 1}, buckets, "s3://bucket/"+mine.Key, 0)
	if !errors.As(err, new(*statestore.UnreachableError)) {
		t.Errorf("an outage gives %v, and a takeover would not try again", err)
	}
}

func TestFormat1StillOpens(t *testing.T) {
	store := logstore.Shard{Store: logstore.NewFolder("testdata/format1"), Pipeline: "risk"}
	o := &owner{T: t}
	file, err := backup.OpenSeed(t.Context(), &config.Config{Name: "risk", Shards: 1}, nil, "testdata/format1", 0)
	o.must(err)
	o.must(file.CheckFiles(t.Context()))
	got, err := statestore.Collect(t.Context(), file)
	o.must(err)
	// A journal has the digests of the seeds that it has adopted.
	const digest = "384d25dbd3400cf1c786638ecd6e03256160871fdf514967ca978112ca1bbdca"
	if string(got.Segments[0]) != "the state after 7" || len(got.Files) != 1 || file.Digest != digest {
		t.Errorf("the snapshot has the digest %s, the files %v and the segments %q", file.Digest, got.Files, got.Segments)
	}
	setup, err := backup.LoadSetup(t.Context(), store, "a", 4)
	o.must(err)
	if setup == nil || setup.InputPartitions != 3 {
		t.Errorf("the setup is %+v", setup)
	}
}
