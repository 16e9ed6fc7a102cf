package e2e

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamenc/streamenc/internal/testbed"
)

// keys is a copy of a pipeline's part of Redis.
type keys struct {
	heads   map[string]map[string]string
	indexes map[string][]string
	chunks  map[string]string
}

func (s *scene) Redis() *redis.Client {
	options, err := redis.ParseURL(s.Servers.Redis)
	s.Must(err)
	return redis.NewClient(options)
}

// Keys copies the pipeline's keys. Beside a live owner, the copy may be torn.
func (s *scene) Keys() keys {
	client, ctx := s.Redis(), s.Context()
	defer client.Close()
	names, err := client.Keys(ctx, "streamenc:{"+s.Name+":*").Result()
	s.Must(err)
	k := keys{map[string]map[string]string{}, map[string][]string{}, map[string]string{}}
	for _, name := range names {
		switch {
		case strings.HasSuffix(name, ":head"):
			k.heads[name] = client.HGetAll(ctx, name).Val()
		case strings.HasSuffix(name, ":index"):
			k.indexes[name] = slices.Sorted(slices.Values(client.SMembers(ctx, name).Val()))
		default:
			k.chunks[name] = client.Get(ctx, name).Val()
		}
	}
	return k
}

// SetKeys replaces the pipeline's keys at one stroke, as a flush or a failover does.
func (s *scene) SetKeys(k keys) {
	client, ctx := s.Redis(), s.Context()
	defer client.Close()
	_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, name := range client.Keys(ctx, "streamenc:{"+s.Name+":*").Val() {
			pipe.Del(ctx, name)
		}
		for name, fields := range k.heads {
			if len(fields) > 0 {
				pipe.HSet(ctx, name, fields)
			}
		}
		for name, members := range k.indexes {
			if len(members) > 0 {
				pipe.SAdd(ctx, name, members)
			}
		}
		for name, data := range k.chunks {
			pipe.Set(ctx, name, data, 0)
		}
		return nil
	})
	s.Must(err)
}

func (k keys) size() (total int64) {
	for _, data := range k.chunks {
		total += int64(len(data))
	}
	return total
}

func (k keys) evicted() keys {
	if k.chunks = maps.Clone(k.chunks); len(k.chunks) > 0 {
		delete(k.chunks, slices.Min(slices.Collect(maps.Keys(k.chunks))))
	}
	return k
}

func (k keys) corrupt() keys {
	if k.chunks = maps.Clone(k.chunks); len(k.chunks) > 0 {
		k.chunks[slices.Min(slices.Collect(maps.Keys(k.chunks)))] += "rot"
	}
	return k
}

func TestALostOrOldCheckpointCostsOnlyTime(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	r.Feed(300)
	r.Drain(0)
	older := r.Keys()
	for _, tc := range []struct {
		harm func(keys) keys
		want string
	}{
		{func(keys) keys { return keys{} }, "there is no usable checkpoint"},
		{func(keys) keys { return older }, "redone=300"},
		{keys.evicted, "is missing, as it would be if Redis had evicted it"},
		{keys.corrupt, "is corrupt"},
	} {
		r.SetKeys(tc.harm(r.Keys()))
		r.Feed(300)
		r.Drain(0).WantLog(tc.want)
	}
	r.WantVerified()
}

// Once retention has taken the input, the owner's memory is the only other copy.
func TestAnIdleOwnerRepairsItsCheckpoint(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	r.Feed(300)
	r.Drain(0)
	older := r.Keys()
	r.Feed(300)
	r.Drain(0)
	r.Expire(r.Input, 1)
	for _, harm := range []func() keys{
		func() keys { return keys{} }, func() keys { return older },
		// Any one chunk might be an old one that is about to be dropped.
		func() keys { k := r.Keys(); clear(k.chunks); return k },
	} {
		before := r.Keys().heads
		owner := r.Owner()
		r.Eventually("the owner's checkpoint", func() bool { return !maps.EqualFunc(r.Keys().heads, before, maps.Equal) })
		r.SetKeys(harm())
		owner.WantLog("Redis has lost the checkpoint")
		owner.Stop()
	}
	r.Feed(300)
	r.Drain(0).WantLog("redone=0")
	r.WantRight()
}

// staleCheckpoint matches an age of a second or more.
const staleCheckpoint, freshCheckpoint = `checkpoint_age_seconds{.*} [1-9]`, `checkpoint_age_seconds{.*} 0\.`

func TestEncodingGoesOnWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["SESSION_TIMEOUT"] = "6s"
	r := newTrial(s, inlineFeatures+serving+live, 3)
	via := r.Proxies()
	owner := r.Owner()
	r.Flow(300)
	via.redis.Cut()
	r.Flow(300)
	owner.WantLog("cannot save the checkpoint; encoding goes on")
	owner.WantMetrics(staleCheckpoint)
	r.Drain(1).WantLog("cannot connect to Redis")
	via.redis.Mend()
	owner.WantMetrics(freshCheckpoint)
	owner.Stop()
	r.Drain(0).WantLog("redone=0")
	r.WantVerified()
}

func TestEncodingGoesOnWhileRedisIsFullOrFailsOver(t *testing.T) {
	t.Parallel()
	testbed.RequireReal(t)
	s := newScene(t)
	group, err := testbed.StartSentinel(testbed.RedisOptions{})
	s.Must(err)
	t.Cleanup(group.Close)
	master := group[1]
	s.Env["REDIS"], s.Env["SESSION_TIMEOUT"] = group[0].URL, "6s"
	r := newTrial(s, inlineFeatures+serving+strings.Replace(live, "redis:\n", "redis:\n  sentinel: {master: "+testbed.SentinelMaster+"}\n", 1), 3)
	owner := r.Owner()
	r.Flow(300)

	r.Must(master.Admin.ConfigSet(r.Context(), "maxmemory", "1").Err())
	r.Flow(300)
	owner.WantLog("raise maxmemory")
	owner.WantMetrics(staleCheckpoint)
	r.Must(master.Admin.ConfigSet(r.Context(), "maxmemory", "0").Err())
	owner.WantMetrics(freshCheckpoint)

	master.Kill()
	r.Flow(300)
	r.Eventually("the replica's promotion", func() bool {
		return strings.Contains(group[2].Admin.Info(r.Context(), "replication").Val(), "role:master")
	})
	owner.WantMetrics(freshCheckpoint)
	owner.Stop()
	r.Drain(0).WantLog("redone=0")
	r.WantRight()
}

func TestTotalsThatCannotBeRebuiltStopTheRunAndEachWayOutWorks(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 1)
	r.Feed(600)
	r.Drain(0)
	backup := r.Keys()
	r.MustRun("snapshot", "-c", r.config, "-o", "backup.snap")
	r.Feed(300)
	r.Drain(0)
	r.Expire(r.Input, 0.5)
	lose := func() {
		r.SetKeys(keys{})
		r.Feed(100)
		stopped := r.Drain(1)
		for _, text := range []string{"the totals cannot be rebuilt", "Restore Redis", "--seed", "--accept-state-loss"} {
			stopped.WantLog(text)
		}
	}

	lose()
	r.SetKeys(backup)
	r.Drain(0)
	lose()
	r.Drain(0, "--seed", "backup.snap")
	r.WantRight()
	// The same file serves again, though it has been adopted before.
	lose()
	r.Drain(0, "--seed", "backup.snap")
	r.WantRight()

	lose()
	r.Drain(0, "--accept-state-loss").WantLog("features will lack the rest")
	r.Feed(100)
	r.Drain(0)
	left := r.payments[r.fed-len(r.Read(r.Input)) : r.fed]
	r.WantValues(r.Read(r.Output)[r.fed-200:], r.Backfill(r.config, left, nil).of(r.payments[r.fed-200:r.fed]), tolerance)
}

// The cases share one wait, since each takes as long as an instance may.
func TestSIGTERMEndsARunWhoseServersAreAway(t *testing.T) {
	t.Parallel()
	testbed.RequireReal(t)
	var trials []*trial
	var owners []instance
	for _, fault := range []func(*trial, proxies){
		func(r *trial, via proxies) { via.redis.Cut(); r.Flow(300) },
		func(r *trial, via proxies) { via.redis.Hold(anything); r.Flow(300) },
		func(r *trial, via proxies) { via.kafka.Cut(); r.Feed(300) },
		func(r *trial, via proxies) {
			frozen := via.kafka.Set(&trap{matches: is(kmsg.Produce), before: func() bool { via.kafka.Hold(anything); return true }})
			r.Feed(300)
			r.Eventually("a step", frozen.sprung.Load)
		},
	} {
		r := newTrial(newScene(t), inlineFeatures+live, 3)
		via := r.Proxies()
		owner := r.Owner()
		r.Flow(300)
		fault(r, via)
		owner.Signal(syscall.SIGTERM)
		trials, owners = append(trials, r), append(owners, owner)
	}
	for i, r := range trials {
		owners[i].WantExit(0)
		r.Direct()
		r.Drain(0)
		r.WantRight()
	}
}

func TestAStandbyDoesNotAcceptALossThatComesAfterItsStart(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+cold+live, 3)
	owner := r.Owner()
	via := r.Proxies()
	standby := r.Launch("--accept-state-loss")
	standby.WantLog("standing by")
	r.Flow(300)
	r.Expire(r.Input, 0.5)
	// The standby must not get the shard before Redis has lost it.
	via.kafka.Hold(is(kmsg.JoinGroup))
	owner.Kill()
	r.SetKeys(keys{})
	via.kafka.Mend()
	standby.WantLog("the totals cannot be rebuilt")
	standby.WantExit(1)
}
