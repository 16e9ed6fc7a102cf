package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstPartitions shares out only so many of a topic's partitions. If the others
// took part, one member could get nothing but those.
type firstPartitions struct {
	kgo.GroupBalancer
	count int32
}

func (f firstPartitions) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	all, topics, err := f.GroupBalancer.MemberBalancer(members)
	if err != nil {
		return nil, nil, err
	}
	return firstPartitionsOf{all.(kgo.GroupMemberBalancerOrError), f.count}, topics, nil
}

type firstPartitionsOf struct {
	kgo.GroupMemberBalancerOrError
	count int32
}

func (f firstPartitionsOf) BalanceOrError(topics map[string]int32) (kgo.IntoSyncAssignment, error) {
	first := make(map[string]int32, len(topics))
	for topic, partitions := range topics {
		first[topic] = min(partitions, f.count)
	}
	return f.GroupMemberBalancerOrError.BalanceOrError(first)
}
