package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/pipeline/internal/retry"
)

// Grow gives a topic at least so many partitions, and waits until they can be used.
func (c *Cluster) Grow(ctx context.Context, topic string, partitions int) error {
	identity, err := c.Identify(ctx, topic)
	if err != nil || identity.Partitions >= partitions {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	updated, err := c.admin.UpdatePartitions(ctx, partitions, topic)
	if err == nil {
		err = updated.Error()
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("add partitions to topic %s: %w; allow Alter on it, or give it %d partitions yourself", topic, err, partitions)
	}
	if err != nil {
		return failed("add partitions to topic "+topic, err)
	}
	for {
		t, err := c.Topic(ctx, topic)
		if err == nil && len(t.High) >= partitions {
			return nil
		}
		if !retry.Sleep(ctx, 20*time.Millisecond) {
			return failed("wait for the new partitions of topic "+topic, errors.Join(err, ctx.Err()))
		}
	}
}
