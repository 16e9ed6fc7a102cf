package e2e

import (
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fileFaults strike every member of a crew, since any of them may be the owner.
var fileFaults = []fault{
	{"files: disks lost", aStore, func(b blow) { b.loseDisks() }},
	{"files: SIGKILL of all, onto empty disks", aStore, func(b blow) { b.killAll(); b.loseDisks(); b.launchAll() }},
	{"files: damaged on the disks", aStore, blow.damageDisks},
	{"files: the store is down", aStore, func(b blow) { b.during(b.stores((*proxy).Cut), b.stores((*proxy).Mend)) }},
	{"files: the store is down, and then disks lost", aStore, func(b blow) {
		b.during(b.stores((*proxy).Cut), b.loseDisks)
		b.stores((*proxy).Mend)()
	}},
	{"files: the store is slow", aStore, func(b blow) {
		b.during(b.stores(func(p *proxy) { p.Slow(b.outage / 10) }), b.stores((*proxy).Mend))
	}},
	{"files: an owner deposed as it deletes", aStore, blow.deposeAtDelete},
}

// stores returns a function that acts on each member's way to the store.
func (c *crew) stores(act func(*proxy)) func() {
	return func() {
		for _, m := range c.members {
			act(m.via.store)
		}
	}
}

func (c *crew) loseDisks() {
	for _, m := range c.members {
		m.disk.Lose()
	}
}

// damageDisks spares about half of the files.
func (b blow) damageDisks() {
	for _, m := range b.members {
		each(m.disk, func(path string) {
			if b.random.IntN(2) == 0 {
				m.disk.Damage(path)
			}
		})
	}
}

// deposeAtDelete freezes the first member to delete a file, until its shards have moved.
// Its deletions land only then, and it wakes with no word from the group.
func (b blow) deposeAtDelete() {
	deleting := make(chan *member, len(b.members))
	for _, m := range b.members {
		m.via.store.Hold(onDelete(func() { deleting <- m }))
	}
	select {
	case b.victim = <-deleting:
	case <-time.After(2 * time.Second): // no file has expired in this round
	}
	for _, m := range b.members {
		if m != b.victim {
			m.via.store.Mend()
		}
	}
	b.victim.via.kafka.Hold(is(kmsg.Heartbeat))
	b.victim.Signal(syscall.SIGSTOP)
	b.awaitOutput()
	time.Sleep(b.outage)
	b.victim.Signal(syscall.SIGCONT)
	b.stores((*proxy).Mend)()
	time.Sleep(500 * time.Millisecond)
	b.victim.via.kafka.Mend()
}

func (c *crew) noteStored() {
	if c.Store != nil {
		each(c.Store, func(key string) { c.stored[key] = true })
	}
}

// wantCollected checks that files were sealed, that some have been deleted, and that
// all the faults have left nothing in the store but what the checkpoints list.
func (c *crew) wantCollected() {
	c.t.Helper()
	if c.Store == nil {
		return
	}
	var listed int
	c.Eventually("the store to hold just what the checkpoints list", func() bool {
		c.wantRunning()
		listed = 0
		for _, shard := range c.Status(c.config).Shards {
			if shard.Checkpoint == nil || shard.Checkpoint.StepsBehind > 0 {
				return false
			}
			listed += shard.Checkpoint.Files
		}
		return len(c.Store.Sizes()) == listed
	})
	c.noteStored()
	if listed == 0 || len(c.stored) <= listed {
		c.t.Fatalf("%s has %d files, of %d that were seen: too few events to seal some and to expire some", c.Name, listed, len(c.stored))
	}
	c.t.Logf("%s: %d files were seen in the store, and all but %d were collected", c.Name, len(c.stored), listed)
}
