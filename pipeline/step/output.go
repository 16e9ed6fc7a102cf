package step

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// outputOf returns the output of one of the turn's encoded events. It lasts until the next call.
func (t *turn) outputOf(it *item) *Output {
	row := it.row
	result := encoder.Result{AsOf: it.asOf, Late: it.late, Opened: it.opened, Values: t.values[row*t.width:][:t.width:t.width]}
	if t.support != nil {
		result.Support = t.support[row*t.width:][:t.width:t.width]
	}
	t.output = Output{
		Input: it.record, Event: &it.event, Result: result, format: it.plan.output, Schema: it.plan.releasedSchema,
		Fields: it.body, Key: it.outputKey, Rekeyed: it.reader.key != nil,
	}
	return &t.output
}

// give hands the sink a turn that the encoder has been given, in order.
func (m *Machine) give(ctx context.Context, t *turn) error {
	if batch, ok := m.sink.(*Batch); ok {
		return m.giveToBatch(ctx, t, batch)
	}
	for _, it := range t.items {
		switch {
		case it.rejection != nil:
			m.discard(it.reader, it)
		case it.encoded && m.sink != nil:
			if err := m.sink.Output(t.outputOf(it)); err != nil {
				return err
			}
		}
	}
	t.resetItems()
	m.recycleTurn(t)
	return nil
}

// giveToBatch leaves the making of the records to a task. A batch keeps them apart
// from its dead letters, so only the order of each matters.
func (m *Machine) giveToBatch(ctx context.Context, t *turn, batch *Batch) (err error) {
	for _, it := range t.items {
		switch {
		case it.rejection != nil:
			m.discard(it.reader, it)
		case it.encoded:
			// This may wait for the registry, or fail.
			if it.frame, err = batch.batcher.frame(it.plan.output); err != nil {
				return err
			}
		}
	}
	t.batch = batch
	t.piece = batch.nextPiece()
	t.task = m.startTask(outputStage, t.makeRecords)
	m.making = append(m.making, t)
	m.awaitRecords(ctx, m.cores)
	return nil
}

// makeRecords is a task.
func (t *turn) makeRecords() {
	t.piece.reserve(t.rows, t.sortByPartition())
	t.records = slices.Grow(t.records, t.rows)[:t.rows]
	for _, it := range t.sorted {
		t.records[it.row] = t.piece.add(t.batch.batcher, t.outputOf(it), it.frame)
	}
	t.resetItems()
}

// sortByPartition lists the encoded items in t.sorted, and returns the most bytes that their records take.
//
// Kafka's client reads a step's records one partition at a time, long after they have left
// the cache. It waits less for memory if each partition's lie side by side.
func (t *turn) sortByPartition() (bytes int) {
	const groups = 64
	groupOf := func(it *item) uint32 { return uint32(it.record.Partition) % groups }
	var starts [groups + 1]int
	for _, it := range t.items {
		if it.encoded {
			starts[groupOf(it)+1]++
			bytes += len(it.outputKey) + len(it.body) + it.plan.growth
		}
	}
	for group := range groups {
		starts[group+1] += starts[group]
	}
	t.sorted = slices.Grow(t.sorted, t.rows)[:t.rows]
	for _, it := range t.items {
		if it.encoded {
			t.sorted[starts[groupOf(it)]] = it
			starts[groupOf(it)]++
		}
	}
	return bytes
}

// awaitRecords adds the oldest turns' records to their batch, until only so many turns are left.
func (m *Machine) awaitRecords(ctx context.Context, left int) {
	for len(m.making) > left {
		t := m.making[0]
		m.making = slices.Delete(m.making, 0, 1)
		t.task.wait(ctx)
		t.batch.Outputs = append(t.batch.Outputs, t.records...)
		m.recycleTurn(t)
	}
}
