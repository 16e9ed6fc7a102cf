package statestore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/statestore"
)

const (
	mib  = 1 << 20
	head = "streamenc:{risk:0}:head"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}

// server is an empty Redis: a real one if the environment asks for that.
type server struct {
	*redis.Client
	t testing.TB
}

func newServer(t testing.TB) server {
	if !testbed.Real() {
		client := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
		t.Cleanup(func() { _ = client.Close() })
		return server{client, t}
	}
	r, err := testbed.StartRedis(testbed.RedisOptions{})
	must(t, err)
	t.Cleanup(r.Close)
	return server{r.Admin, t}
}

// hook stands between a store and Redis. It calls send to pass the command on.
type hook func(cmd redis.Cmder, send func() error) error

func (h hook) DialHook(next redis.DialHook) redis.DialHook { return next }
func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !slices.Contains([]string{"eval", "evalsha", "get", "hget", "smembers"}, cmd.Name()) {
			return next(ctx, cmd) // the handshake
		}
		return h(cmd, func() error { return next(ctx, cmd) })
	}
}

// store returns a Store on a connection of its own, as another process would have.
func (s server) store(hooks ...hook) *statestore.Store {
	client := redis.NewClient(&redis.Options{Addr: s.Options().Addr})
	s.t.Cleanup(func() { _ = client.Close() })
	for _, h := range hooks {
		client.AddHook(h)
	}
	return statestore.New(client, "risk", 0)
}

func (s server) chunks() []string {
	keys, err := s.Keys(s.t.Context(), "streamenc:{risk:0}:chunk:*").Result()
	must(s.t, err)
	return keys
}

// loaded describes the checkpoint that a new process finds, as "meta: segments".
func (s server) loaded() string {
	s.t.Helper()
	c, err := s.store().Load(s.t.Context())
	must(s.t, err)
	return describe(*c)
}

// want checks a checkpoint of small and distinct parts, and that no other chunk is left.
func (s server) want(description string) {
	s.t.Helper()
	if got := s.loaded(); got != description {
		s.t.Fatalf("checkpoint = %q, want %q", got, description)
	}
	want, indexed := len(strings.Fields(description)), s.SCard(s.t.Context(), "streamenc:{risk:0}:index").Val()
	if got := s.chunks(); len(got) != want || int(indexed) != want {
		s.t.Fatalf("%d chunks are indexed and %d stored, want %d", indexed, len(got), want)
	}
}

func describe(c statestore.Checkpoint) string {
	return fmt.Sprintf("%s: %s", c.Meta, bytes.Join(c.Segments, []byte(" ")))
}

// update has the segment named and a meta that is its capital.
func update(segment string, keep int) statestore.Update {
	return statestore.Update{Meta: []byte(strings.ToUpper(segment)), Segment: []byte(segment), Keep: keep}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestAChainGrowsSlidesAndStartsAgain(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	store := s.store()
	wantErr(t, store.Save(ctx, 1, update("a", 2)), statestore.ErrNeedBase)
	_, err := store.Load(ctx)
	wantErr(t, err, statestore.ErrNone)
	_, err = store.Info(ctx)
	wantErr(t, err, statestore.ErrNone)

	for _, step := range []struct {
		segment string
		keep    int
		want    string
	}{{"a", 1, "A: a"}, {"b", 2, "B: a b"}, {"c", 3, "C: a b c"}, {"d", 2, "D: c d"}, {"e", 1, "E: e"}} {
		must(t, store.Save(ctx, 1, update(step.segment, step.keep)))
		s.want(step.want)
	}
	wantErr(t, store.Save(ctx, 1, update("f", 3)), statestore.ErrNeedBase)

	heir := s.store()
	_, err = heir.Load(ctx)
	must(t, err)
	must(t, heir.Save(ctx, 2, update("f", 2)))
	s.want("F: e f")
	info, err := s.store().Info(ctx)
	must(t, err)
	// Snappy adds a length and a tag to each of the three one-byte parts.
	if info.Segments != 2 || info.Epoch != 2 || info.Bytes != 9 || heir.Bytes() != 9 || time.Since(info.SavedAt).Abs() > time.Hour {
		t.Errorf("Info = %+v, Bytes = %d", info, heir.Bytes())
	}
	_, err = statestore.New(s.Client, "risk", 1).Load(ctx)
	wantErr(t, err, statestore.ErrNone)
}

func TestPartsOfAnySizeComeBack(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	store, meta := s.store(), noise(9, mib+1)
	segments := [][]byte{noise(1, 2*mib), {}, noise(2, mib-1), make([]byte, 5*mib+3), noise(1, 2*mib)}
	for i, segment := range segments {
		must(t, store.Save(ctx, 0, statestore.Update{Meta: meta, Segment: segment, Keep: i + 1}))
	}
	got, err := s.store().Load(ctx)
	must(t, err)
	if !bytes.Equal(got.Meta, meta) || !slices.EqualFunc(got.Segments, segments, bytes.Equal) {
		t.Error("the checkpoint differs from what was saved")
	}
	if store.Bytes() > 7*mib {
		t.Errorf("6 MiB of noise and 5 MiB of zeros take %d bytes", store.Bytes())
	}
}

// Each command of a save fails in turn, before or after Redis has run it.
func TestAFailureAnywhereLeavesAWholeCheckpoint(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	for keep, after := range map[int]string{1: "C: c", 2: "C: b c", 3: "C: a b c"} {
		for _, replyLost := range []bool{false, true} {
			for n := 1; ; n++ {
				must(t, s.FlushAll(ctx).Err())
				countdown := math.MaxInt
				store := s.store(func(_ redis.Cmder, send func() error) error {
					if countdown--; countdown != 0 {
						return send()
					}
					if replyLost {
						_ = send()
					}
					return io.EOF
				})
				must(t, errors.Join(store.Save(ctx, 1, update("a", 1)), store.Save(ctx, 1, update("b", 2))))
				countdown = n
				err := store.Save(ctx, 1, update("c", keep))
				if countdown > 0 {
					must(t, err)
					break
				}
				wantErr(t, err, io.EOF)
				if got := s.loaded(); got != "B: a b" && got != after {
					t.Fatalf("after command %d failed: %q", n, got)
				}
				wantErr(t, store.Save(ctx, 1, update("d", 2)), statestore.ErrNeedBase)
				must(t, store.Save(ctx, 1, update("c", keep)))
				s.want(after)
			}
		}
	}
}

// go-redis sends a command again by itself when a reply is lost.
func TestCommandsMayRunTwice(t *testing.T) {
	s := newServer(t)
	store := s.store(func(_ redis.Cmder, send func() error) error {
		_ = send()
		return send()
	})
	for i, segment := range []string{"a", "b", "c"} {
		must(t, store.Save(t.Context(), 1, update(segment, i+1)))
	}
	s.want("C: a b c")
}

// The heir takes over before each command of the zombie's save in turn.
func TestAZombieChangesNothing(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	// The epochs differ only beyond the 53 bits of a Lua number.
	const old, later = math.MaxInt64 - 1, math.MaxInt64
	for n := 1; ; n++ {
		must(t, s.FlushAll(ctx).Err())
		countdown, heir := math.MaxInt, s.store()
		zombie := s.store(func(_ redis.Cmder, send func() error) error {
			if countdown--; countdown == 0 {
				must(t, heir.Save(ctx, later, update("h", 1)))
			}
			return send()
		})
		must(t, zombie.Save(ctx, old, update("a", 1)))
		countdown = n
		err := zombie.Save(ctx, old, update("z", 1))
		if countdown > 0 {
			break
		}
		wantErr(t, err, statestore.ErrFenced)
		wantErr(t, zombie.Save(ctx, old, update("y", 2)), statestore.ErrFenced)
		s.want("H: h")
	}
}

func TestEvenASaveThatFailsFences(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	zombie := s.store()
	must(t, zombie.Save(ctx, 9, update("a", 1)))
	wantErr(t, s.store().Save(ctx, 10, update("x", 5)), statestore.ErrNeedBase)
	wantErr(t, zombie.Check(ctx, 9), statestore.ErrFenced)
	wantErr(t, zombie.Save(ctx, 9, update("b", 2)), statestore.ErrFenced)
	s.want("A: a")
}

// dump is what Redis holds for a store.
type dump struct {
	Head   map[string]string
	Chunks map[string][]byte
}

func (s server) dump() dump {
	d := dump{s.HGetAll(s.t.Context(), head).Val(), map[string][]byte{}}
	for _, key := range s.chunks() {
		d.Chunks[key] = []byte(s.Get(s.t.Context(), key).Val())
	}
	return d
}

func (s server) restore(d dump) {
	ctx := s.t.Context()
	must(s.t, errors.Join(s.FlushAll(ctx).Err(), s.HSet(ctx, head, d.Head).Err()))
	for key, value := range d.Chunks {
		_, name, _ := strings.Cut(key, "chunk:")
		must(s.t, errors.Join(s.Set(ctx, key, value, 0).Err(), s.SAdd(ctx, "streamenc:{risk:0}:index", name).Err()))
	}
}

func (s server) chunkOf(content string) string {
	for key, value := range s.dump().Chunks {
		if bytes.HasSuffix(value, []byte(content)) {
			return key
		}
	}
	s.t.Fatalf("no chunk holds %q", content)
	return ""
}

func TestLossIsNoticedAndABaseMendsIt(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	var older dump
	for _, tc := range []struct {
		name string
		harm func(chunk string)
		load error
		// extends says that a save cannot see the harm; only a load reads chunks.
		extends bool
	}{
		{"flushed", func(string) { s.FlushAll(ctx) }, statestore.ErrNone, false},
		{"manifest evicted", func(string) { s.Del(ctx, head) }, statestore.ErrNone, false},
		{"failed over to an older state", func(string) { s.restore(older) }, nil, false},
		{"chunk evicted", func(chunk string) { s.Del(ctx, chunk) }, statestore.ErrDamaged, false},
		{"chunk altered", func(chunk string) { s.SetRange(ctx, chunk, 2, "x") }, statestore.ErrDamaged, true},
		{"chunk overwritten", func(chunk string) { s.Set(ctx, chunk, "\xff\xff\xff\xff\x0f", 0) }, statestore.ErrDamaged, true},
		{"chunk of another type", func(chunk string) { s.Del(ctx, chunk); s.SAdd(ctx, chunk, "x") }, statestore.ErrDamaged, true},
	} {
		t.Log(tc.name)
		must(t, s.FlushAll(ctx).Err())
		store := s.store()
		must(t, store.Save(ctx, 1, update("a", 1)))
		older = s.dump()
		must(t, store.Save(ctx, 1, update("b", 2)))
		chunk := s.chunkOf("a")
		tc.harm(chunk)

		_, err := s.store().Load(ctx)
		wantErr(t, err, tc.load)
		if errors.Is(err, statestore.ErrDamaged) && !strings.Contains(err.Error(), chunk) {
			t.Errorf("%q does not name %s", err, chunk)
		}
		if !tc.extends {
			wantErr(t, store.Save(ctx, 1, update("c", 3)), statestore.ErrNeedBase)
		}
		must(t, store.Save(ctx, 1, update("d", 1)))
		s.want("D: d")
	}
}

func TestLoadFollowsALiveOwner(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	owner := s.store()
	must(t, owner.Save(ctx, 1, update("a", 1)))
	var once sync.Once
	got, err := s.store(func(cmd redis.Cmder, send func() error) error {
		var err error
		if cmd.Name() == "get" {
			once.Do(func() { err = owner.Save(ctx, 1, update("b", 1)) })
		}
		return errors.Join(err, send())
	}).Load(ctx)
	must(t, err)
	if describe(*got) != "B: b" {
		t.Errorf("loaded %q", describe(*got))
	}
}

func TestADeadOwnersChunksAreCollected(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	dying := s.store(func(_ redis.Cmder, send func() error) error {
		if len(s.chunks()) >= 3 {
			return io.EOF
		}
		return send()
	})
	wantErr(t, dying.Save(ctx, 1, statestore.Update{Segment: noise(1, 8*mib), Keep: 1}), io.EOF)
	must(t, s.store().Save(ctx, 2, update("a", 1)))
	s.want("A: a")
}

func TestAFullRedisKeepsTheOldCheckpoint(t *testing.T) {
	testbed.RequireReal(t)
	s, ctx := newServer(t), t.Context()
	must(t, errors.Join(s.ConfigSet(ctx, "maxmemory", "16mb").Err(), s.ConfigSet(ctx, "maxmemory-policy", "noeviction").Err()))
	store, large := s.store(), statestore.Update{Segment: noise(1, 40*mib), Keep: 2}
	must(t, store.Save(ctx, 1, update("a", 1)))
	if err := store.Save(ctx, 1, large); err == nil || !strings.Contains(err.Error(), "raise maxmemory") {
		t.Fatalf("saving more than fits: %v", err)
	}
	s.want("A: a")

	must(t, s.ConfigSet(ctx, "maxmemory", "0").Err())
	must(t, store.Save(ctx, 1, large))
	if got := s.loaded(); got != ": a "+string(large.Segment) {
		t.Error("the checkpoint differs from what was saved")
	}
}

func TestFormat1StaysReadableAndOthersAreRefused(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	fixture, err := os.ReadFile("testdata/redis-format1.json")
	must(t, err)
	var d dump
	must(t, json.Unmarshal(fixture, &d))
	s.restore(d)
	s.want("DELTA: base delta")

	sum, body, _ := strings.Cut(d.Head["manifest"], " ")
	newer := strings.Replace(body, `"format":1`, `"format":3`, 1)
	must(t, s.HSet(ctx, head, "manifest", sum+" "+newer).Err())
	_, err = s.store().Load(ctx)
	wantErr(t, err, statestore.ErrDamaged)

	must(t, s.HSet(ctx, head, "manifest", fmt.Sprintf("%x %s", xxh3.HashString128(newer).Bytes(), newer)).Err())
	if _, err = s.store().Load(ctx); err == nil || errors.Is(err, statestore.ErrDamaged) || !strings.Contains(err.Error(), "upgrade streamenc") {
		t.Errorf("loading format 3: %v", err)
	}
}

// BenchmarkCheckpoint moves ten million categories of 32 bytes, half of them
// random. Set STREAMENC_E2E=real to measure a real Redis.
func BenchmarkCheckpoint(b *testing.B) {
	const categories = 10_000_000
	segment := noise(1, 32*categories)
	for category := range slices.Chunk(segment, 32) {
		clear(category[16:])
	}
	store, epoch := newServer(b).store(), int64(0)
	save := func() error {
		epoch++
		return store.Save(b.Context(), epoch, statestore.Update{Segment: segment, Keep: 1})
	}
	load := func() error {
		_, err := store.Load(b.Context())
		return err
	}
	must(b, save())
	for name, op := range map[string]func() error{"save": save, "load": load} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, op())
			}
			b.ReportMetric(categories*float64(b.N)/b.Elapsed().Seconds(), "categories/s")
		})
	}
}
