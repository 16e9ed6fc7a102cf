package logstore

import "os"

// maxOpen leaves a process with many shards well within the usual limit on open files.
const maxOpen = 128

// descriptors keeps the files open that were opened last. To open one again costs
// about as much as a read, so nothing cleverer pays.
type descriptors struct {
	ring [maxOpen]*entry
	next int
}

func (d *descriptors) add(e *entry, file *os.File) {
	if oldest := d.ring[d.next]; oldest != nil {
		d.close(oldest)
	}
	d.ring[d.next] = e
	d.next = (d.next + 1) % maxOpen
	e.descriptor = file
}

// close is safe during a read of the file, which finishes or gets [os.ErrClosed].
func (d *descriptors) close(e *entry) {
	if e.descriptor != nil {
		e.descriptor.Close()
		e.descriptor = nil
	}
}
