// Package partitioner says to which partition a producer sends a key.
package partitioner

import (
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitioner is a Kafka client's default for records that have a key.
type Partitioner string

// The values of kafka.partitioner.
const (
	// Unknown is for a config that does not say. It places keys as Java does.
	Unknown    Partitioner = ""
	Java       Partitioner = "java"
	Librdkafka Partitioner = "librdkafka"
)

// Named takes the value of kafka.partitioner.
func Named(name string) Partitioner { return Partitioner(name) }

// Partition returns a key's partition, out of so many. Producers spread the records
// that have no key, so for an empty one the answer is only a possible place.
func (p Partitioner) Partition(key []byte, partitions int) int32 {
	if p == Librdkafka {
		return int32(crc32.ChecksumIEEE(key) % uint32(partitions))
	}
	if key == nil {
		key = []byte{}
	}
	return int32(javaHash.Partition(&kgo.Record{Key: key}, partitions))
}

// javaHash keeps no state for a record with a key, so it can be shared.
var javaHash = kgo.StickyKeyPartitioner(nil).ForTopic("")
