package step

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/kafkarecord"
)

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
	// TruncatedHeader is the value's full size, on a dead letter that was cut to fit, or by an erasure.
	TruncatedHeader = "streamenc-truncated"
)

const longestError = 500

// Reject adds a dead letter.
func (b *Batch) Reject(r *Rejection) {
	topic, original := b.batcher.DeadLetter, r.Record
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
	own := original.Headers
	if r.Reason == Unmatched && wasCut(original) {
		added = append(added, own...)
		own = nil
	}
	letter := &kgo.Record{
		Topic: topic.Topic, Partition: original.Partition % int32(topic.Partitions),
		Key: original.Key, Value: original.Value, Headers: slices.Concat(own, added),
	}
	if room := topic.MaxBytes - kafkarecord.BatchOverhead; kafkarecord.WireSize(letter.Key, letter.Value, letter.Headers) > room {
		added = append(added, kgo.RecordHeader{Key: TruncatedHeader, Value: strconv.AppendInt(nil, int64(len(original.Value)), 10)})
		letter.Headers = slices.Concat(own, added)
		if kafkarecord.WireSize(letter.Key, nil, letter.Headers) > room {
			letter.Key = nil
			letter.Headers = added
		}
		letter.Value = letter.Value[:max(0, min(len(letter.Value), room-kafkarecord.WireSize(letter.Key, nil, letter.Headers)))]
	}
	b.DeadLetters = append(b.DeadLetters, letter)
}
