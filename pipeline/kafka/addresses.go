package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// advertise has a group's client tell the other members its http.advertise.
//
// It goes as the member's rack, which is free text that the coordinator keeps for
// exactly as long as the membership. The client fetches nothing, and the assignment takes no account of racks.
func advertise(address string) kgo.Opt { return kgo.Rack(address) }

// Addresses returns, by partition, the http.advertise of the group's member that has it, if that has one.
func (c *Cluster) Addresses(ctx context.Context, group string) (map[int]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := c.admin.DescribeGroups(ctx, group)
	if err == nil {
		err = described[group].Err
	}
	addresses := map[int]string{}
	for _, member := range described[group].Members {
		joined, hasJoined := member.Join.AsConsumer()
		assigned, isAssigned := member.Assigned.AsConsumer()
		if !hasJoined || !isAssigned || joined.Rack == nil {
			continue
		}
		for _, topic := range assigned.Topics {
			for _, partition := range topic.Partitions {
				addresses[int(partition)] = *joined.Rack
			}
		}
	}
	return addresses, failed("describe group "+group, err)
}
