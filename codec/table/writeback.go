package table

import (
	"os"

	"golang.org/x/sync/errgroup"
)

// writeBackEvery is how many bytes are written between two requests to put them on the disk.
const writeBackEvery = 32 << 20

// writingBack has a file put on the disk while it is being written. A commit waits
// for the disk, and would otherwise wait for the whole of a large output, with every core idle.
type writingBack struct {
	file    *os.File
	pending int
	syncs   errgroup.Group
}

func newWritingBack(file *os.File) *writingBack {
	w := &writingBack{file: file}
	w.syncs.SetLimit(1)
	return w
}

func (w *writingBack) Write(p []byte) (int, error) {
	w.pending += len(p)
	if w.pending >= writeBackEvery && w.syncs.TryGo(w.file.Sync) {
		w.pending = 0
	}
	return w.file.Write(p)
}

// wait returns any error of the disk, of which the commit would not be told again.
func (w *writingBack) wait() error { return w.syncs.Wait() }
