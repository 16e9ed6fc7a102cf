package step

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Capture is a machine's state after one entry. It does not change as the
// machine goes on, so it can be packed and saved elsewhere.
type Capture struct {
	progress seed.Progress
	records  []*kgo.Record
	segment  encoder.Segment
}

// ExtendCheckpoint says that the machine was restored from the very checkpoint
// that its captures will be saved to. Otherwise its first capture is of all the
// state: a change to a seed, saved on top of another chain, would ruin that.
func (m *Machine) ExtendCheckpoint() { m.chained = true }

// Capture takes what has changed since the last capture, or with full all of the state.
func (m *Machine) Capture(full bool) *Capture {
	c := &Capture{
		progress: seed.Progress{Entry: m.number, Setup: m.setup, Read: slices.Clone(m.read)},
		segment:  m.encoder.Checkpoint(full || !m.chained),
	}
	m.chained = true
	c.progress.Setup.Rules = m.rules
	for source := range m.read {
		c.progress.Frontiers = append(c.progress.Frontiers, m.merge.Frontier(source))
	}
	for mark, it := range m.merge.All {
		c.progress.Held = append(c.progress.Held, seed.Held{Mark: mark, Time: it.time})
		c.records = append(c.records, it.record)
	}
	return c
}

// Entry is the number of the last entry that the capture includes.
func (c *Capture) Entry() int64 { return c.progress.Entry }

// Pack returns the capture as a checkpoint's update, given the journal's topic
// ID and the offset after its entry. It must not be saved before that entry has
// committed.
func (c *Capture) Pack(journalID string, nextAt int64) (statestore.Update, error) {
	c.progress.Journal, c.progress.NextAt = journalID, nextAt
	for i, record := range c.records {
		c.progress.Held[i].Record = appendRecord(nil, record)
	}
	meta, err := seed.Meta{Progress: &c.progress}.Marshal()
	return statestore.Update{Meta: meta, Segment: c.segment.Data, Keep: c.segment.Keep}, err
}

// Restore returns the machine of a checkpoint or a snapshot. With no progress,
// it is a history's, and needs [Machine.Configure].
func Restore(ctx context.Context, catalog Catalog, p *seed.Progress, segments [][]byte, override *Override) (*Machine, error) {
	enc, err := encoder.Restore(segments)
	if err != nil {
		return nil, err
	}
	m := New(catalog, enc)
	if m.Override = override; p == nil {
		return m, nil
	}
	if err := m.install(p.Entry, p.Setup, p.Read, p.Frontiers); err != nil {
		return nil, err
	}
	for _, h := range p.Held {
		record, err := parseRecord(h.Record)
		if err != nil {
			return nil, err
		}
		if err := m.holdAgain(ctx, h.Mark, record, h.Time); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// appendRecord packs a record as Kafka's varints and varint-prefixed bytes:
// topic, partition, offset, timestamp, key, value, then each header's key and
// value. It is part of the state format.
func appendRecord(dst []byte, r *kgo.Record) []byte {
	dst = kbin.AppendVarintString(dst, r.Topic)
	for _, n := range [...]int64{int64(r.Partition), r.Offset, r.Timestamp.UnixMilli()} {
		dst = binary.AppendVarint(dst, n)
	}
	dst = kbin.AppendVarintBytes(kbin.AppendVarintBytes(dst, r.Key), r.Value)
	for _, h := range r.Headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, h.Key), h.Value)
	}
	return dst
}

func parseRecord(data []byte) (*kgo.Record, error) {
	in := kbin.Reader{Src: bytes.Clone(data)}
	r := &kgo.Record{
		Topic: in.VarintString(), Partition: in.Varint(), Offset: in.Varlong(), Timestamp: time.UnixMilli(in.Varlong()),
		Key: in.VarintBytes(), Value: in.VarintBytes(),
	}
	for in.Ok() && len(in.Src) > 0 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: in.VarintString(), Value: in.VarintBytes()})
	}
	if !in.Ok() {
		return nil, fmt.Errorf("%w: a held record does not parse", encoder.ErrDamaged)
	}
	return r, nil
}
