package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// DeleteBefore deletes the records of a journal's partition before an offset.
func (c *Cluster) DeleteBefore(ctx context.Context, p Partition, offset int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var offsets kadm.Offsets
	offsets.AddOffset(p.Topic, p.Index, offset, -1)
	answers, err := c.admin.DeleteRecords(ctx, offsets)
	err = cmp.Or(err, answers.Error())
	doing := fmt.Sprintf("delete the records of %v before offset %d", p, offset)
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("%s: %w; grant this user Delete on topic %s, or set state.snapshots.trim_journal to false", doing, err, p.Topic)
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("%s: %w; set the topic's cleanup.policy to delete, or state.snapshots.trim_journal to false", doing, err)
	}
	return failed(doing, err)
}
