package replica

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// Journal is a shard's partition of the journal topic, as it was when opened.
// It is empty if the topic does not exist.
type Journal struct {
	Partition kafka.Partition
	// ID is the topic's.
	ID string
	// Start is the oldest offset kept, and End is where reading stops: at the
	// oldest open transaction, if there is one.
	Start, End int64

	shard *Shard
	// high is the high watermark.
	high int64
	// recalled is the last trimmed setup that was looked for.
	recalled Entry
}

// Entry is a journal entry with its place. The zero value stands for none.
type Entry struct {
	*journal.Entry
	// Producer is the producer ID of the owner that wrote it.
	Offset, Producer int64
}

// Exists reports whether there is an entry.
func (e Entry) Exists() bool { return e.Entry != nil }

// OpenJournal may be called beside an owner.
func (s *Shard) OpenJournal(ctx context.Context) (*Journal, error) {
	t, err := s.Topic(ctx, s.Config.JournalTopic())
	if err == nil && len(t.High) > 0 && s.Resharding == nil {
		err = s.CheckShards(ctx, len(t.High))
	}
	if err != nil {
		return nil, err
	}
	return s.openPartition(ctx)
}

// openPartition does not ask whether the config has the journal's count of shards.
func (s *Shard) openPartition(ctx context.Context) (*Journal, error) {
	j := s.EmptyJournal()
	t, err := s.Topic(ctx, j.Partition.Topic)
	if err != nil || len(t.High) <= s.Index {
		return j, err
	}
	j.ID = t.ID
	j.Start = t.Start[s.Index]
	j.End = t.Stable[s.Index]
	j.high = t.High[s.Index]
	return j, nil
}

// EmptyJournal returns that of a pipeline that has never run.
func (s *Shard) EmptyJournal() *Journal {
	return &Journal{shard: s, Partition: kafka.Partition{Topic: s.Config.JournalTopic(), Index: int32(s.Index)}}
}

// HasID reports whether this may be the journal that had the topic ID.
func (j *Journal) HasID(id string) bool { return layout.SameTopic(j.ID, id) }

// Settled reports whether no transaction was open when the journal was opened.
func (j *Journal) Settled() bool { return j.End == j.high }

func (j *Journal) parse(r *kgo.Record) (Entry, error) {
	e, err := journal.Parse(r.Value)
	if err != nil {
		return Entry{}, fmt.Errorf("journal %v@%d: %w", j.Partition, r.Offset, err)
	}
	return Entry{Entry: e, Offset: r.Offset, Producer: r.ProducerID}, nil
}

func (j *Journal) trimmed() error {
	if j.shard.Config.TrimsJournal() {
		return gap("journal %v has been trimmed to offset %d", j.Partition, j.Start)
	}
	return gap("journal %v has lost its records before offset %d; it must have unlimited retention", j.Partition, j.Start)
}

// Entries visits those in [from, end). After an error there are no more.
func (j *Journal) Entries(ctx context.Context, from, end int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if from < j.Start {
			yield(Entry{}, j.trimmed())
			return
		}
		for from < end {
			records, next, err := j.shard.Log.Read(ctx, j.Partition, from, end)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, r := range records {
				e, err := j.parse(r)
				if !yield(e, err) || err != nil {
					return
				}
			}
			from = next
		}
	}
}

// firstFrom returns the first entry at or after the offset, if there is one.
func (j *Journal) firstFrom(ctx context.Context, offset int64) (Entry, error) {
	for e, err := range j.Entries(ctx, offset, j.End) {
		return e, err
	}
	return Entry{}, nil
}

// First returns entry 1, or a [*GapError] if that is gone.
func (j *Journal) First(ctx context.Context) (Entry, error) {
	first, err := j.firstFrom(ctx, j.Start)
	if wasTrimmed(err) || err == nil && (!first.Exists() || first.Number != 1 || first.Setup == nil) {
		err = j.trimmed()
	}
	return first, err
}

// Last returns the last entry, if there is one.
func (j *Journal) Last(ctx context.Context) (Entry, error) { return j.LastBefore(ctx, j.End) }

// LastBefore returns the last entry before the offset, if there is one.
func (j *Journal) LastBefore(ctx context.Context, end int64) (Entry, error) {
	// Markers and aborted entries take up offsets, so it may be any way back.
	for span := int64(16); end > j.Start; span *= 4 {
		from := max(end-span, j.Start)
		records, err := j.shard.readAll(ctx, j.Partition, from, end)
		if err != nil {
			return Entry{}, err
		}
		if len(records) > 0 {
			return j.parse(records[len(records)-1])
		}
		end = from
	}
	return Entry{}, nil
}

// SetupOf returns the setup in force after e.
func (j *Journal) SetupOf(ctx context.Context, e Entry) (Entry, error) {
	if e.Setup != nil {
		return e, nil
	}
	return j.SetupBefore(ctx, e)
}

// SetupBefore returns the setup that was in force before e. Of one that has been
// trimmed from the journal only Setup and Offset are known, and its Number is 0.
func (j *Journal) SetupBefore(ctx context.Context, e Entry) (Entry, error) {
	if e.Number == 0 || e.SetupAt < j.Start {
		return j.trimmedSetup(ctx, e)
	}
	setup, err := j.firstFrom(ctx, e.SetupAt)
	if wasTrimmed(err) {
		return j.trimmedSetup(ctx, e)
	}
	if err == nil && (!setup.Exists() || setup.Setup == nil || setup.Number >= e.Number) {
		err = gap("journal %v has no setup at offset %d, where entry %d says there is one", j.Partition, e.SetupAt, e.Number)
	}
	return setup, err
}

// originOf returns the setup at which the state after e began.
func (j *Journal) originOf(ctx context.Context, e Entry) (Entry, error) {
	setup, err := j.SetupOf(ctx, e)
	for err == nil && !setup.IsOrigin() {
		if setup.Number == 0 || setup.SetupAt < j.Start {
			return Entry{}, j.trimmed()
		}
		setup, err = j.SetupBefore(ctx, setup)
	}
	return setup, err
}

// Survey is the end of a shard's journal.
type Survey struct {
	// Last is the last committed entry and Setup the one in force, or both are nil.
	Last  *journal.Entry
	Setup *journal.Setup
}

// Survey reads the journal's last entry, and visits those from span before it
// up to it. It may run beside an owner.
func (s *Shard) Survey(ctx context.Context, span time.Duration, visit func(*journal.Entry)) (Survey, error) {
	j, err := s.OpenJournal(ctx)
	if err != nil {
		return Survey{}, err
	}
	last, err := j.Last(ctx)
	if err != nil || !last.Exists() {
		return Survey{}, err
	}
	setup, err := j.SetupOf(ctx, last)
	if err != nil {
		return Survey{}, err
	}
	from, err := s.Log.OffsetAt(ctx, j.Partition, time.UnixMicro(last.Now).Add(-span))
	if err != nil {
		return Survey{}, err
	}
	if from < 0 {
		from = last.Offset
	}
	for e, err := range j.Entries(ctx, max(from, j.Start), last.Offset+1) {
		if wasTrimmed(err) {
			break // it is as if the span were shorter
		}
		if err != nil {
			return Survey{}, err
		}
		visit(e.Entry)
	}
	return Survey{Last: last.Entry, Setup: setup.Setup}, nil
}
