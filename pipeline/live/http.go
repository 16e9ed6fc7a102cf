package live

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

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
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(in.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		state, ready := in.readiness()
		if !ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintln(w, state)
	})
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() { _ = server.Serve(listener) }()
	in.Logger.Info("serving HTTP", "address", listener.Addr().String())
	if in.options.Listening != nil {
		in.options.Listening(listener.Addr())
	}
	return func() { _ = server.Close() }, nil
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
