package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/streamenc/streamenc/internal/testbed"
)

const (
	mostLookupsPerSecond = 10_000
	lookupConnections    = 16
	// probesPerSecond is the rate of the lookups that watch a standby, and must not load it.
	probesPerSecond = 200
)

func newLookupClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: lookupConnections}, Timeout: 10 * time.Second}
}

// compareLookups returns the product's series, and then that of a bare handler with an answer of the same form.
func (h *harness) compareLookups(ctx context.Context, url string, d dataset) ([]series, error) {
	features := map[string]float64{}
	for _, column := range columns {
		features[column] = 1.0 / 3
	}
	answer, answerErr := json.Marshal(map[string]any{"features": features, "as_of": time.Now().UTC(), "lag_seconds": 0.021})
	if answerErr != nil {
		return nil, answerErr
	}
	if err := h.build(h.current(), "bench/bare"); err != nil {
		return nil, err
	}
	address, err := testbed.FreeAddr()
	if err != nil {
		return nil, err
	}
	process, err := testbed.StartProcess(exec.CommandContext(ctx, h.path("bare"), address, string(answer)))
	if err != nil {
		return nil, err
	}
	defer process.Kill()
	bare := server{&child{process, "bare"}, "http://" + address}
	if err := bare.await(ctx, 10*time.Millisecond, func() (bool, error) { return get(ctx, bare.url) != "", nil }); err != nil {
		return nil, err
	}
	return h.interleave(
		contender{name: ours, turn: func() (figures, error) { return h.pressLookups(ctx, url, d) }},
		contender{name: "a bare Go handler", turn: func() (figures, error) { return h.pressLookups(ctx, bare.url, d) }})
}

// pressLookups sends as many as are answered, up to mostLookupsPerSecond. A
// connection waits for each answer, so a server that cannot keep up shows in the rate.
func (h *harness) pressLookups(ctx context.Context, url string, d dataset) (figures, error) {
	client := newLookupClient()
	defer client.CloseIdleConnections()
	delays := make([][]float64, lookupConnections)
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for connection := range delays {
		group.Go(func() error {
			for i := connection; i == connection || time.Since(began) < h.window; i += lookupConnections {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / mostLookupsPerSecond)))
				sent := time.Now()
				if _, err := lookUp(ctx, client, url, d.payment(i)); err != nil {
					return err
				}
				delays[connection] = append(delays[connection], time.Since(sent).Seconds())
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return figures{}, err
	}
	all := slices.Concat(delays...)
	return figures{rate: float64(len(all)) / time.Since(began).Seconds(), p50: quantile(all, 0.5), p99: quantile(all, 0.99)}, nil
}

// sampleLag returns the lags that a standby's answers give. A refusal counts as standby.max_lag.
func (h *harness) sampleLag(ctx context.Context, url string, d dataset) ([]float64, error) {
	const refused = 10
	client := newLookupClient()
	defer client.CloseIdleConnections()
	var lags []float64
	steadily(ctx, probesPerSecond, int(h.window.Seconds()*probesPerSecond), func(i int) {
		lag, err := lookUp(ctx, client, url, d.payment(i))
		if err != nil {
			lag = refused
		}
		lags = append(lags, lag)
	})
	return lags, ctx.Err()
}

// failoverClient asks two instances in turn, and the other once if a lookup fails.
type failoverClient struct {
	sent, failed atomic.Int64
	stop         func()
}

func startFailoverClient(ctx context.Context, urls [2]string, d dataset) *failoverClient {
	client := newLookupClient()
	pacing, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	c := &failoverClient{stop: func() {
		cancel()
		<-done
	}}
	go func() {
		defer close(done)
		defer client.CloseIdleConnections()
		steadily(pacing, probesPerSecond, int(waitLimit.Seconds())*probesPerSecond, func(i int) {
			c.sent.Add(1)
			_, err := lookUp(ctx, client, urls[i%2], d.payment(i))
			if err != nil {
				_, err = lookUp(ctx, client, urls[1-i%2], d.payment(i))
			}
			if err != nil {
				c.failed.Add(1)
			}
		})
	}()
	return c
}
