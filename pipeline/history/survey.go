package history

import (
	"context"
	"time"

	"github.com/streamenc/streamenc/pipeline/journal"
)

// Survey is the end of a shard's journal.
type Survey struct {
	// Last is the last committed entry and Setup the one in force, or both are nil.
	Last  *journal.Entry
	Setup *journal.Setup
}

// Survey reads the journal's last entry, and visits those from span before it
// up to it. It may run beside an owner.
func (s *Shard) Survey(ctx context.Context, span time.Duration, visit func(*journal.Entry)) (Survey, error) {
	b, err := s.openBook(ctx, false)
	if err != nil {
		return Survey{}, err
	}
	last, err := b.last(ctx, b.end)
	if err != nil || last.Entry == nil {
		return Survey{}, err
	}
	setup, err := b.setupOf(ctx, last)
	if err != nil {
		return Survey{}, err
	}
	from, err := s.Log.OffsetAt(ctx, b.partition, time.UnixMicro(last.Now).Add(-span))
	if err != nil {
		return Survey{}, err
	}
	if from < 0 {
		from = last.offset
	}
	for e, err := range b.entries(ctx, from, last.offset+1) {
		if err != nil {
			return Survey{}, err
		}
		visit(e.Entry)
	}
	return Survey{last.Entry, setup.Setup}, nil
}
