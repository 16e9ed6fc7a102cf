package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Lookup returns the answer for one event, which must not be refused.
func (a *api) Lookup(query, event string) (answer lookup) {
	a.scene.t.Helper()
	status, body := a.Call(encodePath+query, event)
	if status != 200 {
		a.scene.t.Fatalf("%s %s: %d %s", query, event, status, body)
	}
	a.scene.Must(json.Unmarshal([]byte(body), &answer))
	return answer
}

func TestALookupAtAPaymentsTimeSeesTheChargebacksOfAQuietTopic(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(streamFeatures + live + `http: {listen: "127.0.0.1:0", max_due: 70}`)
	s.CreateTopic(s.Input, 1)
	s.CreateTopic(s.Labels(), 1)
	var history past
	for i := range int64(20) {
		id := fmt.Sprint("p", i)
		history.payments = append(history.payments, payment{id: id, at: dawn + i, merchant: "m", card: "c"})
		history.chargebacks = append(history.chargebacks, chargeback{id, dawn + 90_000 + i, 1})
	}
	s.Publish(history)
	a := s.Start("run", "-c", config).API()
	s.WaitForOutput(20)
	a.WantMetrics(`pending_labels\{.*\} 20$`)

	next := payment{id: "next", at: dawn + 120_000, merchant: "m", card: "c"}
	event := fmt.Sprintf(`{"merchant": "m", "card": "c", "at": %d}`, next.at)
	if plain := a.Lookup("", event); plain.Features["merchant_risk"] > 0.1 || plain.Features["card_payments"] != 20 {
		t.Errorf("with no at, the answer is %v", plain)
	}
	a.Want(encodePath+"?at=2024-03-01T01:02:00+01:00", event, 200, `"card_payments":0`)
	a.Want(encodePath+"?at=2024-02-01T00:00:00Z", event, 200, `"as_of":"2024-03-01T00:00:00.019Z","late":true`)
	a.Want(encodePath+"?at=event", "["+event+`, {"merchant": "m", "card": "c", "at": 1709251230000}]`, 200, `"card_payments":20`)
	// By now the 20 labels have left their window too, which makes over 70 observations.
	a.Want(encodePath+"?at=now", event, 422, "http.max_due")
	a.Want(encodePath+"?at=tomorrow", event, 400, "at must be now, event, or a time")
	a.Want(encodePath+"?at=event", `{"merchant": "m", "card": "c"}`, 400, "no field at")
	a.Want(encodePath+"?at=event", strings.Replace(event, fmt.Sprint(next.at), `"soon"`, 1), 400, "bad_field")
	asked := a.Lookup("?at=event", event)

	s.Publish(past{payments: []payment{next}})
	s.WaitForOutput(21)
	output := s.Decode(s.Read(s.Output)[20])
	for name, value := range asked.Features {
		if output[name] != value {
			t.Errorf("%s is %v in the lookup, and %v on the topic", name, value, output[name])
		}
	}
	if len(asked.Features) != 3 || asked.Features["merchant_risk"] < 0.9 || asked.AsOf.UnixMilli() != next.at {
		t.Errorf("the lookup gave %v", asked)
	}

	before := time.Now().Truncate(time.Microsecond)
	if now := a.Lookup("?at=now", event); now.AsOf.Before(before) || now.AsOf.After(time.Now()) || now.Features["card_payments"] != 0 {
		t.Errorf("at=now gave %v, at %v", now, before)
	}
}
