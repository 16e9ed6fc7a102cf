// Package protonumber gives the fields that the output adds their numbers in Protobuf.
//
// A number depends only on the field's name. It is therefore the same in every
// shard, replay and pipeline, whatever is added, removed or reordered around it,
// and there is no list of numbers to lose. The formula must never change.
package protonumber

import "hash/crc32"

// Of returns a number far above those that people choose, and below 2^28, where a tag stops fitting an int32.
func Of(name string) int32 {
	const first, count = 1_000_000, 250_000_000
	return first + int32(crc32.ChecksumIEEE([]byte(name))%count)
}
