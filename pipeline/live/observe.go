package live

import (
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/session"
)

// Started shows the replica to lookups and readiness checks.
func (o *owner) Started(r *replica.Replica) {
	o.acceptLoss = false
	o.gauges = o.instance.metrics.ForShard(o.shard, r.Machine().Encoder().Stats())
	o.publish(r)
	o.instance.show(o.shard, r.View(), time.Now())
}

// Stopped leaves the replica to lookups if a follower may take it up, or if the instance is
// stopping. One with files is hidden, since their reads end with the session.
func (o *owner) Stopped() {
	in := o.instance
	o.publish(nil)
	if in.config.HasState() || (in.mostFollowed() == 0 && in.ctx.Err() == nil) {
		in.hide(o.shard)
	}
}

func (o *owner) publish(r *replica.Replica) {
	o.instance.mu.Lock()
	defer o.instance.mu.Unlock()
	o.progress.replica = r
}

// Committed counts a step.
func (o *owner) Committed(step session.Committed) {
	in := o.instance
	in.metrics.Committed(step)
	in.mu.Lock()
	defer in.mu.Unlock()
	o.progress.nextAt = step.NextAt
	in.noteReached(o.shard, step.Began)
	in.summary.Add(step.Tally)
	in.advise(enoughToAdvise)
}

// Measured sets the gauges, and returns an error if the state has outgrown limits.memory.
func (o *owner) Measured(status session.Status) error {
	o.gauges.Set(status)
	// Otherwise a lookup would add up all the events at the clock's time.
	if o.instance.config.HTTP.Listen != "" {
		o.progress.replica.ReadAhead()
	}
	return o.checkMemory(status)
}
