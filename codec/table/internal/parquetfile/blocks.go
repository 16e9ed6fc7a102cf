package parquetfile

import (
	"io"
	"sync"
)

const blockSize = 64 << 10

var freeBlocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// blocks is bytes that wait to be written. It grows without copying, and gives its memory
// back as it is written, so that two row groups take little more than one.
type blocks struct {
	all  []*[blockSize]byte
	size int
}

func (b *blocks) add(bytes []byte) {
	for len(bytes) > 0 {
		if b.size%blockSize == 0 {
			b.all = append(b.all, freeBlocks.Get().(*[blockSize]byte))
		}
		n := copy(b.all[len(b.all)-1][b.size%blockSize:], bytes)
		b.size += n
		bytes = bytes[n:]
	}
}

// moveTo writes the bytes, and leaves none.
func (b *blocks) moveTo(w io.Writer) error {
	held := *b
	*b = blocks{}
	for i, block := range held.all {
		if _, err := w.Write(block[:min(blockSize, held.size-i*blockSize)]); err != nil {
			return err
		}
		freeBlocks.Put(block)
	}
	return nil
}
