package statestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	// writers is low because a save shares the cores with encoding.
	writers = 2
	// dropBatch keeps one script short.
	dropBatch = 256
)

// Save makes every lower epoch fail with [ErrFenced] from now on, applies the
// update atomically and deletes the chunks that are no longer used.
//
// After an error the update may or may not have been applied. Repeat it, or
// save a base: any other update would leave a gap, and gets [ErrNeedBase]. So
// does one whose kept segments are not as this Store last loaded or saved them.
func (s *Store) Save(ctx context.Context, epoch int64, u Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.save(ctx, epoch, u)
	if errors.Is(err, errMissing) && len(s.savedMetaChunks()) > 0 {
		// The chunk that has vanished may be one that was not sent again.
		s.current.metaChunks = nil
		if u.Keep == 1 {
			err = s.save(ctx, epoch, u)
		}
	}
	if err == nil {
		return nil
	}
	// Before version 7, Redis wraps a script's error in words of its own.
	if errors.As(err, new(redis.Error)) && strings.Contains(err.Error(), "OOM ") {
		// Half a checkpoint, ours or a dead owner's, must not keep Redis full.
		err = errors.Join(fmt.Errorf("%w; %w", err, ErrFull), s.collect(ctx, epoch))
	}
	return fmt.Errorf("save checkpoint %s: %w", s.Key(), err)
}

func (s *Store) save(ctx context.Context, epoch int64, u Update) error {
	if u.Keep < 1 {
		return fmt.Errorf("an update keeps at least its own segment, not %d", u.Keep)
	}
	meta, blocks, err := planMeta(epoch, u.metaBlocks())
	if err != nil {
		return err
	}
	list, listBlocks, err := planFiles(epoch, u.Files)
	if err != nil {
		return err
	}
	segmentChunks := u.segmentChunks()
	segment := newPart(epoch, segmentChunks)
	var extends string
	var kept []part
	if s.current != nil && u.Keep > 1 && u.Keep <= len(s.current.Parts) {
		extends = s.current.Version
		kept = s.current.Parts[len(s.current.Parts)-(u.Keep-1):]
	}
	version := checksum(fmt.Append(nil, extends, epoch, u.Keep, meta, segment, list))
	leavesGap := u.Keep > 1 && (kept == nil || s.failed != "" && s.failed != version)
	if !leavesGap {
		s.failed = version
	}
	// A zombie learns that it is one before anything else.
	if err := s.run(ctx, claimScript, epoch, nil); err != nil {
		return err
	}
	if leavesGap {
		return ErrNeedBase
	}

	sizes, err := s.writeChunks(ctx, epoch, segment.Chunks, segmentChunks)
	if err != nil {
		return err
	}
	for _, size := range sizes {
		segment.Stored += size
	}
	metaChunks, err := s.writeBlocks(ctx, epoch, slices.Concat(blocks, listBlocks))
	if err != nil {
		return err
	}
	meta.Stored = storedSize(meta, metaChunks)
	list.Stored = storedSize(list, metaChunks)
	next := &manifest{
		Epoch: epoch, SavedAt: time.Now().UTC(), Version: version,
		Parts: slices.Concat([]part{meta}, kept, []part{segment}),
	}
	if len(u.Files) > 0 {
		next.Files = &fileList{List: list, Count: len(u.Files), Bytes: totalSize(u.Files)}
	}
	next.Format = next.lowestFormat()
	text, err := next.marshal()
	if err != nil {
		return err
	}
	err = s.run(ctx, swapScript, epoch, next.chunks(), extends, version, text)
	if u.Keep > 1 && (errors.Is(err, errMoved) || errors.Is(err, errMissing)) {
		return fmt.Errorf("%w: %w", ErrNeedBase, err)
	}
	if err != nil {
		return err
	}
	// Unreported, a failure here would fill Redis. It counts as the save's, so
	// s.current must not move yet, or a repeat would append the segment twice.
	if err := s.dropUnused(ctx, epoch, version, next.chunks()); err != nil {
		return err
	}
	next.metaChunks = metaChunks
	s.remember(next)
	return nil
}

func (u Update) segmentChunks() []chunk {
	if u.Compressed != nil {
		return u.Compressed.all()
	}
	return split(u.Segment)
}

func (s *Store) savedMetaChunks() map[string]int64 {
	if s.current == nil {
		return nil
	}
	return s.current.metaChunks
}

// namedBlock is a block of a meta with the names of its chunks.
type namedBlock struct {
	bytes  Block
	chunks []string
}

func planMeta(epoch int64, blocks []Block) (meta part, named []namedBlock, err error) {
	for _, block := range blocks {
		if meta.Size%chunkSize != 0 {
			return part{}, nil, fmt.Errorf("a block of the meta starts at byte %d, within a chunk", meta.Size)
		}
		p := newPart(epoch, split(block()))
		meta.Size += p.Size
		meta.Chunks = append(meta.Chunks, p.Chunks...)
		named = append(named, namedBlock{block, p.Chunks})
	}
	return meta, named, nil
}

// planFiles makes the list one block, which is not sent again until it changes.
func planFiles(epoch int64, files []File) (part, []namedBlock, error) {
	list, err := marshalFiles(files)
	if err != nil {
		return part{}, nil, err
	}
	return planMeta(epoch, []Block{func() []byte { return list }})
}

// storedSize counts a chunk that a part has twice only once, as Redis does.
func storedSize(p part, sizes map[string]int64) int64 {
	var total int64
	for _, name := range slices.Compact(slices.Sorted(slices.Values(p.Chunks))) {
		total += sizes[name]
	}
	return total
}

// writeBlocks returns the stored size of each of their chunks. It passes over
// the blocks that the last save has left in Redis; the swap checks that they are there.
func (s *Store) writeBlocks(ctx context.Context, epoch int64, blocks []namedBlock) (map[string]int64, error) {
	stored := map[string]int64{}
	for _, block := range blocks {
		sizes := make([]int64, len(block.chunks))
		for i, name := range block.chunks {
			sizes[i] = s.savedMetaChunks()[name]
		}
		if slices.Contains(sizes, 0) {
			var err error
			if sizes, err = s.writeChunks(ctx, epoch, block.chunks, split(block.bytes())); err != nil {
				return nil, err
			}
		}
		for i, name := range block.chunks {
			stored[name] = sizes[i]
		}
	}
	return stored, nil
}

// writeChunks returns their compressed sizes.
func (s *Store) writeChunks(ctx context.Context, epoch int64, names []string, chunks []chunk) ([]int64, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	sizes := make([]int64, len(chunks))
	for i, c := range chunks {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			buffer := buffers.Get().(*[]byte)
			defer buffers.Put(buffer)
			packed := c.pack(*buffer)
			sizes[i] = int64(len(packed))
			return s.run(ctx, putScript, epoch, names[i:i+1], names[i], packed)
		})
	}
	return sizes, group.Wait()
}

// collect deletes the chunks that the stored manifest does not list.
func (s *Store) collect(ctx context.Context, epoch int64) error {
	m, err := s.readManifest(ctx)
	if errors.Is(err, ErrNone) {
		return s.dropUnused(ctx, epoch, "", nil)
	}
	if err != nil {
		return err
	}
	return s.dropUnused(ctx, epoch, m.Version, m.chunks())
}

// dropUnused deletes all chunks but the used ones, as long as version stands.
func (s *Store) dropUnused(ctx context.Context, epoch int64, version string, used []string) error {
	all, err := s.client.SMembers(ctx, s.indexKey()).Result()
	if err != nil {
		return fmt.Errorf("list chunks: %w", err)
	}
	slices.Sort(used)
	unused := slices.DeleteFunc(all, func(name string) bool {
		_, found := slices.BinarySearch(used, name)
		return found
	})
	for names := range slices.Chunk(unused, dropBatch) {
		args := []any{version}
		for _, name := range names {
			args = append(args, name)
		}
		if err := s.run(ctx, dropScript, epoch, names, args...); err != nil {
			return fmt.Errorf("delete unused chunks: %w", err)
		}
	}
	return nil
}
