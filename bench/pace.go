package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	eventsPerSecond  = 10_000
	lookupsPerSecond = 1_000
	// producerLinger is the default of Kafka's Java producer. It counts toward every latency.
	producerLinger = 5 * time.Millisecond
)

// loadSize returns how many operations of a steady load are timed, and how many come first as warm-up.
func loadSize(window time.Duration, perSecond int) (warmUp, timed int) {
	timed = int(window.Seconds() * float64(perSecond))
	return timed / 8, timed
}

// steadily calls do so many times a second. It waits for no answer, so a slow
// contender does not lighten its own load.
func steadily(ctx context.Context, perSecond, count int, do func(i int)) {
	began := time.Now()
	for i := 0; i < count && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		do(i)
	}
}

// pace feeds a running pipeline steadily. It returns the seconds from each
// event's produce call to its read_committed consumer, or those of each lookup.
func (h *harness) pace(ctx context.Context, p *pipeline, ends kadm.ListedOffsets, measure plan) (delays []float64, err error) {
	warmUp, timed := loadSize(cmp.Or(measure.window, h.window), eventsPerSecond)
	if measure.atOnce {
		warmUp = 0
	}
	first, d := p.in.events, p.in.dataset
	sent, came := make([]time.Time, warmUp+timed), make([]time.Time, warmUp+timed)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return h.produce(p.in.topic, producerLinger, func(send func(key, value []byte)) {
			steadily(ctx, eventsPerSecond, len(sent), func(i int) {
				sent[i] = time.Now()
				send(p.in.next())
			})
		})
	})
	group.Go(func() error {
		count := 0
		return h.consume(ctx, kgo.ConsumePartitions(ends.KOffsets()), func() bool { return count == len(came) }, func(r *kgo.Record) error {
			if i := d.indexIn(r.Value) - first; i >= 0 && i < len(came) && came[i].IsZero() {
				came[i] = time.Now()
				count++
			}
			return nil
		})
	})
	if measure.lookups {
		group.Go(func() (err error) {
			delays, err = h.timeLookups(ctx, p.url, d)
			return err
		})
	}
	if err := group.Wait(); err != nil || measure.lookups {
		return delays, err
	}
	for i := warmUp; i < len(sent); i++ {
		delays = append(delays, came[i].Sub(sent[i]).Seconds())
	}
	return delays, nil
}

func (h *harness) timeLookups(ctx context.Context, url string, d dataset) ([]float64, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, MaxConnsPerHost: 256}}
	defer client.CloseIdleConnections()
	warmUp, timed := loadSize(h.window, lookupsPerSecond)
	delays := make([]float64, warmUp+timed)
	group, ctx := errgroup.WithContext(ctx)
	steadily(ctx, lookupsPerSecond, len(delays), func(i int) {
		began := time.Now()
		group.Go(func() error {
			_, err := lookUp(ctx, client, url, d.payment(i))
			delays[i] = time.Since(began).Seconds()
			return err
		})
	})
	return delays[warmUp:], group.Wait()
}

// lookUp checks only that the answer is four shares: their values depend on
// the instant at which the request is served. It returns the answer's lag.
func lookUp(ctx context.Context, client *http.Client, url string, p payment) (lag float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/encode", strings.NewReader(p.lookupJSON()))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	var answer struct {
		Features map[string]float64
		Lag      float64 `json:"lag_seconds"`
	}
	sound := response.StatusCode == http.StatusOK && json.Unmarshal(body, &answer) == nil
	for _, column := range columns {
		sound = sound && answer.Features[column] > 0 && answer.Features[column] < 1
	}
	if !sound {
		return 0, fmt.Errorf("POST /v1/encode gave %s: %s", response.Status, body)
	}
	return answer.Lag, nil
}
