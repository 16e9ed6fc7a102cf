package live

import (
	"time"

	"github.com/streamenc/streamenc/pipeline/kafka"
)

// membership decides when an instance is in the group. It belongs to one goroutine.
//
// A member may be given a shard at any moment, so an instance that could not run
// one must stay out while others are in. With nobody else there it joins
// whatever it has foreseen: recovery, behind the fence, has the last word. A wrong
// forecast therefore never stops a pipeline, and never decides what is produced.
type membership struct {
	instance *instance
	// group is nil while the instance is outside it.
	group *kafka.Group
	// lookout is nil unless the instance has no shard and others have.
	lookout *lookout
}

// vacancyGap is how often an instance outside the group asks whether that is empty.
const vacancyGap = 500 * time.Millisecond

// run returns when the instance stops, once it has left the group.
func (m *membership) run() error {
	in := m.instance
	defer m.stopLookout()
	defer m.leave()
	for in.ctx.Err() == nil {
		if err := m.decide(); err != nil {
			return err
		}
		select {
		case <-in.ctx.Done():
		case <-in.changed:
		case <-time.After(vacancyGap):
		}
	}
	return nil
}

func (m *membership) decide() error {
	in := m.instance
	in.mu.Lock()
	owning := len(in.owners) > 0
	joined := in.joined
	outlook := in.outlook
	in.mu.Unlock()
	switch {
	case owning:
		m.stopLookout()
	case m.group == nil && outlook.isGood():
		return m.join()
	case m.group == nil:
		return m.joinIfVacant()
	case outlook.refusal != nil:
		m.leave()
	case joined:
		m.startLookout()
	}
	return nil
}

func (m *membership) joinIfVacant() error {
	in := m.instance
	occupied, err := in.servers.Cluster.HasMembers(in.ctx, OwnersGroup(in.config.Name))
	switch {
	case occupied || kafka.IsTransient(err):
		m.startLookout()
		return nil
	case err != nil:
		return err
	}
	m.stopLookout()
	return m.join()
}

func (m *membership) join() (err error) {
	in := m.instance
	c := in.config
	name := OwnersGroup(c.Name)
	in.options.Logger.Info("joining the group", "group", name, "input", c.Kafka.Input, "output", c.Kafka.Output)
	m.group, err = in.servers.Cluster.JoinForFirst(name, c.JournalTopic(), int32(c.Shards), time.Duration(c.Kafka.SessionTimeout), func(g *kafka.Group) kafka.Owner {
		in.group = g
		return in
	})
	return err
}

func (m *membership) leave() {
	if m.group == nil {
		return
	}
	in := m.instance
	// The last checkpoint is saved before leaving, so the next owner has nothing to redo.
	in.Revoked(in.assigned())
	m.group.Leave()
	m.group = nil
	// A rebalance may have given it a shard in between.
	in.Revoked(in.assigned())
	in.mu.Lock()
	defer in.mu.Unlock()
	in.joined = false
}

func (m *membership) startLookout() {
	if m.lookout == nil {
		m.lookout = startLookout(m.instance)
	}
}

func (m *membership) stopLookout() {
	if m.lookout != nil {
		m.lookout.stop()
		m.lookout = nil
	}
}
