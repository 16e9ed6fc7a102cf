package statestore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/statestore"
)

// inMemory is the contents of files, by name.
type inMemory map[string][]byte

func (m inMemory) ReadFile(_ context.Context, file statestore.File, offset int64, into []byte) error {
	copy(into, m[file.Name][offset:])
	return nil
}

func fileOf(content []byte, epoch int64) statestore.File {
	return statestore.File{Name: fmt.Sprintf("%x", xxh3.Hash128(content).Bytes()), Size: int64(len(content)), Epoch: epoch}
}

func withFiles(c statestore.Checkpoint, contents ...[]byte) statestore.Checkpoint {
	all := inMemory{}
	for _, content := range contents {
		file := fileOf(content, 7)
		all[file.Name] = content
		c.Files = append(c.Files, file)
	}
	c.Contents = all
	return c
}

func wantFiles(t *testing.T, c statestore.Checkpoint, contents ...[]byte) {
	t.Helper()
	if len(c.Files) != len(contents) {
		t.Fatalf("%d files are listed, want %d", len(c.Files), len(contents))
	}
	for i, want := range contents {
		half := len(want) / 2
		got := make([]byte, len(want))
		must(t, c.Contents.ReadFile(t.Context(), c.Files[i], int64(half), got[half:]))
		must(t, c.Contents.ReadFile(t.Context(), c.Files[i], 0, got[:half]))
		if c.Files[i] != fileOf(want, 0) || !bytes.Equal(got, want) {
			t.Errorf("file %d came back changed, as %+v", i, c.Files[i])
		}
	}
}

var (
	firstFile  = []byte("the first file")
	secondFile = []byte("and the second")
)

func TestRedisListsFilesInFormat2AndOnlyThen(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	var chunksSent atomic.Int64
	store := s.store(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if _, hasBytes := cmd.Args()[len(cmd.Args())-1].([]byte); hasBytes && err == nil {
			chunksSent.Add(1)
		}
		return err
	})
	first, second := fileOf(firstFile, 1), fileOf(secondFile, 2)
	for i, step := range []struct {
		files          []statestore.File
		format, chunks int64
	}{
		{nil, 1, 2},
		{[]statestore.File{first}, 2, 3},
		// The meta and the segment are sent, and the same list is not.
		{[]statestore.File{first}, 2, 2},
		{[]statestore.File{first, second}, 2, 3},
		{nil, 1, 2},
	} {
		u := update(fmt.Sprint("segment", i), min(i+1, 2))
		u.Files = step.files
		must(t, store.Save(ctx, 2, u))
		got, err := s.store().Load(ctx)
		must(t, err)
		info, err := s.store().Info(ctx)
		must(t, err)
		if !slices.Equal(got.Files, step.files) || info.Files != len(step.files) || info.FileBytes != int64(14*len(step.files)) {
			t.Errorf("save %d lists %v, and its info is %+v", i, got.Files, info)
		}
		manifest := s.HGet(ctx, head, "manifest").Val()
		if sent := chunksSent.Swap(0); sent != step.chunks || !strings.Contains(manifest, fmt.Sprintf(`"format":%d`, step.format)) {
			t.Errorf("save %d sent %d chunks and the manifest %s, want %+v", i, sent, manifest, step)
		}
	}
	s.want("SEGMENT4: segment3 segment4")
}

func TestALostListOfFilesIsDamageAndIsSentAgain(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	store := s.store()
	u := update("a", 1)
	u.Files = []statestore.File{fileOf(firstFile, 1)}
	must(t, store.Save(ctx, 1, u))
	for _, chunk := range s.chunks() {
		must(t, s.Del(ctx, chunk).Err())
		_, err := s.store().Load(ctx)
		wantErr(t, err, statestore.ErrDamaged)
		wantErr(t, store.Check(ctx, 1), statestore.ErrNeedBase)
		must(t, store.Save(ctx, 1, u))
		must(t, store.Check(ctx, 1))
	}
}

func TestOnlyTheOwnerOfTheStoredCheckpointIsConfirmed(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	old, heir := s.store(), s.store()
	must(t, old.Save(ctx, 1, update("a", 1)))
	must(t, old.Confirm(ctx, 1))

	_, err := heir.Load(ctx)
	must(t, err)
	must(t, heir.Claim(ctx, 2))
	wantErr(t, old.Confirm(ctx, 1), statestore.ErrFenced)
	wantErr(t, heir.Confirm(ctx, 2), statestore.ErrNeedBase)

	must(t, heir.Save(ctx, 2, update("b", 2)))
	must(t, heir.Confirm(ctx, 2))
	must(t, s.FlushAll(ctx).Err())
	wantErr(t, old.Confirm(ctx, 1), statestore.ErrNeedBase)
}

func TestRedisFormat2StaysReadable(t *testing.T) {
	s := newServer(t)
	fixture, err := os.ReadFile("testdata/redis-format2.json")
	must(t, err)
	var d dump
	must(t, json.Unmarshal(fixture, &d))
	s.restore(d)
	got, err := s.store().Load(t.Context())
	must(t, err)
	if describe(*got) != "DELTA: base delta" || !slices.Equal(got.Files, []statestore.File{fileOf(firstFile, 1), fileOf(secondFile, 300)}) {
		t.Errorf("loaded %q with %v", describe(*got), got.Files)
	}
}

const filesFixture = "testdata/snapshot-format2.bin"

func TestSnapshotFormat2StaysReadable(t *testing.T) {
	got, err := statestore.ReadSnapshot(filesFixture)
	must(t, err)
	if !sameShards(got.Shards, fixtureShards) || got.Digest != "0028a51d9e6dd4d63468fcb12743521f329d55e08ae87f0feca5d462cd570eb7" {
		t.Errorf("read %v with digest %s", got.Shards, got.Digest)
	}
	wantFiles(t, got.Shards[0])
	wantFiles(t, got.Shards[1], firstFile, secondFile)
}

func TestASnapshotWithoutFilesIsWrittenAsTheReleaseWroteIt(t *testing.T) {
	var written bytes.Buffer
	must(t, statestore.WriteSnapshotTo(&written, fixtureShards))
	got, err := readBytes(t, filepath.Join(t.TempDir(), "state"), written.Bytes())
	must(t, err)
	released, err := statestore.OpenSnapshot(snapshotFixture)
	must(t, err)
	if !bytes.HasPrefix(written.Bytes(), []byte("streamenc snapshot\n\x01")) || got.Digest != released.Digest {
		t.Errorf("wrote %q", written.Bytes())
	}
}

func TestASnapshotCarriesEachShardsFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	large := noise(3, 9*mib)
	shards := []statestore.Checkpoint{withFiles(fixtureShards[0], large, firstFile), withFiles(fixtureShards[1], secondFile)}
	must(t, statestore.WriteSnapshot(path, shards))
	file, err := statestore.OpenSnapshot(path)
	must(t, err)
	meta, err := file.Meta(1)
	must(t, err)
	if string(meta) != "second shard" {
		t.Errorf("the second meta is %q", meta)
	}

	copied := filepath.Join(t.TempDir(), "copy")
	must(t, statestore.SaveSnapshot(t.Context(), copied, []statestore.Source{file.Shard(0), file.Shard(1)}))
	got, err := statestore.ReadSnapshot(copied)
	must(t, err)
	if !sameShards(got.Shards, shards) || got.Digest != file.Digest {
		t.Error("the copy differs")
	}
	wantFiles(t, got.Shards[0], large, firstFile)
	wantFiles(t, got.Shards[1], secondFile)
}

func TestLoadingASnapshotReadsNoneOfItsFiles(t *testing.T) {
	good, err := os.ReadFile(filesFixture)
	must(t, err)
	path := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(path, bytes.Replace(good, firstFile, bytes.ToUpper(firstFile), 1), 0o600))
	file, err := statestore.OpenSnapshot(path)
	must(t, err)
	_, err = statestore.Collect(t.Context(), file.Shard(1))
	must(t, err)
	wantErr(t, file.CheckFiles(t.Context(), 1), statestore.ErrDamaged)
}

func TestASnapshotWithFilesIsRefusedIfCutOrAltered(t *testing.T) {
	good, err := os.ReadFile(filesFixture)
	must(t, err)
	path := filepath.Join(t.TempDir(), "state")
	for i := len("streamenc snapshot\n") + 1; i < len(good); i++ {
		_, err := readBytes(t, path, good[:i])
		wantErr(t, err, statestore.ErrDamaged)
		altered := slices.Clone(good)
		altered[i] ^= 1
		got, err := readBytes(t, path, altered)
		if err != nil {
			wantErr(t, err, statestore.ErrDamaged)
			continue
		}
		// In text that repeats, another offset can copy the same bytes.
		if !sameShards(got.Shards, fixtureShards) {
			t.Fatalf("a change to byte %d went unseen", i)
		}
		wantFiles(t, got.Shards[1], firstFile, secondFile)
	}
}

func TestNoSnapshotIsWrittenOfFilesThatAreAbsentOrAltered(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	shard := withFiles(fixtureShards[0], firstFile)
	shard.Contents = inMemory{shard.Files[0].Name: secondFile}
	wantErr(t, statestore.WriteSnapshot(path, []statestore.Checkpoint{shard}), statestore.ErrDamaged)
	shard.Contents = nil
	wantErr(t, statestore.WriteSnapshot(path, []statestore.Checkpoint{shard}), statestore.ErrNoContents)
	_, err := os.Stat(path)
	wantErr(t, err, os.ErrNotExist)
}
