package step

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Router chooses the partition of an output record.
type Router struct {
	inputs, outputs int
	byKey           kgo.TopicPartitioner
}

// NewRouter returns the router for these partition counts.
func NewRouter(inputs, outputs int) Router {
	return Router{inputs, outputs, kgo.StickyKeyPartitioner(nil).ForTopic("")}
}

// Partition is the input's if the counts agree and so does the key, and
// otherwise the one that Kafka's Java client gives the key.
func (r Router) Partition(o *Output, keyed *kgo.Record) int32 {
	if keyed.Key == nil || (r.inputs == r.outputs && !o.Rekeyed) {
		return o.Input.Partition % int32(r.outputs)
	}
	return int32(r.byKey.Partition(keyed, r.outputs))
}

// Batcher makes the batches for an output topic and its dead-letter topic. It
// is not safe for concurrent use.
type Batcher struct {
	Output journal.Output
	// DeadLetter has no topic if rejections are not wanted.
	DeadLetter journal.Output
	Router     Router
	// FrameOf returns the bytes that go before a record of the schema. It is asked once for each.
	FrameOf func(codec.OutputSchema) ([]byte, error)

	frames map[codec.OutputSchema][]byte
	// last and lastFrame save a look in frames, while records have the same schema.
	last      codec.OutputSchema
	lastFrame []byte
}

// NewBatch returns an empty batch.
func (b *Batcher) NewBatch() *Batch { return &Batch{batcher: b} }

func (b *Batcher) frame(schema codec.OutputSchema) ([]byte, error) {
	if schema == b.last {
		return b.lastFrame, nil
	}
	frame, known := b.frames[schema]
	if !known {
		var err error
		if frame, err = b.FrameOf(schema); err != nil {
			return nil, err
		}
		if b.frames == nil {
			b.frames = map[codec.OutputSchema][]byte{}
		}
		b.frames[schema] = frame
	}
	b.last = schema
	b.lastFrame = frame
	return frame, nil
}

// Batch is a [Sink] that makes the Kafka records of one step.
type Batch struct {
	Outputs, DeadLetters []*kgo.Record

	batcher *Batcher
	// pieces has the memory of Outputs in its first so many, and spare ones after those.
	pieces []*piece
	used   int
}

// piece is memory that records and their bytes are cut from, to allocate less often.
type piece struct {
	records []kgo.Record
	bytes   []byte
}

// Reset empties the batch, and keeps its memory. Its records must be out of use.
func (b *Batch) Reset() {
	for _, p := range b.pieces[:b.used] {
		clear(p.records)
		p.records = p.records[:0]
		p.bytes = p.bytes[:0]
	}
	b.used = 0
	clear(b.Outputs)
	b.Outputs = b.Outputs[:0]
	b.DeadLetters = nil
}

// nextPiece returns an empty one.
func (b *Batch) nextPiece() *piece {
	if b.used == len(b.pieces) {
		b.pieces = append(b.pieces, new(piece))
	}
	b.used++
	return b.pieces[b.used-1]
}

// Output adds an event's record.
func (b *Batch) Output(o *Output) error {
	const recordsInAPiece, bytesInAPiece = 256, 64 << 10
	format := o.Format()
	frame, err := b.batcher.frame(format)
	if err != nil {
		return err
	}
	if need := len(o.Key) + len(o.Fields) + format.MaxGrowth(); b.used == 0 || !b.pieces[b.used-1].hasRoom(need) {
		b.nextPiece().reserve(recordsInAPiece, max(need, bytesInAPiece))
	}
	b.Outputs = append(b.Outputs, b.pieces[b.used-1].add(b.batcher, o, frame))
	return nil
}

func (p *piece) hasRoom(bytes int) bool {
	return len(p.records) < cap(p.records) && bytes <= cap(p.bytes)-len(p.bytes)
}

// reserve gives an empty piece room. It gives back what a run of large records has left it.
func (p *piece) reserve(records, bytes int) {
	const ample = 1 << 20
	p.records = slices.Grow(p.records, records)
	if bytes > cap(p.bytes) || cap(p.bytes) > max(4*bytes, ample) {
		p.bytes = make([]byte, 0, bytes+bytes/16)
	}
}

// add needs room for the record. It only reads the batcher.
func (p *piece) add(b *Batcher, o *Output, frame []byte) *kgo.Record {
	format := o.Format()
	p.records = p.records[:len(p.records)+1]
	record := &p.records[len(p.records)-1]
	if o.Key != nil || o.Rekeyed {
		record.Key = p.cut(append(p.bytes, o.Key...))
	}
	record.Value = p.cut(format.AppendRecord(append(p.bytes, frame...), o.Fields, &o.Result))
	record.Topic = b.Output.Topic
	record.Timestamp = o.Input.Timestamp
	record.Headers = format.Headers(o.Input.Headers)
	record.Partition = b.Router.Partition(o, record)
	return record
}

// cut takes the piece's bytes with more appended, and returns those.
func (p *piece) cut(filled []byte) []byte {
	start := len(p.bytes)
	p.bytes = filled
	return slices.Clip(filled[start:])
}
