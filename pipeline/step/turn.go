package step

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
)

// ShortTurn is the most records that a step releases without letting go of [Machine.Guard],
// while there are lookups. With none it is up to [encoder.BatchSize], which suits the encoder's lanes better.
const ShortTurn = 256

// Turn is a length that no step uses.
//
// Deprecated: See [ShortTurn].
const Turn = encoder.PrefetchSize

// LookedUp tells the machine that a lookup has had the guard, which the caller still holds.
func (m *Machine) LookedUp() {
	// That is a few seconds of a backlog.
	const turns = 4096
	m.shortTurns = turns
}

// turn is records on their way from the merge, through the encoder, to the sink.
type turn struct {
	items []*item
	// doubted means that the watch must compare each event with the categories
	// before it. It cannot amid a batch, so each is a batch of its own.
	doubted bool
	// values and support have a row of width numbers for each of the items that were
	// encoded, which rows counts. Either is nil if the sink has no use for it.
	values, support []float64
	rows, width     int
	// numbers is their memory.
	numbers []float64
	output  Output

	// These are set if the sink is a [Batch]. The task fills records, by row.
	batch   *Batch
	piece   *piece
	task    *task
	sorted  []*item
	records []*kgo.Record
}

// makeRoom prepares for the encoder's answers.
func (t *turn) makeRoom(width int, sink Sink) {
	size := len(t.items) * width
	t.width = width
	t.numbers = slices.Grow(t.numbers[:0], 2*size)[:2*size]
	if sink != nil {
		t.values = t.numbers[:size]
	}
	if _, isBatch := sink.(*Batch); sink != nil && !isBatch {
		t.support = t.numbers[size:]
	}
}

// unfilled returns the rest of values or support.
func (t *turn) unfilled(numbers []float64) []float64 {
	if numbers == nil {
		return nil
	}
	return numbers[t.rows*t.width:]
}

func (t *turn) resetItems() {
	for _, it := range t.items {
		it.reset(nil)
	}
}

// recycleTurn takes one whose items have been reset.
func (m *Machine) recycleTurn(t *turn) {
	if len(m.free) < mostFree {
		m.free = append(m.free, t.items...)
	}
	*t = turn{items: t.items[:0], numbers: t.numbers, sorted: t.sorted[:0], records: t.records[:0]}
	m.freeTurns = append(m.freeTurns, t)
}

// enqueue puts a record in the next turn. Even one that was rejected as it was read
// goes this way, so that the sink gets all in the order in which the step met them.
func (m *Machine) enqueue(r *reader, it *item) {
	it.reader = r
	m.turn.items = append(m.turn.items, it)
}

// turnIsFull keeps turns short while many labels go unmatched, since only
// between turns can a step end in time for their dead letters to fit.
func (m *Machine) turnIsFull() bool {
	const short = 64
	if max(m.unmatchedBytes, m.unmatchedBefore) > mostUnmatched/short {
		return len(m.turn.items) >= short
	}
	return len(m.turn.items) >= m.turnLength()
}

// turnLength is short for a few features with no core to spare. Their lanes then gain less than is lost
// when a long turn's records leave the cache between parsing and output.
func (m *Machine) turnLength() int {
	const fewColumns, cached = 6, 120
	if m.cores == 0 && m.columns <= fewColumns {
		return cached
	}
	return encoder.BatchSize
}
