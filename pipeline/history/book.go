package history

import (
	"context"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// book is a shard's partition of the journal, up to end.
type book struct {
	shard      *Shard
	partition  kafka.Partition
	id         string
	start, end int64
	// settled means that no transaction was open when end was taken.
	settled bool
}

// entry is a journal entry with its place.
type entry struct {
	*journal.Entry
	offset, producer int64
}

// openBook reads to the high watermark for an owner, which has fenced the
// writers before it and must miss nothing of theirs. Anyone else stops short of
// an open transaction.
func (s *Shard) openBook(ctx context.Context, owner bool) (*book, error) {
	b := &book{shard: s, partition: kafka.Partition{Topic: s.Config.JournalTopic(), Index: int32(s.Index)}}
	t, err := s.topic(ctx, b.partition.Topic)
	if err != nil || len(t.High) == 0 {
		return b, err
	}
	if err := CheckShards(s.Config, len(t.High)); err != nil {
		return nil, err
	}
	b.id, b.start, b.end = t.ID, t.Start[s.Index], t.Stable[s.Index]
	if b.settled = b.end == t.High[s.Index]; owner {
		b.end = t.High[s.Index]
	}
	return b, nil
}

func (b *book) parse(r *kgo.Record) (entry, error) {
	e, err := journal.Parse(r.Value)
	if err != nil {
		return entry{}, fmt.Errorf("journal %v@%d: %w", b.partition, r.Offset, err)
	}
	return entry{e, r.Offset, r.ProducerID}, nil
}

func (b *book) trimmed() error {
	return gap("journal %v has lost its records before offset %d; it must have unlimited retention", b.partition, b.start)
}

// entries visits those in [from, end). After an error there are no more.
func (b *book) entries(ctx context.Context, from, end int64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if from < b.start {
			yield(entry{}, b.trimmed())
			return
		}
		for from < end {
			records, next, err := b.shard.Log.Read(ctx, b.partition, from, end)
			if from = next; err != nil {
				yield(entry{}, err)
				return
			}
			for _, r := range records {
				if e, err := b.parse(r); !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}

// first returns the first entry at or after from. Its Entry is nil if there is none.
func (b *book) first(ctx context.Context, from int64) (entry, error) {
	for e, err := range b.entries(ctx, from, b.end) {
		return e, err
	}
	return entry{}, nil
}

// last returns the last entry before end. Its Entry is nil if there is none.
func (b *book) last(ctx context.Context, end int64) (entry, error) {
	// Markers and aborted entries take up offsets, so it may be any way back.
	for span := int64(16); end > b.start; span *= 4 {
		from := max(end-span, b.start)
		records, err := b.shard.readAll(ctx, b.partition, from, end)
		if err != nil {
			return entry{}, err
		}
		if len(records) > 0 {
			return b.parse(records[len(records)-1])
		}
		end = from
	}
	return entry{}, nil
}

// setupOf returns the setup in force after e.
func (b *book) setupOf(ctx context.Context, e entry) (entry, error) {
	if e.Setup != nil {
		return e, nil
	}
	return b.setupBefore(ctx, e)
}

// setupBefore returns the setup that was in force before e.
func (b *book) setupBefore(ctx context.Context, e entry) (entry, error) {
	setup, err := b.first(ctx, e.SetupAt)
	if err == nil && (setup.Entry == nil || setup.Setup == nil || setup.Number >= e.Number) {
		err = gap("journal %v has no setup at offset %d, where entry %d says there is one", b.partition, e.SetupAt, e.Number)
	}
	return setup, err
}

// originOf returns the setup at which the state after e began.
func (b *book) originOf(ctx context.Context, e entry) (entry, error) {
	setup, err := b.setupOf(ctx, e)
	for err == nil && !setup.isOrigin() {
		setup, err = b.setupBefore(ctx, setup)
	}
	return setup, err
}

func (e entry) isOrigin() bool { return e.Setup != nil && e.Setup.Origin.Entry == e.Number }
