package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime/pprof"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// snappyPiece is how much of a batch one goroutine compresses. That makes a batch about 0.3% larger.
const snappyPiece = 256 << 10

var compressStage = pprof.WithLabels(context.Background(), pprof.Labels("stage", "compress"))

// snappyOnCores is a [kgo.Compressor]. The client compresses all that it sends to a broker on one
// goroutine, which on many cores takes longer than the step that made the records.
//
// A Snappy block is its plain length and then elements that only look back. So those
// of its pieces, end to end, are an ordinary block.
type snappyOnCores struct{}

func (snappyOnCores) Compress(dst *bytes.Buffer, plain []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	room := s2.MaxEncodedLen(min(len(plain), snappyPiece))
	pieces := slices.Collect(slices.Chunk(plain, snappyPiece))
	dst.Grow(binary.MaxVarintLen32 + room*len(pieces))
	out := dst.AvailableBuffer()
	if len(pieces) <= 1 {
		return s2.EncodeSnappy(out, plain), kgo.CodecSnappy
	}
	var all sync.WaitGroup
	for i, piece := range pieces {
		start := binary.MaxVarintLen32 + i*room
		all.Go(func() {
			pprof.SetGoroutineLabels(compressStage)
			pieces[i] = s2.EncodeSnappy(out[start:start:start+room], piece)
		})
	}
	all.Wait()
	block := binary.AppendUvarint(out, uint64(len(plain)))
	for _, piece := range pieces {
		_, length := binary.Uvarint(piece)
		block = append(block, piece[length:]...)
	}
	return block, kgo.CodecSnappy
}
