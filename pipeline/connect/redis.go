package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/streamenc/streamenc/config"
)

// redisTimeout is ample for one chunk of a checkpoint.
const redisTimeout = 10 * time.Second

// go-redis has one logger for the whole process, which writes to stderr what
// it also returns as errors.
func init() { redis.SetLogger(redisLogger{}) }

type redisLogger struct{}

func (redisLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "redis client: "+fmt.Sprintf(format, args...))
}

// Redis returns a client for a single server, a master behind Sentinel or a
// Cluster, once it has answered.
func Redis(ctx context.Context, c *config.Config) (redis.UniversalClient, error) {
	options, err := redisOptions(c)
	if err != nil {
		return nil, err
	}
	client := redis.NewUniversalClient(options)
	if cure, err := probeRedis(ctx, client, c.Redis); err != nil {
		_ = client.Close() // the probe's error is the one to report
		return nil, server{"Redis", c.Redis.URL, "redis.url", "redis"}.failure(ctx, err, cure)
	}
	return client, nil
}

func redisOptions(c *config.Config) (*redis.UniversalOptions, error) {
	r := c.Redis
	first, err := redis.ParseURL(r.URL)
	if err != nil {
		return nil, c.Errorf("redis.url", "%v", err)
	}
	conf, err := tlsConfig(c, "redis", r.TLS)
	if err != nil {
		return nil, err
	}
	return &redis.UniversalOptions{
		Addrs: append([]string{first.Addr}, r.Addrs...), DB: first.DB, TLSConfig: conf,
		IsClusterMode: r.Cluster, MasterName: r.Sentinel.Master,
		SentinelUsername: r.Sentinel.Username, SentinelPassword: r.Sentinel.Password.Reveal(),
		CredentialsProviderContext: func(context.Context) (string, string, error) {
			password, err := r.Password.Current()
			return r.Username, password, err
		},
		DialTimeout: dialTimeout, DialerRetries: 1, ReadTimeout: redisTimeout, WriteTimeout: redisTimeout,
		ContextTimeoutEnabled: true,
		// Both send commands that a narrow ACL would log as denied.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}, nil
}

// probeRedis also catches a URL that names another kind of server than the
// config says, which would answer a ping and then refuse every checkpoint.
func probeRedis(ctx context.Context, client redis.UniversalClient, r config.Redis) (cure string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := client.Ping(ctx).Err(); errors.Is(err, redis.Nil) {
		return "check the name under redis.sentinel", fmt.Errorf("no sentinel knows a master %q", r.Sentinel.Master)
	} else if err != nil {
		return redisCure(err, r), err
	}
	// A server or proxy that lacks HELLO gets the benefit of the doubt.
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello", 3)
	_ = client.Process(ctx, hello)
	switch mode := hello.Val()["mode"]; {
	case mode == "cluster" && !r.Cluster:
		return "set redis.cluster: true", errors.New("it is a node of a cluster")
	case mode == "sentinel":
		return "set redis.sentinel.master", errors.New("it is a sentinel")
	case hello.Val()["role"] == "replica" && !r.Cluster:
		return "point redis.url at the master, or use redis.sentinel", errors.New("it is a replica, which cannot be written")
	}
	return "", nil
}

func redisCure(err error, r config.Redis) string {
	switch {
	case r.Sentinel.Master != "" && redis.IsAuthError(err):
		return "check redis.username and redis.password, and the sentinels' own under redis.sentinel"
	case redis.IsAuthError(err):
		return "check redis.username and redis.password"
	case redis.IsPermissionError(err):
		return "grant this user the commands listed in docs/security.md"
	case errors.As(err, new(redis.Error)):
		return "check redis.url, redis.cluster and redis.sentinel against that server"
	}
	return ""
}
