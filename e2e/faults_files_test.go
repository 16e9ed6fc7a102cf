package e2e

import (
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEncodingGoesOnWhileTheStoreIsDownOrSlow(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// A warm standby would fill its disk while it waits for the first owner's session to end.
	r := newLoggedTrial(s, s.UseBucket()+cold, 12_000)
	via := r.Proxies()
	owner := r.Owner()
	r.Direct()
	r.Flow(2000)
	r.AwaitFiles()

	via.store.Cut()
	r.Flow(3000)
	owner.WantLog("cannot save the checkpoint; encoding goes on")
	if r.Status(r.config).Shards[0].Checkpoint.StepsBehind == 0 {
		t.Fatal("a checkpoint was saved whose files cannot be in the store")
	}
	via.store.Mend()
	r.AwaitFiles()

	// A store that never answers is the slowest.
	via.store.Hold(anything)
	r.Flow(2000)
	via.store.Mend()
	via.store.Slow(50 * time.Millisecond)
	r.Flow(1000)
	r.AwaitFiles()
	owner.Kill()

	t.Log("An owner with an empty disk must wait for the store.")
	via = r.Proxies()
	r.NewDisk()
	owner = r.Owner()
	via.store.Cut()
	r.Feed(2000)
	owner.WantLog("cannot read from the state's store; waiting for it")
	via.store.Mend()
	r.WaitForOutput(r.fed)
	owner.Stop()
	r.WantRight()
}

func TestALostOrDamagedDiskCostsOnlyTime(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	state := s.UseBucket()
	disk := s.NewDisk()
	r := newLoggedTrial(s, state, 20_000)
	via := r.Proxies()
	owner := r.Owner()
	r.Direct()
	r.Flow(fullLogs)
	r.AwaitFiles()

	each(disk, disk.Damage)
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Flow(1500)
	owner.WantLog("a local state file is damaged or gone")
	r.AwaitFiles()

	disk.Lose()
	r.Flow(1500)
	owner.WantLog("the folder of the state's files has gone")
	r.AwaitFiles()
	if strings.Contains(owner.Stderr(), "recovering from") {
		t.Error("the owner began again, though the store had every file")
	}

	t.Log("Files that the store never got are made again from the journal.")
	via.store.Hold(has("PUT /"))
	r.Flow(2500)
	each(disk, disk.Damage)
	via.store.Cut()
	via.store.Mend()
	r.Flow(1500)
	owner.WantLog("its only copy is lost")
	r.AwaitFiles()
	owner.Stop()
	r.WantRight()
}

func TestAFileThatTheStoreHasLostOrDamagedGivesNoWrongValue(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["GRACE"] = "400ms"
	r := newLoggedTrial(s, s.UseFolder(), 15_000)
	owner := r.Owner()
	r.Flow(fullLogs)
	listed := r.AwaitFiles().Files

	t.Log("An owner puts back what it has on its disk.")
	each(r.Store, r.Store.Remove)
	owner.WantLog("files have vanished from the state's store")
	r.Eventually("the files to be back", func() bool { return len(r.Store.Sizes()) >= listed })
	owner.Stop()
	drain := func(status int, flags ...string) instance {
		t.Helper()
		r.NewDisk()
		r.Feed(600)
		return r.Drain(status, flags...)
	}
	if log := drain(0).Stderr(); warnsOfAFault(log) {
		t.Errorf("the files that were put back did not serve:\n%s", log)
	}

	t.Log("Damage stops the run, and the cure that it names leads to a rebuild.")
	each(r.Store, r.Store.Damage)
	stopped := drain(1)
	for _, text := range []string{r.Env["STORE"], "damaged", "or delete it"} {
		stopped.WantLog(text)
	}
	each(r.Store, r.Store.Remove)
	drain(0).WantLog("rebuilding the totals from the journal")

	t.Log("Without the input, only a snapshot can replace them.")
	r.MustRun("snapshot", "-c", r.config, "-o", "backup.snap")
	r.Expire(r.Input, 0.5)
	each(r.Store, r.Store.Remove)
	stopped = drain(1)
	for _, text := range []string{"state.store lacks", "--seed"} {
		stopped.WantLog(text)
	}
	drain(0, "--seed", "backup.snap")
	drain(0)
	r.WantRight()
}

func TestAZombieDeletesNoFileThatItsHeirNeeds(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["GRACE"] = "1ms"
	r := newLoggedTrial(s, s.UseBucket(), 15_000)
	via := r.Proxies()
	zombie := r.Owner()
	r.Direct()
	r.Flow(fullLogs)
	r.AwaitFiles()
	// From now on, all that goes from the store is the zombie's doing.
	s.Env["GRACE"] = "1h"
	r.NewDisk()
	heir := r.Standby()

	// It is frozen in the act of deleting, and on waking hears nothing from the group.
	var paused atomic.Bool
	via.store.Hold(onDelete(func() {
		zombie.Signal(syscall.SIGSTOP)
		via.kafka.Hold(is(kmsg.Heartbeat))
		paused.Store(true)
	}))
	r.Feed(1500)
	r.Eventually("the pause", paused.Load)
	heir.WantLog("msg=running")
	r.Flow(1000)
	r.AwaitFiles()
	heir.Kill()

	via.store.Mend()
	zombie.Signal(syscall.SIGCONT)
	// If it misses the group before it meets the fence, it never stands by, since the heir is dead.
	r.Eventually("the zombie to give up", func() bool {
		return regexp.MustCompile("recovering from|standing by|lost its place in the group").MatchString(zombie.Stderr())
	})
	zombie.Kill()

	// A snapshot reads every byte that the checkpoint lists.
	r.MustRun("snapshot", "-c", r.config, "-o", "whole.snap")
	r.Expire(r.Input, 1)
	r.NewDisk()
	r.Feed(3000)
	r.Drain(0)
	r.WantRight()
}
