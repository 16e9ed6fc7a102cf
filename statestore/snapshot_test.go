package statestore_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/statestore"
)

const snapshotFixture = "testdata/snapshot-format1.bin"

var fixtureShards = []statestore.Checkpoint{
	{Meta: []byte("meta"), Segments: [][]byte{bytes.Repeat([]byte("base"), 100), []byte("delta")}},
	{Meta: []byte("second shard")},
}

func sameShards(a, b []statestore.Checkpoint) bool {
	return slices.EqualFunc(a, b, func(a, b statestore.Checkpoint) bool {
		return bytes.Equal(a.Meta, b.Meta) && slices.EqualFunc(a.Segments, b.Segments, bytes.Equal)
	})
}

func readBytes(t *testing.T, path string, content []byte) (*statestore.Snapshot, error) {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o600))
	return statestore.ReadSnapshot(path)
}

func TestSnapshotsComeBackWithADigestOfTheirContent(t *testing.T) {
	dir := t.TempDir()
	path, digests := filepath.Join(dir, "state"), map[string]bool{}
	ab, c := []byte("ab"), []byte("c")
	for i, shards := range [][]statestore.Checkpoint{
		nil,
		{{}},
		{{Meta: ab, Segments: [][]byte{c}}},
		{{Meta: []byte("a"), Segments: [][]byte{[]byte("bc")}}},
		{{Meta: ab}, {Meta: c}},
		{{Meta: noise(1, mib+1), Segments: [][]byte{{}, make([]byte, 3*mib), noise(2, 2*mib)}}, {}},
	} {
		must(t, statestore.WriteSnapshot(path, shards))
		got, err := statestore.ReadSnapshot(path)
		must(t, err)
		if !sameShards(got.Shards, shards) || digests[got.Digest] {
			t.Errorf("snapshot %d came back changed, or with another's digest", i)
		}
		digests[got.Digest] = true
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("left %v", files)
	}
}

func TestSnapshotFormat1StaysReadable(t *testing.T) {
	got, err := statestore.ReadSnapshot(snapshotFixture)
	must(t, err)
	if !sameShards(got.Shards, fixtureShards) || got.Digest != "458805b6e263c9496778fffd42e26fc0f61b2a77f9a11412eb64edefcc983ea3" {
		t.Errorf("read %v with digest %s", got.Shards, got.Digest)
	}
}

func TestABadSnapshotIsRefused(t *testing.T) {
	good, err := os.ReadFile(snapshotFixture)
	must(t, err)
	path, header := filepath.Join(t.TempDir(), "state"), len("streamenc snapshot\n")
	for i := header + 1; i < len(good); i++ {
		altered := slices.Clone(good)
		altered[i] ^= 1
		for _, content := range [][]byte{good[:i], altered, append(slices.Clone(good), 0)} {
			// In text that repeats, another offset can copy the same bytes.
			if got, err := readBytes(t, path, content); err != nil || len(content) != len(good) || !sameShards(got.Shards, fixtureShards) {
				wantErr(t, err, statestore.ErrDamaged)
			}
		}
	}
	for content, want := range map[string]string{
		"":                          "is not a snapshot",
		"card,amount\nabc,12.50\n":  "is not a snapshot",
		"streamenc snapshot\n\x03…": "has format 3 but this build reads up to 2; upgrade streamenc",
		"streamenc snapshot\n\x01\x01\x01\xff\xff\xff\xff\xff\xff\x01": "cut short or altered",
	} {
		if _, err := readBytes(t, path, []byte(content)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("reading %q: %v, want %s", content, err, want)
		}
	}
}

func TestWriteSnapshotReplacesOnlyFiles(t *testing.T) {
	dir := t.TempDir()
	if err := statestore.WriteSnapshot(dir, nil); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("writing over a folder: %v", err)
	}
	if err := statestore.WriteSnapshot(filepath.Join(dir, "absent", "state"), nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("writing into no folder: %v", err)
	}
}

// FuzzReadSnapshot checks that whatever is accepted can be written and read again.
func FuzzReadSnapshot(f *testing.F) {
	good, err := os.ReadFile(snapshotFixture)
	must(f, err)
	f.Add(good)
	path := filepath.Join(f.TempDir(), "state")
	f.Fuzz(func(t *testing.T, content []byte) {
		first, err := readBytes(t, path, content)
		if err != nil {
			return
		}
		var again bytes.Buffer
		must(t, statestore.WriteSnapshotTo(&again, first.Shards))
		second, err := readBytes(t, path, again.Bytes())
		must(t, err)
		if !sameShards(first.Shards, second.Shards) || first.Digest != second.Digest {
			t.Error("the snapshot changed when written again")
		}
	})
}
