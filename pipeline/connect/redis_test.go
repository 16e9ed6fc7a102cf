package connect_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/statestore"
)

// checkpoint takes a shard through every command that a store sends.
func checkpoint(t *testing.T, client redis.UniversalClient, shard int) error {
	store, ctx := statestore.New(client, "risk", shard), t.Context()
	for i, segment := range []string{"a", "b", "c"} {
		if err := store.Save(ctx, 1, statestore.Update{Segment: []byte(segment), Keep: min(i+1, 2)}); err != nil {
			return err
		}
	}
	loaded, err := statestore.New(client, "risk", shard).Load(ctx)
	if err == nil && fmt.Sprintf("%s", loaded.Segments) != "[b c]" {
		t.Errorf("loaded %s", loaded.Segments)
	}
	return err
}

func useRedis(t *testing.T, c *config.Config) error {
	client, err := connect.Redis(t.Context(), c)
	if err != nil {
		return err
	}
	defer client.Close()
	for shard := range 12 {
		must(t, checkpoint(t, client, shard))
	}
	return nil
}

func redisAt(url, settings string) string { return fmt.Sprintf("redis: {url: %q, %s}", url, settings) }

const redisAccess = "tls: {TRUST, CERTIFICATE}, username: USER, password: PASSWORD"

// redisAttempts is what holds for any kind of server with mutual TLS and an ACL user.
func redisAttempts(url, kind string) []attempt {
	return []attempt{
		{"user", redisAt(url, kind+redisAccess), ""},
		{"user in the URL", redisAt(strings.Replace(url, "//", "//USER:PASSWORD@", 1), kind+"tls: {TRUST, CERTIFICATE}"), ""},
		{"wrong password", redisAt(strings.Replace(url, "//", "//USER:WRONG@", 1), kind+"tls: {TRUST, CERTIFICATE}"), "check redis.username and redis.password"},
		{"no password", redisAt(url, kind+"tls: {TRUST, CERTIFICATE}"), "check redis.username and redis.password"},
		{"no client certificate", redisAt(url, kind+strings.Replace(redisAccess, ", CERTIFICATE", "", 1)), "cannot connect to Redis"},
		{"foreign server", redisAt(url, kind+strings.Replace(redisAccess, "TRUST", "FOREIGN_CA", 1)), "set redis.tls.ca_file"},
		{"TLS left out", redisAt(strings.Replace(url, "rediss", "redis", 1), kind), "cannot connect to Redis"},
	}
}

func TestEmbeddedRedis(t *testing.T) {
	l := newLab(t)
	server, err := miniredis.RunTLS(l.pki.ServerTLS(tls.RequireAndVerifyClientCert))
	must(t, err)
	defer server.Close()
	server.RequireUserAuth(testbed.User, testbed.Password)
	l.try(t, useRedis, append(redisAttempts("rediss://"+server.Addr()+"/3", ""),
		attempt{"nothing listens", redisAt("redis://"+closedAddr(t), ""), "connection refused; check redis.url"}))
	if len(server.DB(3).Keys()) == 0 {
		t.Error("database 3 is empty")
	}
}

// leastRights returns a server's options with the ACL that the manual gives.
func (l lab) leastRights(t *testing.T) testbed.RedisOptions {
	testbed.RequireReal(t)
	manual, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	rules := regexp.MustCompile(`ACL SETUSER \S+ on >\S+ (.*)`).FindSubmatch(manual)
	if rules == nil {
		t.Fatal("docs/security.md has no ACL SETUSER line")
	}
	return testbed.RedisOptions{PKI: l.pki, ACL: strings.ReplaceAll(string(rules[1]), "NAME", "risk")}
}

func TestRealRedis(t *testing.T) {
	l := newLab(t)
	server, err := testbed.StartRedis(l.leastRights(t))
	must(t, err)
	defer server.Close()
	l.try(t, useRedis, append(redisAttempts(server.URL, ""),
		attempt{"another database", redisAt(strings.TrimSuffix(server.URL, "0")+"3", redisAccess), ""},
		attempt{"not a cluster", redisAt(server.URL, "cluster: true, "+redisAccess), "check redis.url, redis.cluster"},
	))
}

func TestRealRedisCluster(t *testing.T) {
	l := newLab(t)
	nodes, err := testbed.StartCluster(l.leastRights(t))
	must(t, err)
	defer nodes.Close()
	l.try(t, useRedis, append(redisAttempts(nodes[0].URL, "cluster: true, "),
		attempt{"first node down", redisAt("rediss://"+closedAddr(t), fmt.Sprintf("cluster: true, addrs: [%q], %s", nodes[1].Addr, redisAccess)), ""},
		attempt{"cluster left out", redisAt(nodes[0].URL, redisAccess), "set redis.cluster: true"},
	))
	for _, node := range nodes {
		if node.Admin.DBSize(t.Context()).Val() == 0 {
			t.Errorf("no shard of 12 is on %s", node.Addr)
		}
	}
}

func TestRealRedisSentinel(t *testing.T) {
	l := newLab(t)
	group, err := testbed.StartSentinel(l.leastRights(t))
	must(t, err)
	defer group.Close()
	sentinel, master, replica := group[0], group[1], group[2]
	kind := func(name, password string) string {
		return fmt.Sprintf("sentinel: {master: %s, username: USER, password: %s}, ", name, password)
	}
	right := kind(testbed.SentinelMaster, "PASSWORD")
	l.try(t, useRedis, append(redisAttempts(sentinel.URL, right),
		attempt{"wrong sentinel password", redisAt(sentinel.URL, kind(testbed.SentinelMaster, "WRONG")+redisAccess), "under redis.sentinel"},
		attempt{"unknown master", redisAt(sentinel.URL, kind("other", "PASSWORD")+redisAccess), "under redis.sentinel"},
		attempt{"sentinel left out", redisAt(sentinel.URL, redisAccess), "set redis.sentinel.master"},
		attempt{"a replica", redisAt(replica.URL, redisAccess), "it is a replica"},
	))

	client, err := connect.Redis(t.Context(), l.config(t, redisAt(sentinel.URL, right+redisAccess)))
	must(t, err)
	defer client.Close()
	master.Kill()
	err = errors.New("not tried")
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		err = checkpoint(t, client, 99)
	}
	must(t, err)
	if replica.Admin.Exists(t.Context(), "streamenc:{risk:99}:head").Val() != 1 {
		t.Error("the checkpoint is not on the new master")
	}
}
