package step

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// outputOf returns the output of the turn's encoded event with that number. It lasts until the next call.
func (t *turn) outputOf(it *item, row int) *Output {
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
	row := 0
	for _, it := range t.items {
		switch {
		case it.rejection != nil:
			m.discard(it.reader, it)
		case it.encoded && m.sink != nil:
			if err := m.sink.Output(t.outputOf(it, row)); err != nil {
				return err
			}
			row++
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
	bytes := 0
	for _, it := range t.items {
		if it.encoded {
			bytes += len(it.outputKey) + len(it.body) + it.plan.growth
		}
	}
	t.piece.reserve(t.rows, bytes)
	row := 0
	for _, it := range t.items {
		if it.encoded {
			t.piece.add(t.batch.batcher, t.outputOf(it, row), it.frame)
			row++
		}
	}
	t.resetItems()
}

// awaitRecords adds the oldest turns' records to their batch, until only so many turns are left.
func (m *Machine) awaitRecords(ctx context.Context, left int) {
	for len(m.making) > left {
		t := m.making[0]
		m.making = slices.Delete(m.making, 0, 1)
		t.task.wait(ctx)
		for i := range t.piece.records {
			t.batch.Outputs = append(t.batch.Outputs, &t.piece.records[i])
		}
		m.recycleTurn(t)
	}
}
