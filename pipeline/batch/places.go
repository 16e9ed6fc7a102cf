package batch

import (
	"fmt"
	"sort"
	"sync"

	"github.com/streamenc/streamenc/codec/table"
)

// places turns the number of a row, counted over a whole input, back into its file
// and its row there. It has an entry for each file, and is safe for concurrent use.
type places struct {
	mu   sync.Mutex
	runs []rowRun
}

// rowRun is consecutive rows of a file, from the one with this number on.
type rowRun struct {
	number int64
	file   string
	row    int64
}

// note takes each batch in order, with the number of its first row.
func (p *places) note(b *table.Batch, first int64) {
	if b.Len() == 0 {
		return
	}
	start := b.Fault(0, "", "")
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.runs); n == 0 || p.runs[n-1].file != start.File || p.runs[n-1].row+first-p.runs[n-1].number != start.Row {
		p.runs = append(p.runs, rowRun{first, start.File, start.Row})
	}
}

func (p *places) of(number int64) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	run := p.runs[sort.Search(len(p.runs), func(i int) bool { return p.runs[i].number > number })-1]
	return fmt.Sprintf("row %d of %s", run.row+number-run.number, run.file)
}

// cursor is the row that a job's watch is looking at.
type cursor struct {
	in     *places
	number int64
}

func (c *cursor) String() string { return c.in.of(c.number) }
