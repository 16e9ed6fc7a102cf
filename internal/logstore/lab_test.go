package logstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's kind, unless that is nil, and some of its words.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("error = %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error = %v\n   want %s in it", err, word)
		}
	}
}

const fileSize = 1000

// sample is a file with its content.
type sample struct {
	encoder.File
	content []byte
}

// samples returns the same distinct files each time.
func samples(count int) []sample {
	all := make([]sample, count)
	random := rand.NewChaCha8([32]byte{})
	for i := range all {
		content := make([]byte, fileSize)
		_, _ = random.Read(content)
		all[i] = sample{encoder.File{Name: fmt.Sprintf("%x", xxh3.Hash128(content).Bytes()), Size: fileSize}, content}
	}
	return all
}

func section(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func (s sample) sealIn(files *logstore.Files) error {
	w, err := files.Create()
	if err != nil {
		return err
	}
	if _, err := w.Write(s.content); err != nil {
		w.Abort()
		return err
	}
	return w.Commit(s.File)
}

// The part of a file that readFrom reads.
const partAt, partSize = 100, 50

// readFrom fails with an error of its own if a read succeeds with other bytes.
func (s sample) readFrom(files *logstore.Files) error {
	part := make([]byte, partSize)
	sound := func() bool { return bytes.Equal(part, s.content[partAt:partAt+partSize]) }
	if err := files.Read(s.File, partAt, part, sound); err != nil || sound() {
		return err
	}
	return errors.New("a read succeeded with the wrong bytes")
}

// damaged differs within the part that is read.
func (s sample) damaged() []byte {
	content := slices.Clone(s.content)
	content[partAt+1] ^= 1
	return content
}

// hookedStore calls before ahead of each call, whose error then stands for the call's.
type hookedStore struct {
	*logstore.Memory
	before func(ctx context.Context, call string) error
}

func (s *hookedStore) Put(ctx context.Context, key string, content *io.SectionReader) error {
	if err := s.before(ctx, "put"); err != nil {
		return err
	}
	return s.Memory.Put(ctx, key, content)
}

func (s *hookedStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.before(ctx, "get"); err != nil {
		return nil, err
	}
	return s.Memory.Get(ctx, key, offset, length)
}

// lab is a shard with a state.dir and a store.
type lab struct {
	*testing.T
	logstore.Options
	store *hookedStore
}

func newLab(t *testing.T) *lab {
	store := &hookedStore{logstore.NewMemory(), func(context.Context, string) error { return nil }}
	shard := logstore.Shard{Store: store, Pipeline: "risk", Number: 3}
	return &lab{t, logstore.Options{Dir: t.TempDir(), Shard: shard, Log: slog.New(slog.DiscardHandler)}, store}
}

func (l *lab) open() *logstore.Files {
	files, err := logstore.Open(l.Context(), l.Options)
	must(l.T, err)
	l.Cleanup(func() { _ = files.Close() })
	return files
}

// own takes the shard over from a checkpoint's files.
func (l *lab) own(epoch int64, inherited ...logstore.Stored) *logstore.Files {
	files := l.open()
	files.FromStore(l.Shard, inherited)
	files.Own(epoch)
	return files
}

func (l *lab) seal(files *logstore.Files, all ...sample) {
	l.Helper()
	for _, s := range all {
		must(l.T, s.sealIn(files))
	}
}

func (l *lab) read(files *logstore.Files, all ...sample) {
	l.Helper()
	for _, s := range all {
		must(l.T, s.readFrom(files))
	}
}

func pin(files *logstore.Files, all ...sample) *logstore.Pin {
	var listed []encoder.File
	for _, s := range all {
		listed = append(listed, s.File)
	}
	return files.Pin(listed)
}

// save is a checkpoint of these files.
func (l *lab) save(files *logstore.Files, all ...sample) []logstore.Stored {
	l.Helper()
	p := pin(files, all...)
	stored, err := p.Upload(l.Context())
	must(l.T, err)
	p.Saved()
	return stored
}

// leave is an owner of epoch 1 on another machine, which saves these files and stops.
func (l *lab) leave(all ...sample) []logstore.Stored {
	other := *l
	other.Dir, other.DiskLimit = l.TempDir(), 0
	files := other.own(1)
	l.seal(files, all...)
	return l.save(files, all...)
}

// cached returns the paths in state.dir whose last part matches.
func (l *lab) cached(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(l.Dir, "*", "*", "*", pattern))
	must(l.T, err)
	return paths
}

func (l *lab) overwrite(s sample, content []byte) {
	must(l.T, os.WriteFile(l.cached(s.Name)[0], content, 0o600))
}

func key(epoch int, s sample) string { return fmt.Sprintf("risk/3/%d-%s", epoch, s.Name) }

func (l *lab) keys() (keys []string) {
	objects, err := l.store.List(l.Context(), "risk/3/")
	must(l.T, err)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func (l *lab) wantKeys(want ...string) {
	l.Helper()
	if slices.Sort(want); !slices.Equal(l.keys(), want) {
		l.Fatalf("the store has %q, want %q", l.keys(), want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
