package statestore_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/streamenc/streamenc/statestore"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// compressible is one that Redis in this process keeps in little memory, and whose chunks all differ.
func compressible(size int) []byte {
	data := make([]byte, size)
	for at := 0; at < size; at += mib {
		data[at] = byte(at / mib)
	}
	return data
}

func TestEverySourceHoldsOnlyAFewChunks(t *testing.T) {
	const size = 96 * mib
	s, path := newServer(t), filepath.Join(t.TempDir(), "state")
	base := statestore.Update{Meta: []byte("meta"), Keep: 1, Compressed: new(statestore.Compressed)}
	_, err := base.Compressed.Write(compressible(size))
	must(t, err)
	must(t, s.store().Save(t.Context(), 1, base))
	must(t, statestore.SaveSnapshot(t.Context(), path, []statestore.Source{s.store()}))
	file, err := statestore.OpenSnapshot(path)
	must(t, err)

	for name, source := range map[string]statestore.Source{"update": base, "redis": s.store(), "file": file.Shard(0)} {
		before, read := liveHeap(), 0
		must(t, source.Read(t.Context(), func(stream statestore.Stream) error {
			for segment, err := range stream.Segments {
				must(t, err)
				for piece := make([]byte, mib); read < int(segment.Size); read += mib {
					_, err := io.ReadFull(segment, piece)
					must(t, err)
					if piece[0] != byte(read/mib) {
						t.Fatalf("%s: chunk %d is out of place", name, read/mib)
					}
					if read == size-mib && liveHeap()-before > size/3 {
						t.Errorf("%s holds %d MiB at the end of a segment of %d", name, (liveHeap()-before)/mib, size/mib)
					}
				}
			}
			return nil
		}))
		if read != size {
			t.Errorf("%s gave %d bytes", name, read)
		}
	}
}

func TestACompressedSegmentIsSavedAsThePlainOneIs(t *testing.T) {
	for _, size := range []int{0, 1, mib, 2*mib + 7} {
		data, s := noise(3, size), newServer(t)
		must(t, s.store().Save(t.Context(), 1, statestore.Update{Segment: data, Keep: 1}))
		want := slices.Sorted(slices.Values(s.chunks()))
		must(t, s.FlushAll(t.Context()).Err())

		compressed := new(statestore.Compressed)
		for piece := range slices.Chunk(data, 300_001) {
			_, err := compressed.Write(piece)
			must(t, err)
		}
		must(t, s.store().Save(t.Context(), 1, statestore.Update{Compressed: compressed, Keep: 1}))
		got, err := s.store().Load(t.Context())
		must(t, err)
		if !bytes.Equal(got.Segments[0], data) || !slices.Equal(slices.Sorted(slices.Values(s.chunks())), want) {
			t.Errorf("a segment of %d bytes came back changed, or in other chunks", size)
		}
	}
}

func TestOpeningASnapshotReadsNoContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	must(t, statestore.WriteSnapshot(path, []statestore.Checkpoint{{Meta: []byte("one")}, {Meta: []byte("two"), Segments: [][]byte{noise(1, 2*mib)}}}))
	whole, err := statestore.ReadSnapshot(path)
	must(t, err)
	content, err := os.ReadFile(path)
	must(t, err)
	content[mib/2] ^= 1
	must(t, os.WriteFile(path, content, 0o600))

	file, err := statestore.OpenSnapshot(path)
	must(t, err)
	meta, err := file.Meta(1)
	if err != nil || string(meta) != "two" || file.Digest != whole.Digest || file.Shards() != 2 {
		t.Errorf("opened %+v, with the meta %q and %v", file, meta, err)
	}
	// The damage is in another shard, and is found even if its reader fails first.
	wantErr(t, file.Shard(0).Read(t.Context(), func(statestore.Stream) error { return errors.New("no sense") }), statestore.ErrDamaged)

	must(t, os.WriteFile(path, content[:mib], 0o600))
	_, err = statestore.OpenSnapshot(path)
	wantErr(t, err, statestore.ErrDamaged)
}

func TestASnapshotThatIsReplacedIsNotTakenForTheOld(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	must(t, statestore.WriteSnapshot(path, []statestore.Checkpoint{{Meta: []byte("old")}}))
	file, err := statestore.OpenSnapshot(path)
	must(t, err)
	must(t, statestore.WriteSnapshot(path, []statestore.Checkpoint{{Meta: []byte("new")}}))
	if _, err := statestore.Collect(t.Context(), file.Shard(0)); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("error = %v", err)
	}
}

func TestASnapshotComesThroughAPipe(t *testing.T) {
	content, err := os.ReadFile(snapshotFixture)
	must(t, err)
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	go func() { _ = os.WriteFile(path, content, 0o600) }()
	got, err := statestore.ReadSnapshot(path)
	must(t, err)
	if !sameShards(got.Shards, fixtureShards) {
		t.Errorf("read %v", got.Shards)
	}
}

func TestASnapshotFollowsALiveOwner(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	owner := s.store()
	must(t, owner.Save(ctx, 1, update("a", 1)))
	var once sync.Once
	segment := s.chunkOf("a")
	reader := s.store(func(cmd redis.Cmder, send func() error) error {
		var err error
		if cmd.Name() == "get" && cmd.Args()[1] == segment {
			once.Do(func() { err = owner.Save(ctx, 1, update("b", 1)) })
		}
		return errors.Join(err, send())
	})
	var sent bytes.Buffer
	must(t, statestore.SendSnapshot(ctx, &sent, []statestore.Source{reader}))
	got, err := readBytes(t, filepath.Join(t.TempDir(), "state"), sent.Bytes())
	must(t, err)
	if len(got.Shards) != 1 || describe(got.Shards[0]) != "B: b" {
		t.Errorf("the snapshot has %v", got.Shards)
	}
}
