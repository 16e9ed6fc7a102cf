package partitioner_test

import (
	"testing"

	"github.com/streamenc/streamenc/internal/partitioner"
)

// The partitions are those that librdkafka 2.16 chose out of four, by default and with its murmur2_random.
func TestKeysGoWhereOtherClientsSendThem(t *testing.T) {
	for key, want := range map[string][2]int32{
		"c1": {1, 3}, "c2": {3, 1}, "card-42": {2, 3}, "4111111111111111": {0, 3}, "é": {2, 3}, "foobar": {1, 2}, "21": {0, 0},
	} {
		got := [2]int32{partitioner.Librdkafka.Partition([]byte(key), 4), partitioner.Java.Partition([]byte(key), 4)}
		if got != want {
			t.Errorf("%s goes to %v, want %v", key, got, want)
		}
	}
}

// The CRC-32 of c2 is 3,353,246,491. Only a count that is no power of two shows whether its top bit is kept.
func TestLibrdkafkaKeepsTheTopBit(t *testing.T) {
	if got := partitioner.Librdkafka.Partition([]byte("c2"), 7); got != 0 {
		t.Errorf("c2 goes to %d of 7, want 0", got)
	}
}
