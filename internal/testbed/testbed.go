// Package testbed starts real Apache Kafka, Apicurio, Redis, SeaweedFS and Prometheus on
// free loopback ports, for tests, benchmarks and chaos runs. The first two need Java 17
// and the jars that `make kafka apicurio` fetches. SeaweedFS needs `make seaweedfs`, and
// the others redis-server 7 and prometheus on the PATH.
//
// Each server keeps its data in a temporary folder, which Close deletes. On Linux
// no server outlives the process that started it.
package testbed

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"github.com/streamenc/streamenc/internal/embedded"
)

// The environment variables that choose servers.
const (
	// EnvMode is "real" for real servers; the default is embedded ones.
	EnvMode = "STREAMENC_E2E"
	// EnvKafka, EnvRegistry and EnvRedis name servers that are already running.
	EnvKafka    = "STREAMENC_E2E_KAFKA"
	EnvRegistry = "STREAMENC_E2E_REGISTRY"
	EnvRedis    = "STREAMENC_E2E_REDIS"
)

// Real reports whether the environment asks for real servers.
func Real() bool { return os.Getenv(EnvMode) == "real" }

// RequireReal skips a test that must start real servers, unless they are asked
// for. If they are, a server that cannot start has to fail the test.
func RequireReal(t testing.TB) {
	t.Helper()
	if !Real() {
		t.Skip("needs real servers; make e2e runs it")
	}
}

// Servers is what a pipeline needs. The registry is a stand-in unless the
// environment names one.
type Servers struct {
	// Kafka is each broker's HOST:PORT, with commas between. Registry and Redis are URLs.
	Kafka, Registry, Redis string
	// Broker or Cluster, and RedisServer, are the real servers, if they were started here.
	Broker      *Kafka
	Cluster     KafkaCluster
	RedisServer *Redis
	// Embedded has a stand-in for each server, whether or not it is the one in use.
	Embedded *embedded.Servers
}

// FromEnvironment uses the servers that the environment names, and starts the others.
func FromEnvironment() (*Servers, error) {
	if mode := os.Getenv(EnvMode); mode != "" && mode != "embedded" && !Real() {
		return nil, fmt.Errorf("%s is %q; use real or embedded", EnvMode, mode)
	}
	return start(&Servers{Kafka: os.Getenv(EnvKafka), Registry: os.Getenv(EnvRegistry), Redis: os.Getenv(EnvRedis)}, Real())
}

// Start starts servers that the caller may break: real ones, or else embedded.
func Start(realServers bool) (*Servers, error) { return start(&Servers{}, realServers) }

// StartReplicated starts real servers that the caller may break, with a [KafkaCluster].
func StartReplicated() (*Servers, error) {
	cluster, err := StartKafkaCluster()
	if err != nil {
		return nil, err
	}
	return start(&Servers{Kafka: cluster.Addrs(), Cluster: cluster}, true)
}

// start fills in the servers that s lacks. If it fails, it closes all.
func start(s *Servers, realServers bool) (_ *Servers, err error) {
	if s.Embedded, err = embedded.Start(embedded.Options{}); err != nil {
		s.Close()
		return nil, err
	}
	if realServers && s.Redis == "" {
		if s.RedisServer, err = StartRedis(RedisOptions{}); err != nil {
			s.Close()
			return nil, err
		}
		s.Redis = s.RedisServer.URL
	}
	if realServers && s.Kafka == "" {
		if s.Broker, err = StartKafka(KafkaOptions{}); err != nil {
			s.Close()
			return nil, err
		}
		s.Kafka = s.Broker.Addr
	}
	s.Kafka = cmp.Or(s.Kafka, s.Embedded.Kafka)
	s.Registry = cmp.Or(s.Registry, s.Embedded.Registry)
	s.Redis = cmp.Or(s.Redis, s.Embedded.Redis)
	return s, nil
}

// String says what kind of Kafka and Redis these are.
func (s *Servers) String() string {
	kind := func(started, standIn bool) string {
		switch {
		case started:
			return "real"
		case standIn:
			return "embedded"
		}
		return "external"
	}
	return fmt.Sprintf("%s Kafka, %s Redis", kind(s.Broker != nil || s.Cluster != nil, s.Kafka == s.Embedded.Kafka), kind(s.RedisServer != nil, s.Redis == s.Embedded.Redis))
}

// Close ends the servers that were started here, and deletes their data.
func (s *Servers) Close() {
	if s.Broker != nil {
		s.Broker.Close()
	}
	s.Cluster.Close()
	if s.RedisServer != nil {
		s.RedisServer.Close()
	}
	if s.Embedded != nil {
		s.Embedded.Close()
	}
}
