package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/retry"
)

// directoryGap is how old the news of who runs which shard may be.
const directoryGap = time.Second

// directory is what lookups need to find an event's shard, and that shard's owner. They never wait for it.
type directory struct {
	inputPartitions atomic.Int64
	addresses       atomic.Pointer[map[int]string]
}

// InputPartitions returns the count at the start, or 0 until that is known. With shards it cannot change during a run.
func (d *directory) InputPartitions() int { return int(d.inputPartitions.Load()) }

// Addresses returns, by shard, the http.advertise of its owner.
func (d *directory) Addresses() map[int]string {
	if addresses := d.addresses.Load(); addresses != nil {
		return *addresses
	}
	return nil
}

// watchAddresses runs until ctx ends. While Kafka does not answer, the last news stands.
func (in *instance) watchAddresses(ctx context.Context) {
	for more := in.config.HTTP.Advertise != ""; more; more = retry.Sleep(ctx, directoryGap) {
		if addresses, err := in.servers.Cluster.Addresses(ctx, OwnersGroup(in.config.Name)); err == nil {
			in.addresses.Store(&addresses)
		}
	}
}
