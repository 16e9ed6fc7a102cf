package step

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Capture is a machine's state after one entry. It does not change as the
// machine goes on, so it can be packed and saved elsewhere.
type Capture struct {
	progress seed.Progress
	held     heldRecords
	// inBlocks means that there are too many of them to store again each time.
	inBlocks bool
	// update has no meta yet, and no segment while there is writeSegment.
	update       statestore.Update
	writeSegment func(io.Writer) (int64, error)
}

// ExtendCheckpoint says that the machine was restored from the very checkpoint
// that its captures will be saved to. Otherwise its first capture is of all the
// state: a change to a seed, saved on top of another chain, would ruin that.
func (m *Machine) ExtendCheckpoint() { m.extendsCheckpoint = true }

// CaptureChanges takes what has changed since the last capture. If there is
// none to build on, it is [Machine.CaptureAll].
func (m *Machine) CaptureChanges() *Capture {
	return m.capture(m.encoder.NextSegment(!m.extendsCheckpoint))
}

// CaptureAll takes the whole state.
func (m *Machine) CaptureAll() *Capture { return m.capture(m.encoder.NextSegment(true)) }

// capture leaves the copying of rows to [Capture.Pack], so that steps need not wait for it.
func (m *Machine) capture(segment *encoder.PendingSegment) *Capture {
	c := m.captureWith(statestore.Update{Keep: segment.Keep()})
	c.writeSegment = segment.Detach()
	return c
}

func (m *Machine) captureWith(update statestore.Update) *Capture {
	m.extendsCheckpoint = true
	update.Files = seed.FilesOf(m.encoder)
	c := &Capture{progress: seed.Progress{Entry: m.number, Setup: m.setup, Read: slices.Clone(m.read)}, update: update}
	c.progress.Setup.Rules = m.rules
	c.progress.Schemas = maps.Clone(m.schemas)
	for source := range m.read {
		c.progress.Frontiers = append(c.progress.Frontiers, m.merge.Frontier(source))
	}
	for mark, it := range m.merge.All {
		c.held = append(c.held, heldRecord{mark, it.time, it.record})
	}
	c.inBlocks = m.heldBytes > statestore.ChunkSize
	return c
}

// Entry is the number of the last entry that the capture includes.
func (c *Capture) Entry() int64 { return c.progress.Entry }

// Pack returns the capture as a checkpoint's update, given the journal's topic
// ID and the offset after its entry. It must not be saved before that entry has
// committed.
func (c *Capture) Pack(journalID string, nextAt int64) (statestore.Update, error) {
	if c.writeSegment != nil {
		// It is compressed as it is copied, since a plain copy could double the memory.
		segment := new(statestore.Compressed)
		if _, err := c.writeSegment(segment); err != nil {
			return statestore.Update{}, err
		}
		c.update.Compressed = segment
		c.writeSegment = nil
	}
	c.progress.Journal = journalID
	c.progress.NextAt = nextAt
	meta := seed.Meta{Progress: &c.progress}
	update := c.update
	var err error
	if c.inBlocks {
		slices.SortFunc(c.held, func(a, b heldRecord) int { return a.mark.Compare(b.mark) })
		update.MetaBlocks, err = meta.Blocks(c.held)
		return update, err
	}
	meta.Held = make([]seed.Held, len(c.held))
	for i := range c.held {
		meta.Held[i] = c.held.Held(i)
	}
	update.Meta, err = meta.Marshal()
	return update, err
}

// heldRecord is a [seed.Held] that is not yet packed.
type heldRecord struct {
	mark   merge.Mark
	time   int64
	record *kgo.Record
}

// heldRecords is a [seed.HeldList].
type heldRecords []heldRecord

func (h heldRecords) Len() int { return len(h) }

func (h heldRecords) Peek(i int) (merge.Mark, int) { return h[i].mark, merge.Size(h[i].record) }

func (h heldRecords) Held(i int) seed.Held {
	return seed.Held{Mark: h[i].mark, Time: h[i].time, Record: appendRecord(nil, h[i].record)}
}

// Resume returns the machine of a checkpoint or a snapshot, and takes over its
// encoder. A state made from history has no positions, so its machine needs
// [Machine.Configure].
func Resume(ctx context.Context, state seed.State, o Options) (*Machine, error) {
	m := NewMachine(o)
	m.encoder = state.Encoder
	if err := m.placeRows(); err != nil {
		return nil, err
	}
	p := state.Meta.Progress
	if p == nil {
		return m, nil
	}
	maps.Copy(m.schemas, p.Schemas)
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
