package feed

import (
	"context"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
)

// inFileOrder is [sortedRecords.each] for rows that are sent as they come.
func (r *rows) inFileOrder(ctx context.Context, do func(key, body []byte)) error {
	return r.each(ctx, func(_ *table.Batch, _ int, key, body []byte) error {
		do(key, body)
		return nil
	})
}

// sortedRecords holds records, in TMPDIR if there are many, to give them back in
// order of time. Those of one time keep their order, and one with no time stays
// after the record before it.
type sortedRecords struct {
	*spill.Sorter
	last   int64
	record spill.Record
}

func newSortedRecords() *sortedRecords {
	return &sortedRecords{Sorter: spill.NewSorter(0), last: encoder.MinTime}
}

func (s *sortedRecords) add(at int64, timed bool, key, body []byte) error {
	if timed {
		s.last = at
	}
	s.record = s.record[:0]
	s.record.PutBytes(key)
	s.record.PutBytes(body)
	return s.Add(s.last, s.record)
}

// each gives every key and body to do. They last only for the call, and an empty key is nil.
func (s *sortedRecords) each(ctx context.Context, do func(key, body []byte)) error {
	err := s.Finish()
	for err == nil && s.Key() != spill.Exhausted && ctx.Err() == nil {
		record := s.Record()
		key := record.Bytes()
		if len(key) == 0 {
			key = nil
		}
		do(key, record.Bytes())
		err = s.Advance()
	}
	return err
}
