package kafka_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

const topic = "events"

var first = kafka.Partition{Topic: topic}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a broker that has the topic, a cluster that talks to it, and a plain client.
func start(t *testing.T, partitions int32, compression string) (*kfake.Cluster, *kafka.Cluster, *kgo.Client) {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	must(t, err)
	t.Cleanup(broker.Close)
	cluster, err := kafka.Connect(t.Context(), &config.Config{Kafka: config.Kafka{Brokers: broker.ListenAddrs(), Compression: compression, ReplicationFactor: 2}})
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	must(t, err)
	t.Cleanup(client.Close)
	return broker, cluster, client
}

func write(t *testing.T, cluster *kafka.Cluster, records ...*kgo.Record) {
	t.Helper()
	writer, err := cluster.NewWriter(t.Context(), "", map[string]int{topic: 1_000_000})
	must(t, err)
	defer writer.Close()
	must(t, writer.Write(t.Context(), records))
}

func read(t *testing.T, cluster *kafka.Cluster, end int64) (all []*kgo.Record) {
	t.Helper()
	log := cluster.NewLog()
	defer log.Close()
	for from := int64(0); from < end; {
		records, next, err := log.Read(t.Context(), first, from, end)
		must(t, err)
		all = append(all, records...)
		from = next
	}
	return all
}

// produceStamped writes one batch by hand, since the client cannot write such timestamps.
func produceStamped(t *testing.T, client *kgo.Client, stamps []int64) {
	t.Helper()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		MaxTimestamp: slices.Max(stamps), NumRecords: int32(len(stamps)), LastOffsetDelta: int32(len(stamps) - 1),
	}
	for i, stamp := range stamps {
		record := kmsg.Record{TimestampDelta64: stamp, OffsetDelta: int32(i), Value: []byte(strings.Repeat("v", 30)), Headers: []kmsg.Header{{Key: "own"}}}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	metadata, err := (&kmsg.MetadataRequest{}).RequestWith(t.Context(), client)
	must(t, err)
	request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 5000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: metadata.Topics[0].TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: raw}},
	}}}
	response, err := request.RequestWith(t.Context(), client.Broker(0))
	must(t, err)
	must(t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func TestAnyTimestampIsReadAndWrittenAsItIs(t *testing.T) {
	const now = 1_700_000_000_000
	// The second is the last that fits an int64 of nanoseconds. Then come microseconds and nanoseconds by mistake.
	stamps := []int64{now, 9_223_372_036_854, 9_223_372_036_855, now * 1e3, now * 1e6, 1 << 62, math.MaxInt64, 0, -1, math.MinInt64, now + 1}
	count := int64(len(stamps))
	for _, compression := range []string{"none", "snappy", "zstd"} {
		t.Run(compression, func(t *testing.T) {
			_, cluster, client := start(t, 1, compression)
			produceStamped(t, client, stamps)
			copies := read(t, cluster, count)
			write(t, cluster, copies...)
			for i, r := range read(t, cluster, 2*count) {
				if got, want := r.Timestamp.UnixMilli(), stamps[i%len(stamps)]; got != want || len(r.Headers) != 1 || len(r.Value) != 30 {
					t.Errorf("offset %d is stamped %d, with headers %v; want %d and one header", i, got, r.Headers, want)
				}
			}
			for i, r := range copies {
				if r.Offset != count+int64(i) {
					t.Errorf("copy %d was given offset %d", i, r.Offset)
				}
			}
		})
	}
}

func TestABatchThatIsCompressedInPiecesIsReadBackWhole(t *testing.T) {
	_, cluster, _ := start(t, 1, "snappy")
	random := rand.NewChaCha8([32]byte{})
	var records []*kgo.Record
	for i := range 3000 {
		value := bytes.Repeat([]byte{byte(i)}, 500)
		// Some whole pieces do not compress at all.
		if i < 1200 || i%2 == 0 {
			_, _ = random.Read(value)
		}
		records = append(records, &kgo.Record{Topic: topic, Value: value})
	}
	write(t, cluster, records...)
	got := read(t, cluster, int64(len(records)))
	if !slices.EqualFunc(got, records, func(a, b *kgo.Record) bool { return bytes.Equal(a.Value, b.Value) }) {
		t.Error("the records have changed")
	}
	// Timing decides where batches end, and one of only random bytes is sent plain. The last never is.
	if codec := got[len(got)-1].Attrs.CompressionType(); codec != uint8(kgo.CodecSnappy) {
		t.Errorf("the last batch has codec %d", codec)
	}
}

func TestAPollIsBoundedHoweverWellItsRecordsCompress(t *testing.T) {
	const partitions, each, size = 8, 12, 900_000
	_, cluster, _ := start(t, partitions, "zstd")
	var records []*kgo.Record
	var sources []kafka.Partition
	zeros := make([]byte, size)
	for p := range int32(partitions) {
		sources = append(sources, kafka.Partition{Topic: topic, Index: p})
		for range each {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: zeros})
		}
	}
	write(t, cluster, records...)

	reader, err := cluster.NewReader(sources, make([]int64, partitions))
	must(t, err)
	defer reader.Close()
	next := make([]int64, partitions)
	for left := len(records); left > 0; {
		all, err := reader.Poll(t.Context())
		must(t, err)
		polled := 0
		for _, f := range all {
			for _, r := range f.Records {
				if r.Offset != next[f.Place] {
					t.Fatalf("partition %d gave offset %d, want %d", f.Place, r.Offset, next[f.Place])
				}
				next[f.Place]++
				polled++
			}
		}
		if polled*size > 16<<20+size {
			t.Fatalf("one poll gave %d records of %d bytes", polled, size)
		}
		left -= polled
	}
}

func TestAThrottledPartitionIsReadableAndIsLeftAlone(t *testing.T) {
	broker, cluster, _ := start(t, 1, "none")
	fetches := make(chan struct{}, 10)
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		fetches <- struct{}{}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ThrottleMillis = 60_000
		return response, nil, true
	})
	for range 3 {
		if at, err := cluster.Skip(t.Context(), first, 7); at != 7 || err != nil {
			t.Fatalf("Skip gave %d, %v", at, err)
		}
	}
	if len(fetches) != 1 || cluster.FetchesThrottled() != time.Minute {
		t.Errorf("%d fetches were throttled for %v, want 1 for a minute", len(fetches), cluster.FetchesThrottled())
	}
}

// answerMetadata makes the broker say that the topic has these replicas, and no ID.
func answerMetadata(t *testing.T, broker *kfake.Cluster, client *kgo.Client, replicas ...int32) {
	t.Helper()
	metadata, err := (&kmsg.MetadataRequest{}).RequestWith(t.Context(), client)
	must(t, err)
	metadata.Topics[0].TopicID = [16]byte{}
	metadata.Topics[0].Partitions[0].Replicas = replicas
	broker.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		if asked := request.(*kmsg.MetadataRequest).Topics; len(asked) > 0 && *asked[0].Topic != topic {
			return nil, nil, false
		}
		response := *metadata
		response.Version = request.GetVersion()
		return &response, nil, true
	})
}

func TestATopicWithNoIDCanBeRead(t *testing.T) {
	broker, cluster, client := start(t, 1, "none")
	write(t, cluster, &kgo.Record{Topic: topic, Value: []byte("a")})
	answerMetadata(t, broker, client, 0)
	if at, err := cluster.Skip(t.Context(), first, 0); at != 0 || err != nil {
		t.Errorf("Skip gave %d, %v", at, err)
	}
	if got := read(t, cluster, 1); len(got) != 1 || string(got[0].Value) != "a" {
		t.Errorf("read %v", got)
	}
}

func TestTooFewBrokersIsTransientOnlyWhileOneIsDown(t *testing.T) {
	for _, replicas := range [][]int32{{0}, {0, 1}} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			broker, cluster, client := start(t, 1, "none")
			answerMetadata(t, broker, client, replicas...)
			_, err := cluster.Ensure(t.Context(), "new", 1, nil, nil)
			if down := len(replicas) > 1; err == nil || kafka.IsTransient(err) != down {
				t.Errorf("got %v, transient: %v", err, kafka.IsTransient(err))
			}
		})
	}
}
