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

// Stopped hides it.
func (o *owner) Stopped() {
	o.publish(nil)
	o.instance.hide(o.shard)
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
