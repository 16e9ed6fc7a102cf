package kafka

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Owner is told which partitions of the group's topic are this member's. Its
// methods are called one at a time, and the rebalance waits for them.
type Owner interface {
	// Assigned is called after every rebalance, with the partitions gained.
	Assigned(partitions []int32)
	// Revoked is called with partitions that are, or soon will be, another's.
	Revoked(partitions []int32)
	// Lost is called in place of Revoked once this is no longer a member. Assigned follows if it joins again.
	Lost(partitions []int32)
	// Refused is called if the brokers will not have this member at all.
	Refused(err error)
}

// Group is membership of a consumer group that reads nothing. It is there for
// Kafka to share out a topic's partitions, and to notice a member that has died.
type Group struct {
	name   string
	client *kgo.Client
	// joined is closed once client is set, since callbacks may come sooner.
	joined chan struct{}

	// mu is held during each call to the owner. There is none once left is set.
	mu   sync.Mutex
	left bool
}

// HasMembers reports whether anyone is in the group. One that has died counts until its session ends.
func (c *Cluster) HasMembers(ctx context.Context, group string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := c.admin.DescribeGroups(ctx, group)
	if err == nil {
		err = described[group].Err
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return false, nil
	}
	return len(described[group].Members) > 0, failed("describe group "+group, err)
}

// longestHeartbeatGap is short because only a heartbeat's answer tells a standby that the owner has gone.
const longestHeartbeatGap = 100 * time.Millisecond

// Join starts to take part in the group.
func (c *Cluster) Join(name, topic string, sessionTimeout time.Duration, owner func(*Group) Owner) (*Group, error) {
	return c.JoinForFirst(name, topic, math.MaxInt32, sessionTimeout, owner)
}

// JoinForFirst is [Cluster.Join] for a group that shares out only so many of the topic's partitions.
func (c *Cluster) JoinForFirst(name, topic string, count int32, sessionTimeout time.Duration, owner func(*Group) Owner) (*Group, error) {
	g := &Group{name: name, joined: make(chan struct{})}
	defer close(g.joined)
	o := owner(g)
	tell := func(method func([]int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			g.mu.Lock()
			defer g.mu.Unlock()
			if !g.left {
				method(partitions[topic])
			}
		}
	}
	var err error
	g.client, err = c.newClient(
		kgo.ConsumerGroup(name), kgo.DisableAutoCommit(), kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()),
		// A member that joins takes only what it must, and a working owner keeps its state.
		kgo.Balancers(firstPartitions{kgo.CooperativeStickyBalancer(), count}),
		kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(min(sessionTimeout/6, longestHeartbeatGap)),
		kgo.OnPartitionsAssigned(tell(o.Assigned)), kgo.OnPartitionsRevoked(tell(o.Revoked)), kgo.OnPartitionsLost(tell(o.Lost)),
		kgo.WithHooks(groupErrors{name, o}), advertise(c.address),
	)
	if err != nil {
		return nil, err
	}
	g.client.PauseFetchTopics(topic)
	g.client.AddConsumeTopics(topic)
	return g, nil
}

type groupErrors struct {
	name  string
	owner Owner
}

func (h groupErrors) OnGroupManageError(err error) {
	if failure := failed("join group "+h.name, err); !IsTransient(failure) {
		h.owner.Refused(failure)
	}
}

// Confirm asks the coordinator whether this member's assignment still stands.
// A member that was paused may have lost it unawares. Were it to fence the new
// owner on its stale belief, each would go on fencing the other for ever.
func (g *Group) Confirm(ctx context.Context) error {
	<-g.joined
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = g.name
	request.MemberID, request.Generation = g.client.GroupMetadata()
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	return failed("confirm membership of group "+g.name, err)
}

// Leave gives up all partitions at once, so that a standby need not wait out the session.
// Once it returns, the owner is told of no more partitions, and so may join again.
func (g *Group) Leave() {
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.left = true
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if g.client.LeaveGroupContext(ctx) == nil {
		g.client.Close()
		return
	}
	// Close would wait for the same unreachable coordinator.
	go g.client.Close()
}
