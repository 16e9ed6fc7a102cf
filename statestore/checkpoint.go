// Package statestore keeps checkpoints, in Redis or in a snapshot file. It
// does not know what they hold.
//
// In Redis a checkpoint is immutable chunks and a manifest that lists them.
// The chunks are written first and the manifest is swapped last, so a crash at
// any point leaves the old checkpoint or the new one. Each script checks the
// writer's epoch, so an owner that has been replaced changes nothing.
package statestore

import (
	"errors"
	"runtime"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Checkpoint is one shard's saved state.
type Checkpoint struct {
	Meta []byte
	// Segments has the oldest first.
	Segments [][]byte
}

// Update turns one checkpoint into the next: Meta and the newest Keep
// segments, Segment included. With Keep 1 it is a base, which needs no earlier one.
type Update struct {
	Meta, Segment []byte
	Keep          int
}

var (
	// ErrNone means that there is no checkpoint.
	ErrNone = errors.New("no checkpoint is saved")
	// ErrDamaged means that part of a checkpoint or snapshot is missing or altered.
	ErrDamaged = errors.New("saved state is damaged")
	// ErrNewer means that the checkpoint has a format that this build cannot read.
	ErrNewer = errors.New("upgrade streamenc")
	// ErrFenced means that a later epoch has claimed the store.
	ErrFenced = errors.New("a newer owner has claimed the checkpoint")
	// ErrNeedBase means that the segments that an update would keep are not there.
	ErrNeedBase = errors.New("the stored checkpoint cannot be extended; it needs a new base")
)

// chunkSize is the most uncompressed bytes in a chunk, in both formats. It is
// small enough that writing one does not hold up Redis's other clients.
const chunkSize = 1 << 20

// maxExpansion is above the 64/3 that Snappy can reach. It lets a reader
// refuse a damaged size before allocating it.
const maxExpansion = 32

func split(data []byte) [][]byte { return slices.Collect(slices.Chunk(data, chunkSize)) }

// parts lists the checkpoint's byte strings in the order that they are stored.
func (c Checkpoint) parts() [][]byte { return append([][]byte{c.Meta}, c.Segments...) }

func fromParts(parts [][]byte) Checkpoint { return Checkpoint{Meta: parts[0], Segments: parts[1:]} }

func compress(buffer, chunk []byte) []byte { return s2.EncodeSnappy(buffer, chunk) }

// decompress reports whether the packed bytes filled chunk exactly.
func decompress(chunk, packed []byte) bool {
	if n, err := s2.DecodedLen(packed); err != nil || n != len(chunk) {
		return false
	}
	_, err := s2.Decode(chunk, packed)
	return err == nil
}

// readers is how many chunks are loaded at once: enough to keep each core busy
// while others wait for the network.
func readers() int { return min(2*runtime.GOMAXPROCS(0), 16) }
