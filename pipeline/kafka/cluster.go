// Package kafka is all of the pipeline's talk with brokers: topics and their
// offsets, reading, transactions, and the group that says who owns a shard.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
)

// requestTimeout bounds a request with its retries.
const requestTimeout = 15 * time.Second

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Cluster asks about topics, and makes the clients that read and write them.
// It is safe for concurrent use.
type Cluster struct {
	options     []kgo.Opt
	compression string
	replication int16
	// address is http.advertise.
	address string
	client  *kgo.Client
	admin   *kadm.Client
	// decompressor is the client's own, which refuses a batch of over 1 GiB.
	decompressor kgo.Decompressor

	fetches, writes *throttle

	mu sync.Mutex
	// skipped is when Skip last fetched.
	skipped time.Time
}

// Connect returns a cluster once one of its brokers has answered.
func Connect(ctx context.Context, c *config.Config) (*Cluster, error) {
	options, err := connect.KafkaOptions(c)
	if err != nil {
		return nil, err
	}
	// A new leader is found in a moment, rather than after the default 5 s.
	options = append(options, kgo.MetadataMinAge(100*time.Millisecond))
	// Later versions of Fetch name a topic by its ID, which it may not have.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	client, err := connect.Kafka(ctx, c, append(slices.Clip(options), kgo.MaxVersions(versions))...)
	if err != nil {
		return nil, err
	}
	// The seed that answered comes first.
	options = append(options, kgo.SeedBrokers(client.OptValue(kgo.SeedBrokers).([]string)...))
	return &Cluster{
		options:     options,
		compression: c.Kafka.Compression,
		replication: int16(c.Kafka.ReplicationFactor),
		address:     c.HTTP.Advertise,
		client:      client,
		admin:       kadm.NewClient(client),

		decompressor: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		fetches:      &throttle{requests: "fetches", quota: "consumer_byte_rate"},
		writes:       &throttle{requests: "writes", quota: "producer_byte_rate"},
	}, nil
}

// Close closes the cluster's own client, and none of those that it made.
func (c *Cluster) Close() { c.client.Close() }

// Admin returns a client for what Cluster has no method for.
func (c *Cluster) Admin() *kadm.Client { return c.admin }

func (c *Cluster) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, extra)...)
}

// Identity is what tells a topic from another with its name.
type Identity struct {
	ID         string
	Partitions int
}

// Identify asks a broker, never a cache, what the topic is now.
func (c *Cluster) Identify(ctx context.Context, topic string) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.client)
	if err == nil && len(response.Topics) != 1 {
		err = kerr.UnknownServerError
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Identity{}, fmt.Errorf("topic %s: %w", topic, ErrNoTopic)
	}
	if err != nil {
		return Identity{}, failed("describe topic "+topic, err)
	}
	return Identity{kadm.TopicID(response.Topics[0].TopicID).String(), len(response.Topics[0].Partitions)}, nil
}

// Topic is a topic's offsets, by partition.
type Topic struct {
	ID string
	// Start is the oldest offset kept, Stable the start of the oldest open
	// transaction or else High, and High the high watermark.
	Start, Stable, High []int64
}

// What ListOffsets takes in place of a time.
const (
	latest   = -1
	earliest = -2
)

// Topic returns the topic's identity and offsets.
func (c *Cluster) Topic(ctx context.Context, name string) (Topic, error) {
	identity, err := c.Identify(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	partitions := make([]Partition, identity.Partitions)
	for i := range partitions {
		partitions[i] = Partition{name, int32(i)}
	}
	t := Topic{ID: identity.ID}
	if t.Start, err = c.listAll(ctx, partitions, earliest, false); err != nil {
		return Topic{}, err
	}
	if t.Stable, err = c.listAll(ctx, partitions, latest, true); err != nil {
		return Topic{}, err
	}
	t.High, err = c.listAll(ctx, partitions, latest, false)
	return t, err
}

// OffsetAt returns the first offset stamped at or after the time, or -1.
func (c *Cluster) OffsetAt(ctx context.Context, p Partition, at time.Time) (int64, error) {
	offsets, err := c.listAll(ctx, []Partition{p}, max(at.UnixMilli(), 0), false)
	return offsets[0], err
}

// listAll waits for partitions that are just being created or changing leader.
func (c *Cluster) listAll(ctx context.Context, partitions []Partition, timestamp int64, committed bool) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		offsets, err := c.list(ctx, partitions, timestamp, committed)
		if !kerr.IsRetriable(err) || !retry.Sleep(ctx, 100*time.Millisecond) {
			return offsets, failed("list the offsets of "+partitions[0].Topic, err)
		}
	}
}

// list returns -1 for each partition that did not answer, and one of their errors.
func (c *Cluster) list(ctx context.Context, partitions []Partition, timestamp int64, committed bool) (offsets []int64, err error) {
	request := kmsg.NewPtrListOffsetsRequest()
	if committed {
		request.IsolationLevel = 1
	}
	places := make(map[Partition]int, len(partitions))
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = p.Index
		asked.Timestamp = timestamp
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
		places[p] = i
	}
	offsets = slices.Repeat([]int64{-1}, len(partitions))
	for _, shard := range c.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			err = shard.Err
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode != 0 {
					err = kerr.ErrorForCode(p.ErrorCode)
				} else if place, asked := places[Partition{topic.Topic, p.Partition}]; asked {
					offsets[place] = p.Offset
				}
			}
		}
	}
	return offsets, err
}

// Ends returns each partition's high watermark, or with stable its last stable
// offset. It gives -1 for one that does not answer within a second.
func (c *Cluster) Ends(ctx context.Context, partitions []Partition, stable bool) []int64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	offsets, _ := c.list(ctx, partitions, latest, stable)
	return offsets
}

// Ensure creates the topic unless it exists. The optional settings are left out
// if the broker refuses them.
func (c *Cluster) Ensure(ctx context.Context, topic string, partitions int, required, optional map[string]string) (Identity, error) {
	identity, err := c.Identify(ctx, topic)
	if !errors.Is(err, ErrNoTopic) {
		return identity, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	settings := map[string]*string{}
	for _, given := range []map[string]string{optional, required} {
		for key, value := range given {
			settings[key] = &value
		}
	}
	_, err = c.admin.CreateTopic(ctx, int32(partitions), c.replication, settings, topic)
	if errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.PolicyViolation) {
		maps.DeleteFunc(settings, func(key string, _ *string) bool { return optional[key] != "" })
		_, err = c.admin.CreateTopic(ctx, int32(partitions), c.replication, settings, topic)
	}
	if errors.Is(err, kerr.InvalidReplicationFactor) && c.lacksABroker(ctx) {
		return Identity{}, &Transient{fmt.Errorf("create topic %s: %w; a broker is down", topic, err)}
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return Identity{}, failed("create topic "+topic, err)
	}
	// Brokers learn of a new topic a moment after the controller has made it.
	for {
		identity, err := c.Identify(ctx, topic)
		if err == nil || !retry.Sleep(ctx, 20*time.Millisecond) {
			return identity, failed("wait for the new topic", err)
		}
	}
}

// lacksABroker reports whether some partition has a replica on a broker that is not live.
func (c *Cluster) lacksABroker(ctx context.Context) bool {
	metadata, err := c.admin.Metadata(ctx)
	if err != nil {
		return false
	}
	live := metadata.Brokers.NodeIDs()
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if slices.ContainsFunc(p.Replicas, func(id int32) bool { return !slices.Contains(live, id) }) {
				return true
			}
		}
	}
	return false
}

// Settings returns the topic's configuration, defaults included.
func (c *Cluster) Settings(ctx context.Context, topic string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := c.admin.DescribeTopicConfigs(ctx, topic)
	settings := map[string]string{}
	for _, resource := range described {
		err = errors.Join(err, resource.Err)
		for _, setting := range resource.Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
	}
	return settings, failed("describe the settings of topic "+topic, err)
}

// largestBatch keeps a batch within one request of the client's.
const largestBatch = 64 << 20

// MaxBytes returns the size of the largest batch that the topic takes.
func (c *Cluster) MaxBytes(ctx context.Context, topic string) (int, error) {
	settings, err := c.Settings(ctx, topic)
	most, parseErr := strconv.Atoi(settings["max.message.bytes"])
	if parseErr != nil {
		most = 1_000_012
	}
	return min(max(most, 512), largestBatch), err
}

// CommitOffsets stores positions under a group that has no members, for lag
// tools to read. Recovery never uses them.
func (c *Cluster) CommitOffsets(ctx context.Context, group string, partitions []Partition, positions []int64) error {
	var offsets kadm.Offsets
	for i, p := range partitions {
		offsets.AddOffset(p.Topic, p.Index, positions[i], -1)
	}
	return failed("commit offsets to group "+group, c.admin.CommitAllOffsets(ctx, group, offsets))
}

// HasOffsets reports whether the group has stored a position past the start of any of the partitions.
func (c *Cluster) HasOffsets(ctx context.Context, group string, partitions []Partition) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	offsets, err := c.admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return false, nil
	}
	return slices.ContainsFunc(partitions, func(p Partition) bool {
		stored, _ := offsets.Lookup(p.Topic, p.Index)
		return stored.At > 0
	}), failed("read the offsets of group "+group, err)
}

// Sleep waits for d, and reports whether ctx is still alive.
//
// Deprecated: it has nothing to do with Kafka, and the pipeline does not use it.
func Sleep(ctx context.Context, d time.Duration) bool { return retry.Sleep(ctx, d) }
