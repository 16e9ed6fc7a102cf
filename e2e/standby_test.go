package e2e

import (
	"encoding/json"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const seenByCard = "features: [{name: seen, kind: count, by: [card]}]"

// Lag returns that of an answer, which must be a 200.
func (a *api) Lag(event string) float64 {
	a.scene.t.Helper()
	status, body := a.Call(encodePath, event)
	if status != 200 {
		a.scene.t.Fatalf("a lookup got %d %s", status, body)
	}
	var answer struct {
		Lag float64 `json:"lag_seconds"`
	}
	a.scene.Must(json.Unmarshal([]byte(body), &answer))
	return answer.Lag
}

func TestACutOffOwnerRefusesLookupsOnlyIfTheLimitIsSet(t *testing.T) {
	t.Parallel()
	const event = `{"card": "a"}`
	start := func(t *testing.T, standby string) (*api, *proxy) {
		s := newScene(t)
		// It must not notice by losing its place in the group.
		s.Env["SESSION_TIMEOUT"] = "4m"
		s.CreateTopic(s.Input, 1)
		via := s.Proxies()
		owner := s.Start("run", "-c", s.Config(seenByCard+live+serving+standby)).API()
		owner.Await(encodePath, event, `"seen":0`)
		via.kafka.Hold(is(kmsg.ListOffsets))
		return owner, via.kafka
	}
	t.Run("set", func(t *testing.T) {
		t.Parallel()
		owner, kafka := start(t, "standby: {max_lag: 1s}\n")
		owner.Await(encodePath, event, `"code":"lagging"`)
		owner.Want("/ownerz", "", 200, "1 of 1")
		kafka.Mend()
		owner.Await(encodePath, event, `"seen":0`)
	})
	t.Run("not set", func(t *testing.T) {
		t.Parallel()
		owner, kafka := start(t, "")
		owner.scene.Eventually("the lag to grow", func() bool { return owner.Lag(event) > 1 })
		kafka.Mend()
		owner.scene.Eventually("the lag to fall", func() bool { return owner.Lag(event) < 1 })
	})
}
