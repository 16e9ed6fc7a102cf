package session

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/statestore"
)

// simStore is state.store. It causes faults, and judges each deletion.
type simStore struct {
	world   *simWorld
	objects *logstore.Memory
	down    bool
	// flaky is the chance that an upload fails.
	flaky float64
	// users has the last owner to use each disk. A kept state's files pass from one to the next.
	users map[*simDisk]*simOwner
	// uploads is by key.
	uploads map[string]*simUpload
}

// simUpload is the story of an object.
type simUpload struct {
	by *simOwner
	// blocks is 1 for a page of rows, 2 for their ids, and more for merged ids.
	blocks int
	// listed means that a checkpoint has had it.
	listed bool
	// lost means that it has gone in a way that no owner can prevent.
	lost bool
}

func newSimStore(w *simWorld) *simStore {
	return &simStore{world: w, objects: logstore.NewMemory(), flaky: 0.05, users: map[*simDisk]*simOwner{}, uploads: map[string]*simUpload{}}
}

// shard is the store as the instance with that disk reaches it. With no disk it has no faults.
func (s *simStore) shard(number int, disk *simDisk) logstore.Shard {
	shard := logstore.Shard{Store: s.objects, Pipeline: "sim", Number: number}
	if disk != nil {
		shard.Store = simStoreClient{s, disk}
	}
	return shard
}

func (s *simStore) keys(shard int) (keys []string) {
	objects, err := s.objects.List(s.world.ctx, fmt.Sprintf("sim/%d/", shard))
	s.world.must(err)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func (s *simStore) hasUploadsAfter(o *simOwner) bool {
	return slices.ContainsFunc(s.keys(o.shard), func(key string) bool { return s.uploads[key].by.writer.producer > o.writer.producer })
}

func (s *simStore) loseOne() {
	w := s.world
	if keys := s.keys(w.IntN(w.shards)); len(keys) > 0 {
		w.inject("store: an object lost")
		key := reference.Pick(w.Generator, keys...)
		s.uploads[key].lost = true
		w.must(s.objects.Delete(w.ctx, key))
	}
}

// listedKeys returns those of the files of a shard's checkpoint, in order, or none if that is not whole.
func (w *simWorld) listedKeys(shard int) (keys []string) {
	_ = w.newStore(shard).Read(w.ctx, func(stream statestore.Stream) error {
		for _, file := range stream.Files {
			keys = append(keys, fmt.Sprintf("sim/%d/%d-%s", shard, file.Epoch, file.Name))
		}
		return nil
	})
	slices.Sort(keys)
	return keys
}

// checkListed follows each swap of the checkpoint.
func (o *simOwner) checkListed() {
	has := o.store.keys(o.shard)
	for _, key := range o.listedKeys(o.shard) {
		upload := o.store.uploads[key]
		if upload == nil || !slices.Contains(has, key) && !upload.lost && !o.unfenced {
			o.t.Fatalf("owner %d has saved a checkpoint that lists %s, which the store lacks", o.writer.producer, key)
		}
		upload.listed = true
	}
}

// simStoreClient is one instance's connection.
type simStoreClient struct {
	*simStore
	disk *simDisk
}

var errStoreDown = errors.New("the simulated store does not answer")

func (simStoreClient) String() string { return "store" }

// owner returns the disk's user, who is about to change the store.
func (c simStoreClient) owner() *simOwner {
	o := c.users[c.disk]
	if o.writer == nil {
		o.t.Fatal("a standby writes to the store")
	}
	return o
}

func (c simStoreClient) Put(ctx context.Context, key string, content *io.SectionReader) error {
	o := c.owner()
	fails := o.Chance(c.flaky)
	if c.down || fails && o.Chance(0.5) {
		return errStoreDown
	}
	if err := c.objects.Put(ctx, key, content); err != nil {
		return err
	}
	o.note("owner %d uploads %s", o.writer.producer, key)
	if isNote(key) {
		o.checkPublished(key)
		return map[bool]error{true: errStoreDown}[fails]
	}
	data, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
	if err != nil || !strings.HasSuffix(key, fmt.Sprintf("-%x", xxh3.Hash128(data).Bytes())) {
		o.t.Fatalf("owner %d uploads %s with other content: %v", o.writer.producer, key, err)
	}
	if c.uploads[key] == nil && isPiece(data) {
		c.uploads[key] = &simUpload{by: o}
	}
	if c.uploads[key] == nil {
		c.uploads[key] = &simUpload{by: o, blocks: blocksIn(data)}
	}
	switch blocks := c.uploads[key].blocks; {
	case blocks == 1:
		o.count(filesSealed)
	case blocks > 2:
		o.count(filesMerged)
	}
	if fails {
		o.inject("store: an upload's answer lost")
		return errStoreDown
	}
	return nil
}

// blocksIn reads a file's directory. That ends the file, and each entry begins with where its block ends.
func blocksIn(file []byte) int {
	const entry = 24
	return (len(file) - int(binary.LittleEndian.Uint64(file[len(file)-entry:]))) / entry
}

func (c simStoreClient) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if c.down {
		return nil, errStoreDown
	}
	c.world.count(filesFetched)
	return c.objects.Get(ctx, key, offset, length)
}

func (c simStoreClient) List(ctx context.Context, prefix string) ([]logstore.Object, error) {
	if c.down {
		return nil, errStoreDown
	}
	return c.objects.List(ctx, prefix)
}

func (c simStoreClient) Delete(ctx context.Context, key string) error {
	if c.down {
		return errStoreDown
	}
	o, upload := c.owner(), c.uploads[key]
	o.note("owner %d deletes %s", o.writer.producer, key)
	if isNote(key) {
		o.checkPruned(key)
		return c.objects.Delete(ctx, key)
	}
	switch {
	case slices.Contains(o.keysInSnapshots(o.shard), key):
		o.t.Fatalf("owner %d deletes %s, which a snapshot lists", o.writer.producer, key)
	case slices.Contains(o.listedKeys(o.shard), key):
		o.t.Fatalf("owner %d deletes %s, which the checkpoint lists", o.writer.producer, key)
	case upload.by.writer.producer > o.writer.producer:
		o.t.Fatalf("owner %d deletes %s, which owner %d has uploaded", o.writer.producer, key, upload.by.writer.producer)
	case o.superseded:
		o.t.Fatalf("owner %d deletes %s, though Redis had a later epoch before it began", o.writer.producer, key)
	case upload.by != o:
		o.count(filesInherited)
	case upload.listed && upload.blocks == 1:
		o.count(filesExpired)
	}
	upload.lost = upload.lost || o.unfenced
	return c.objects.Delete(ctx, key)
}
