package e2e

import "strings"

// snapshotFaults take the input that the snapshots have read. From then on, they are
// all that can make up for a lost checkpoint, whatever fault loses it.
var snapshotFaults = []fault{
	{"snapshots: the journal is trimmed, then Redis and the disks are lost", snapshots, func(b blow) {
		b.expire()
		b.killAll()
		b.SetKeys(keys{})
		b.loseDisks()
		b.launchAll()
	}},
	{"snapshots: Redis goes back to before the trim, then SIGKILL of all", snapshots, func(b blow) {
		older := b.Keys()
		b.expire()
		b.killAll()
		b.SetKeys(older)
		b.launchAll()
	}},
}

// newSnapshotCrew returns one that takes a snapshot several times in a round.
func newSnapshotCrew(s *scene, config string, events, rounds int) *crew {
	s.Env["SNAPSHOT_EVERY"] = "300ms"
	c := newCrew(s, config+s.UseBucket()+withSnapshots, loggedOracle, events, rounds)
	c.takesSnapshots = true
	return c
}

// expire takes all of the input so far, and waits until the journal has been trimmed.
func (c *crew) expire() {
	c.awaitOutput()
	oldest := c.AwaitSnapshotsOfAll()
	c.ExpireBehind(oldest)
	c.Eventually("the journal to be trimmed", func() bool {
		c.wantRunning()
		start, _ := c.JournalSpan()
		return start >= oldest.Positions.NextAt-1
	})
}

// wantBackedUp ends a crew that takes snapshots. Its last payments go through a
// pipeline that has only those to start from, and so does verify.
func (c *crew) wantBackedUp() {
	c.t.Helper()
	c.expire()
	for _, m := range c.members {
		m.Stop()
	}
	c.SetKeys(keys{})
	c.Env["SNAPSHOT_EVERY"] = "1h"
	left := len(c.payments) - c.fed
	c.Feed(left)
	c.Drain(0).WantLog("recovering from a snapshot")
	c.WantRight()
	verified := c.MustRun("verify", "-c", c.config)
	verified.WantVerifiedEvents(left)
	c.t.Logf("%s: %d events came out once each with the oracle's values; %s", c.Name, c.fed, strings.TrimSpace(verified.Stderr()))
}
