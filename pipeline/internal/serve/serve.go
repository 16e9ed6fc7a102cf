// Package serve is an instance's HTTP server: probes, metrics and lookups. It
// answers from replicas, whether an owner's or a standby's, under their journalled rules.
package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/metrics"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// ioTimeout bounds the reading of a request, and the writing of its answer.
const ioTimeout = 10 * time.Second

// Replica is one shard's state, as lookups see it. [replica.Replica] is the real one.
type Replica interface {
	Rules() *replica.Rules
	Peek(ctx context.Context, rules *replica.Rules, events []encoder.Event) (replica.Answer, bool)
	PeekAt(ctx context.Context, rules *replica.Rules, events []encoder.Event, when replica.When) (replica.Answer, bool)
}

// Shard is what an instance has of one shard, at one moment.
type Shard struct {
	Replica Replica
	// Lag is the time since the replica was last known to be at its journal's end.
	Lag time.Duration
	// Owned means that the instance runs the shard, and has recovered it.
	Owned bool
}

// Instance is the process that the server speaks for. It must be safe for concurrent use.
type Instance interface {
	// Shards returns, by number, those whose state the instance has.
	Shards() map[int]Shard
	// Running counts those that it owns and has recovered.
	Running() int
	// InputPartitions returns 0 until the count is known.
	InputPartitions() int
	// Addresses returns, by shard, the http.advertise of its owner, as far as that is known.
	Addresses() map[int]string
	// Readiness returns what the instance is doing, in a word.
	Readiness() (state string, ready bool)
}

// Options is all that a server is given.
type Options struct {
	Config   *config.Config
	Instance Instance
	Metrics  *metrics.Metrics
	Logger   *slog.Logger
	// Profiling serves Go's profiles, to those who may look up.
	Profiling bool
}

// Server is one that is listening.
type Server struct {
	options  Options
	listener net.Listener
	http     *http.Server
	// restricted means that a lookup can come only from this machine, or with a client certificate.
	restricted bool
}

// Start listens on http.listen.
func Start(ctx context.Context, o Options) (*Server, error) {
	lookups, err := newEncodeAPI(o.Config, o.Instance)
	if err != nil {
		return nil, err
	}
	listener, err := listen(ctx, o.Config, o.Logger)
	if err != nil {
		return nil, err
	}
	s := &Server{options: o, listener: listener}
	s.restricted = listener.Addr().(*net.TCPAddr).IP.IsLoopback() || o.Config.HTTP.TLS.ClientCAFile != ""
	if !s.restricted && !o.Config.HTTP.Token.IsSet() {
		o.Logger.Info("lookups are off: on an address that is not loopback they need http.token")
	}
	s.http = &http.Server{
		Handler:           s.routes(lookups),
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: ioTimeout / 2,
		ReadTimeout:       ioTimeout,
		WriteTimeout:      ioTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go func() { _ = s.http.Serve(listener) }()
	o.Logger.Info("serving HTTP", "address", listener.Addr().String())
	return s, nil
}

// Addr is where the server listens.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// drainTimeout is how long the requests under way may take once the server is closing.
const drainTimeout = 5 * time.Second

// Close takes no more requests, and lets those under way end before it drops their connections.
func (s *Server) Close() {
	s.options.Logger.Info("closing the HTTP server")
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	_ = s.http.Shutdown(ctx) // what has not ended by then is cut off
	_ = s.http.Close()
}

func (s *Server) routes(lookups *encodeAPI) http.Handler {
	o := s.options
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.Metrics.Handler())
	mux.Handle("GET /healthz", stateHandler(func() (string, bool) { return "ok", true }))
	mux.Handle("GET /readyz", stateHandler(o.Instance.Readiness))
	mux.Handle("GET /ownerz", stateHandler(func() (string, bool) {
		running := o.Instance.Running()
		return fmt.Sprintf("running %d of %d shards", running, o.Config.Shards), running > 0
	}))
	mux.Handle("/v1/encode", o.Metrics.CountLookups(s.private(lookups)))
	if o.Profiling {
		for name, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.Handle("GET /debug/pprof/"+name, s.private(handler))
		}
	}
	return mux
}

func stateHandler(check func() (state string, ok bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		state, ok := check()
		if !ok {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintln(w, state)
	}
}

// private lets through those who have the token or, if there is none, are on this machine.
// With a client CA they need its certificate, wherever they are.
func (s *Server) private(next http.Handler) http.HandlerFunc {
	token := s.options.Config.HTTP.Token
	// Comparing digests hides the token's length too.
	want := sha256.Sum256([]byte(token.Reveal()))
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		switch {
		case s.lacksCertificate(r):
			refuse(http.StatusForbidden, "no_certificate", "connect with a client certificate from an authority in http.tls.client_ca_file").send(w)
		case !token.IsSet() && !s.restricted:
			refuse(http.StatusForbidden, "no_token", "http.listen is not a loopback address, so this is served only once http.token is set").send(w)
		case token.IsSet() && (subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer")):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(http.StatusUnauthorized, "unauthorized", "send http.token in a header: Authorization: Bearer TOKEN").send(w)
		default:
			next.ServeHTTP(w, r)
		}
	}
}
