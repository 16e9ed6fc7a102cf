// Package embedded runs stand-ins for Kafka, a Schema Registry and Redis in
// this process. They speak the real protocols over loopback sockets, and keep
// everything in memory.
package embedded

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// MinSessionTimeout is the least kafka.session_timeout that the broker allows.
const MinSessionTimeout = 100 * time.Millisecond

// Options gives each server's HOST:PORT, which must be on loopback since none
// asks for a password. Empty means any free port.
type Options struct {
	Kafka, Registry, Redis string
}

// Servers are the three running servers.
type Servers struct {
	// Kafka is HOST:PORT; Registry and Redis are URLs.
	Kafka, Registry, Redis string

	// The servers themselves, for tests that inject faults.
	Cluster   *kfake.Cluster
	Schemas   *srfake.Registry
	Miniredis *miniredis.Miniredis

	closers []func()
}

// Start starts all three servers, or none.
func Start(o Options) (*Servers, error) {
	s := &Servers{}
	for _, server := range []struct {
		name, addr string
		start      func(addr string) error
	}{
		{"Kafka", o.Kafka, s.startKafka},
		{"Schema Registry", o.Registry, s.startRegistry},
		{"Redis", o.Redis, s.startRedis},
	} {
		addr, err := Loopback(server.addr)
		if err == nil {
			err = server.start(addr)
		}
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("start the embedded %s: %w", server.name, err)
		}
	}
	return s, nil
}

// Loopback completes an address to listen on, and refuses one that other
// machines could reach.
func Loopback(addr string) (string, error) {
	host, port, err := net.SplitHostPort(cmp.Or(addr, ":0"))
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return "", fmt.Errorf("%q is not a loopback address with a port, such as 127.0.0.1:9000", addr)
	}
	return net.JoinHostPort(host, port), nil
}

func (s *Servers) startKafka(addr string) (err error) {
	s.Cluster, err = kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.DefaultNumPartitions(1), // as on a real broker
		kfake.GroupMinSessionTimeout(MinSessionTimeout),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, addr) }),
	)
	if err != nil {
		return err
	}
	s.Cluster.ControlKey(kmsg.Fetch.Int16(), liftFetchLimit)
	s.Kafka = s.Cluster.ListenAddrs()[0]
	s.closers = append(s.closers, s.Cluster.Close)
	return nil
}

// liftFetchLimit leaves a fetch only its partitions' own limits. When kfake reaches that of
// the whole fetch it forgets to list the aborted transactions, whose records then seem committed.
func liftFetchLimit(request kmsg.Request) (_ kmsg.Response, _ error, handled bool) { //nolint:revive // kfake's order
	request.(*kmsg.FetchRequest).MaxBytes = math.MaxInt32
	return nil, nil, false
}

func (s *Servers) startRegistry(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	s.Schemas = srfake.NewRegistry()
	server := &http.Server{Handler: s.Schemas.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // returns when closed
	s.Registry = "http://" + listener.Addr().String()
	s.closers = append(s.closers, func() {
		_ = server.Close()
		_ = listener.Close() // the server closes it only once Serve has begun
	})
	return nil
}

func (s *Servers) startRedis(addr string) error {
	s.Miniredis = miniredis.NewMiniRedis()
	if err := s.Miniredis.StartAddr(addr); err != nil {
		return err
	}
	s.Redis = "redis://" + s.Miniredis.Addr() + "/0"
	s.closers = append(s.closers, s.Miniredis.Close)
	return nil
}

// Close stops the servers and discards their data.
func (s *Servers) Close() {
	for _, stop := range s.closers {
		stop()
	}
	s.closers = nil
}
