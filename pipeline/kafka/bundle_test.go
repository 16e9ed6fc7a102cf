package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamenc/streamenc/pipeline/kafka"
)

// fill writes so many records to each partition, and returns the partitions. Each record begins with its place.
func fill(t *testing.T, cluster *kafka.Cluster, sizes []int64, padding int) (partitions []kafka.Partition) {
	var records []*kgo.Record
	for i, size := range sizes {
		p := kafka.Partition{Topic: topic, Index: int32(i)}
		partitions = append(partitions, p)
		for offset := range size {
			records = append(records, &kgo.Record{Topic: topic, Partition: p.Index, Value: fmt.Appendf(nil, "%v@%d %s", p, offset, strings.Repeat("x", padding))})
		}
	}
	write(t, cluster, records...)
	return partitions
}

func wantRange(t *testing.T, log *kafka.Log, p kafka.Partition, from, end int64) {
	t.Helper()
	for from < end {
		records, next, err := log.Read(t.Context(), p, from, end)
		must(t, err)
		if int64(len(records)) != next-from || next > end {
			t.Fatalf("%v gave %d records for [%d, %d), of which [%d, %d) was asked", p, len(records), from, next, from, end)
		}
		for i, r := range records {
			if want := fmt.Sprintf("%v@%d ", p, from+int64(i)); !strings.HasPrefix(string(r.Value), want) {
				t.Fatalf("got %.20s in place of %s", r.Value, want)
			}
		}
		from = next
	}
}

func TestManyPartitionsAreReadExactlyThroughOneClient(t *testing.T) {
	const count = 100
	random := rand.New(rand.NewPCG(1, 0))
	broker, cluster, _ := start(t, count, "none")
	// A few have far more than their share of memory, and so are paused.
	sizes := make([]int64, count)
	for i := range sizes {
		sizes[i] = random.Int64N(20)
		if i%25 == 0 {
			sizes[i] = 2000
		}
	}
	partitions := fill(t, cluster, sizes, 1000)
	var connections atomic.Int64
	broker.ControlKey(kmsg.ApiVersions.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		connections.Add(1)
		return nil, nil, false
	})
	log := cluster.NewLog()
	defer log.Close()
	read := make([]int64, count)
	for left := int64(10); left > 0; left-- {
		log.Expect(partitions, read)
		for i, p := range partitions {
			end := sizes[i] - random.Int64N(sizes[i]-read[i]+1)*(left-1)/left
			wantRange(t, log, p, read[i], end)
			read[i] = end
		}
	}
	if got := connections.Load(); got >= count/2 {
		t.Errorf("%d partitions took %d connections", count, got)
	}
}

func TestAPartitionThatCannotBeReadFailsOnlyItsOwnReads(t *testing.T) {
	_, cluster, client := start(t, 2, "none")
	partitions := fill(t, cluster, []int64{10, 10}, 0)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 1, 5, -1)
	_, err := kadm.NewClient(client).DeleteRecords(t.Context(), offsets)
	must(t, err)
	log := cluster.NewLog()
	defer log.Close()
	log.FollowEnds()
	log.Expect(partitions, []int64{0, 0})
	wantRange(t, log, partitions[0], 0, 10)
	if _, _, err := log.Read(t.Context(), partitions[1], 0, 10); err == nil {
		t.Error("records that were deleted were passed over in silence")
	}
}
