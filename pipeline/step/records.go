package step

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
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

// Batch is a [Sink] that makes the Kafka records of one step.
type Batch struct {
	Outputs, DeadLetters []*kgo.Record

	maker *Maker
	// Records and their bytes are cut from the ends of these, to allocate less often.
	slab  []kgo.Record
	arena []byte
}

// Maker makes batches for a pair of topics.
type Maker struct {
	Output journal.Output
	// DeadLetter has no topic if rejections are not wanted.
	DeadLetter journal.Output
	Router     Router
	// Frame returns the bytes that go before a body of the schema.
	Frame func(*avro.Schema) ([]byte, error)

	frames map[*avro.Schema][]byte
}

// NewBatch returns an empty batch.
func (m *Maker) NewBatch() *Batch { return &Batch{maker: m} }

// Reset empties the batch, and keeps its memory. Its records must be out of use.
func (b *Batch) Reset() {
	clear(b.slab)
	clear(b.Outputs)
	b.Outputs, b.DeadLetters, b.slab, b.arena = b.Outputs[:0], nil, b.slab[:0], b.arena[:0]
}

func (m *Maker) frame(schema *avro.Schema) (frame []byte, err error) {
	frame, known := m.frames[schema]
	if known {
		return frame, nil
	}
	if frame, err = m.Frame(schema); err != nil {
		return nil, err
	}
	if m.frames == nil {
		m.frames = map[*avro.Schema][]byte{}
	}
	m.frames[schema] = frame
	return frame, nil
}

// Output adds an event's record.
func (b *Batch) Output(o *Output) error {
	frame, err := b.maker.frame(o.Schema)
	if err != nil {
		return err
	}
	if need := len(o.Key) + len(frame) + len(o.Fields) + avro.FeaturesSize(len(o.Values)); cap(b.arena)-len(b.arena) < need {
		b.arena = make([]byte, 0, 2*cap(b.arena)+need)
	}
	if len(b.slab) == cap(b.slab) {
		b.slab = make([]kgo.Record, 0, 2*cap(b.slab)+16)
	}
	b.slab = b.slab[:len(b.slab)+1]
	record := &b.slab[len(b.slab)-1]
	if o.Key != nil || o.Rekeyed {
		record.Key = b.cut(append(b.arena, o.Key...))
	}
	record.Value = b.cut(o.AppendBody(append(b.arena, frame...)))
	record.Topic, record.Timestamp = b.maker.Output.Topic, o.Input.Timestamp
	record.Headers = avro.StripSchemaHeaders(o.Input.Headers)
	record.Partition = b.maker.Router.Partition(o, record)
	b.Outputs = append(b.Outputs, record)
	return nil
}

// cut takes the arena with bytes appended, and returns those.
func (b *Batch) cut(filled []byte) []byte {
	start := len(b.arena)
	b.arena = filled
	return slices.Clip(filled[start:])
}

// The headers that a dead letter gains.
const (
	ReasonHeader    = "streamenc-reason"
	ErrorHeader     = "streamenc-error"
	TopicHeader     = "streamenc-topic"
	PartitionHeader = "streamenc-partition"
	OffsetHeader    = "streamenc-offset"
	// TimestampHeader is the record's own timestamp, in milliseconds. The dead
	// letter is stamped when it is written, or retention could take it at once.
	TimestampHeader = "streamenc-timestamp"
	// TruncatedHeader is the value's full size, on a dead letter that was cut to fit.
	TruncatedHeader = "streamenc-truncated"
)

const longestError = 500

// Reject adds a dead letter.
func (b *Batch) Reject(r *Rejection) {
	topic, original := b.maker.DeadLetter, r.Record
	if topic.Topic == "" {
		return
	}
	cause := r.Err.Error()
	added := []kgo.RecordHeader{
		{Key: ReasonHeader, Value: []byte(r.Reason.String())},
		{Key: ErrorHeader, Value: []byte(strings.ToValidUTF8(cause[:min(len(cause), longestError, topic.MaxBytes/8)], ""))},
		{Key: TopicHeader, Value: []byte(original.Topic)},
		{Key: PartitionHeader, Value: strconv.AppendInt(nil, int64(original.Partition), 10)},
		{Key: OffsetHeader, Value: strconv.AppendInt(nil, original.Offset, 10)},
		{Key: TimestampHeader, Value: strconv.AppendInt(nil, original.Timestamp.UnixMilli(), 10)},
	}
	letter := &kgo.Record{
		Topic: topic.Topic, Partition: original.Partition % int32(topic.Partitions),
		Key: original.Key, Value: original.Value, Headers: slices.Concat(original.Headers, added),
	}
	if room := topic.MaxBytes - batchOverhead; wireSize(letter.Key, letter.Value, letter.Headers) > room {
		added = append(added, kgo.RecordHeader{Key: TruncatedHeader, Value: strconv.AppendInt(nil, int64(len(original.Value)), 10)})
		if letter.Headers = slices.Concat(original.Headers, added); wireSize(letter.Key, nil, letter.Headers) > room {
			letter.Key, letter.Headers = nil, added
		}
		letter.Value = letter.Value[:max(0, min(len(letter.Value), room-wireSize(letter.Key, nil, letter.Headers)))]
	}
	b.DeadLetters = append(b.DeadLetters, letter)
}
