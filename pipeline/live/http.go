package live

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// ioTimeout bounds the reading of a request, and the writing of its answer.
const ioTimeout = 10 * time.Second

// serve starts the HTTP server, if the config asks for one.
func (in *instance) serve() (stop func(), err error) {
	address := in.Config.HTTP.Listen
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(in.ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w; choose a free address", err)
	}
	server := &http.Server{
		Handler: in.routes(listener.Addr().(*net.TCPAddr).IP.IsLoopback()), ErrorLog: slog.NewLogLogger(in.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: ioTimeout / 2, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() { _ = server.Serve(listener) }()
	in.Logger.Info("serving HTTP", "address", listener.Addr().String())
	if in.options.Listening != nil {
		in.options.Listening(listener.Addr())
	}
	return func() { _ = server.Close() }, nil
}

func (in *instance) routes(loopback bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(in.metrics.registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", stateHandler(func() (string, bool) { return "ok", true }))
	mux.Handle("GET /readyz", stateHandler(in.readiness))
	mux.Handle("GET /ownerz", stateHandler(func() (string, bool) {
		running := len(in.running(anyShard))
		return fmt.Sprintf("running %d of %d shards", running, in.Config.Shards), running > 0
	}))

	if !loopback && !in.Config.HTTP.Token.IsSet() {
		in.Logger.Info("lookups are off: on an address that is not loopback they need http.token")
	}
	encode := in.private(loopback, in.newEncodeAPI())
	mux.Handle("/v1/encode", promhttp.InstrumentHandlerCounter(in.metrics.lookups, promhttp.InstrumentHandlerDuration(in.metrics.lookupSeconds, encode)))
	if in.options.Profiling {
		for name, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.Handle("GET /debug/pprof/"+name, in.private(loopback, handler))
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
func (in *instance) private(loopback bool, next http.Handler) http.HandlerFunc {
	token := in.Config.HTTP.Token
	// Comparing digests hides the token's length too.
	want := sha256.Sum256([]byte(token.Reveal()))
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch got := sha256.Sum256([]byte(given)); {
		case !token.IsSet() && !loopback:
			refuse(http.StatusForbidden, "no_token", "http.listen is not a loopback address, so this is served only once http.token is set").send(w)
		case token.IsSet() && (subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer")):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(http.StatusUnauthorized, "unauthorized", "send http.token in a header: Authorization: Bearer TOKEN").send(w)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// readiness counts a standby as ready: it is doing its job, and a rolling
// update must be able to go on past it.
func (in *instance) readiness() (state string, ready bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.ctx.Err() != nil:
		return "stopping", false
	case !in.joined:
		return "joining", false
	case len(in.shards) == 0:
		return "standby", true
	}
	for _, s := range in.shards {
		if s.session == nil {
			return "recovering", false
		}
	}
	return "running", true
}
