package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// api calls an instance's HTTP server, and holds each request and answer to the OpenAPI file.
type api struct {
	instance
	base, token string
	// client is the default one if nil.
	client *http.Client
}

// API waits for the instance to listen.
func (i instance) API() *api {
	i.scene.t.Helper()
	address := i.Address()
	return &api{instance: i, base: "http://127.0.0.1" + address[strings.LastIndex(address, ":"):]}
}

// Call makes a GET, or with a body a POST.
func (a *api) Call(path, body string) (status int, answer string) {
	s, method := a.scene, http.MethodGet
	s.t.Helper()
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, a.base+path, strings.NewReader(body))
	if s.Must(err); a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := cmp.Or(a.client, http.DefaultClient).Do(request)
	s.Must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if s.Must(err); !strings.HasPrefix(path, "/debug/") {
		a.wantDocumented(response, data)
	}
	return response.StatusCode, string(data)
}

// Want checks an answer's status, and that its body has some text.
func (a *api) Want(path, body string, status int, text string) {
	a.scene.t.Helper()
	if got, answer := a.Call(path, body); got != status || !strings.Contains(answer, text) {
		a.scene.t.Errorf("%s %.80s: got %d %.300s, want %d with %s", path, body, got, answer, status, text)
	}
}

// Await waits for an answer to have some text.
func (a *api) Await(path, body, text string) {
	a.scene.t.Helper()
	a.scene.Eventually(path+" to say "+text, func() bool {
		_, answer := a.Call(path, body)
		return strings.Contains(answer, text)
	})
}

const encodePath = "/v1/encode"

type lookup struct {
	Features map[string]float64
	AsOf     time.Time `json:"as_of"`
}

func TestALookupGivesWhatTheNextEventGets(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// With times in microseconds, an event can come just after the clock.
	config := s.Config(strings.Replace(inlineFeatures, "time_unit: ms", "time_unit: us", 1) + live + serving)
	payments := makePayments(7, 5000)
	for i := range payments {
		payments[i].at *= 1000
	}
	s.CreateTopic(s.Input, 1)
	a := s.Start("run", "-c", config).API()
	a.Await("/ownerz", "", "1 of 1")
	a.Want(encodePath, `{"merchant": "m1", "card": "c1"}`, 200, `"merchant_declines":0.5,"pair_share":0},"as_of":null`)

	// Lookups go on while the stream runs, and must leave no trace in it.
	batch := "[" + strings.Repeat(`{"merchant": "m1", "card": "new"},`, 99) + `{"merchant": "m2", "card": "c2"}]`
	s.Produce(s.PaymentRecords(payments)...)
	clock := payments[len(payments)-1].at
	a.Await(encodePath, batch, time.UnixMicro(clock+1).UTC().Format(time.RFC3339Nano))
	s.WaitForOutput(len(payments))

	var next []payment
	var events []map[string]any
	for i, p := range append(payments[len(payments)-150:len(payments):len(payments)], payment{merchant: "unseen"}) {
		p.id, p.at = fmt.Sprint("next", i), clock+1
		next, events = append(next, p), append(events, p.fields())
	}
	body, err := json.MarshalIndent(events, "", " ")
	s.Must(err)
	_, text := a.Call(encodePath, string(body))
	var answers []lookup
	s.Must(json.Unmarshal([]byte(text), &answers))
	want := values{}
	for i, answer := range answers {
		want[next[i].id] = answer.Features
	}
	s.Produce(s.PaymentRecords(next)...)
	s.WantValues(s.WaitForOutput(len(payments) + len(next))[len(payments):], want, 0)
	a.Stop()
	s.MustRun("verify", "-c", config)
}

const orderSchema = `{"type": "record", "name": "Order", "fields": [
	{"name": "shop", "type": ["null", {"type": "record", "name": "Shop", "fields": [{"name": "id", "type": "string"}]}]}]}`

func TestLookupsReadCategoriesAsTheTopicDoes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const features = "features: [{name: seen, kind: count, by: [shop.id]}]"
	s.CreateTopic(s.Input, 1)
	orders := s.Schema(s.Input, orderSchema)
	var records []*kgo.Record
	// Each id comes once more than the one before.
	for times, id := range []string{"7", "9007199254740993", "123456789012345678901234567890", "true", "", `é"`} {
		for range times + 1 {
			records = append(records, orders.Record("", map[string]any{"shop": map[string]any{"Shop": map[string]any{"id": id}}}))
		}
	}
	s.Produce(records...)
	a := s.Start("run", "-c", s.Config(features+live+serving)).API()
	s.WaitForOutput(len(records))
	for event, count := range map[string]int{
		`{"shop": {"id": 7}}`: 1, `{"shop": {"id": 7.0}}`: 1, `{"shop.id": "7", "shop": {"id": 8}}`: 1, `{"shop.id": "007"}`: 0,
		`{"shop.id": 9007199254740993}`: 2, `{"shop.id": 9007199254740992}`: 0, `{"shop.id": 123456789012345678901234567890}`: 3,
		`{"shop.id": true}`: 4, `{"shop.id": null}`: 5, `{"shop": null}`: 5, `{"shop.id": "null"}`: 0, `{"shop.id": "\u00e9\""}`: 6,
	} {
		a.Want(encodePath, event, 200, fmt.Sprintf(`{"features":{"seen":%d}`, count))
	}
	a.Want(encodePath, `[]`, 200, `[]`)
	batch := func(n int) string { return "[" + strings.Repeat(`{"shop.id":7},`, n-1) + `{"shop.id":7}]` }
	a.Want(encodePath, batch(1000), 200, `"seen":1`)
	a.Want(encodePath, batch(1001), 413, "the limit is 1000")
	a.Want(encodePath, `{"shop.id": "`+strings.Repeat("x", 1<<20)+`"}`, 413, "1MiB")
	for body, problem := range map[string]string{
		`[{"shop.id": 1}, {"shop": {"idd": 1}}]`: "event 1: it has no field shop.id (it has shop.idd)",
		`{"shop": {"id": [1]}}`:                  "not a single value",
		`{"shop.id": 1} {}`:                      "not JSON",
		`{"shop.id": `:                           "not JSON",
		`7`:                                      "send an object",
		`[7]`:                                    "item 0 is not an object",
		strings.Repeat("[", 100):                 "levels deep",
		"[" + strings.Repeat("0,", 100_000):      "100000 values",
	} {
		a.Want(encodePath, body, 400, problem)
	}
	a.Want(encodePath+"?partition=-1", `{}`, 400, "partition must be")
	a.Want("/debug/pprof/", "", 404, "")
	a.Stop()

	a = s.Start("run", "-c", s.Config(features+live+"  on_missing_field: missing\n"+serving)).API()
	a.Await(encodePath, `{}`, `"seen":5`)
}

func TestLookupsNeedTheTokenOrLoopback(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	const event, secret = `{"merchant": "m", "card": "c"}`, "open-sesame"
	a := s.Start("run", "--pprof", "-c", s.Config(inlineFeatures+live+`http: {listen: ":0"}`)).API()
	a.Await("/readyz", "", "running")
	a.Want(encodePath, event, 403, "http.token")
	a.Want("/debug/pprof/heap", "", 403, "http.token")
	a.Stop()

	a = s.Start("run", "--pprof", "--log-level", "debug", "-c", s.Config(inlineFeatures+live+`http: {listen: ":0", token: `+secret+`}`)).API()
	a.Await("/readyz", "", "running")
	for _, a.token = range []string{"", secret[:4], secret + "!"} {
		a.Want(encodePath, event, 401, "unauthorized")
		a.Want("/debug/pprof/heap", "", 401, "unauthorized")
		a.Want("/healthz", "", 200, "ok")
	}
	a.token = secret
	a.Want(encodePath, event, 200, "features")
	a.Want("/debug/pprof/goroutine?debug=1", "", 200, "goroutine profile")
	a.Want("/metrics", "", 200, `streamenc_lookups_total{code="401"} 3`)
	if a.Stop(); strings.Contains(a.Stderr(), secret) {
		t.Error("the log shows the token")
	}
	s.Run(2, "run", "--pprof", "-c", s.Config(inlineFeatures+live)).WantLog("http.listen")
}

func TestLookupsGoOnWhileAStepWaitsForTheRegistry(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	registry, err := url.Parse(s.Servers.Registry)
	s.Must(err)
	var down atomic.Value // the method that fails
	var refused atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() != r.Method {
			httputil.NewSingleHostReverseProxy(registry).ServeHTTP(w, r)
			return
		}
		refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer proxy.Close()
	s.Env["REGISTRY"] = proxy.URL
	s.CreateTopic(s.Input, 1)
	a := s.Start("run", "-c", s.Config("features: [{name: seen, kind: count, by: [card]}]"+live+serving)).API()
	a.Await("/readyz", "", "running")
	down.Store(http.MethodGet)
	s.Produce(s.Schema(s.Input, cardSchema).Record("", map[string]any{"card": "a"}))
	// The step waits first for the input's schema, and then to register the output's.
	for seen, next := range []string{http.MethodPost, "none"} {
		s.Eventually("the step to wait", func() bool { return refused.Load() > 0 })
		a.Await(encodePath, `{"card": "a"}`, fmt.Sprintf(`"seen":%d`, seen))
		down.Store(next)
		refused.Store(0)
	}
	if got := s.Decode(s.WaitForOutput(1)[0])["seen"]; got != 0.0 {
		t.Errorf("after a lookup in mid-step, the event has seen = %v", got)
	}
}

func TestAColdStandbyLeavesLookupsToTheOwner(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(seenByCard + live + serving + cold)
	s.CreateTopic(s.Input, 1)
	s.Produce(s.Schema(s.Input, cardSchema).Record("", map[string]any{"card": "a"}))
	owner := s.Start("run", "-c", config).API()
	s.WaitForOutput(1)
	standby := s.Start("run", "-c", config).API()
	standby.Await("/readyz", "", "standby")
	standby.Want(encodePath, `{"card": "a"}`, 503, "not_owner")
	standby.Want("/ownerz", "", 503, "0 of 1")
	s.Eventually("status to show both", func() bool {
		status := s.Status(config)
		return status.Shards[0].Owner != nil && len(status.Standbys) == 1
	})
	owner.Stop()
	standby.Await(encodePath, `{"card": "a"}`, `"seen":1`)
}

func TestLookupsFindTheShardWhateverThePartitioner(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(`
shards: 2
partitioned_by: card
event: {time: at, time_unit: ms}
features: [{name: seen, kind: count, by: [card]}]` + live + serving)
	s.CreateTopic(s.Input, 4)
	// Card N has N+1 payments, in partition N.
	var payments []payment
	for card := range 4 {
		payments = append(payments, slices.Repeat([]payment{{card: strconv.Itoa(card), at: dawn}}, card+1)...)
	}
	records := s.PaymentRecords(payments)
	for _, r := range records {
		r.Partition = int32(r.Key[0] - '0')
	}
	s.Produce(records...)
	event := func(card int) string { return fmt.Sprintf(`{"card": %d}`, card) }

	first := s.Start("run", "-c", config).API()
	s.WaitForOutput(len(payments))
	for card, seen := range []int{1, 2, 3, 4, 0} {
		first.Want(encodePath, event(card), 200, fmt.Sprintf(`"seen":%d`, seen))
	}
	second := s.Start("run", "-c", config).API()
	second.Await("/ownerz", "", "1 of 2")
	first.Await("/ownerz", "", "1 of 2")
	byShard := []*api{first, second}
	if status, _ := first.Call(encodePath, event(0)); status != 200 {
		slices.Reverse(byShard)
	}
	for card := range 4 {
		owner, other, path := byShard[card%2], byShard[1-card%2], fmt.Sprint(encodePath, "?partition=", card)
		owner.Want(encodePath, event(card), 200, fmt.Sprintf(`"seen":%d`, card+1))
		other.Want(encodePath, event(card), 503, "unknown_shard")
		owner.Want(path, event(8), 200, `"seen":0`)
		other.Want(path, event(8), 503, "not_owner")
	}
	first.Stop()
	second.Stop()
	if got := s.Explain("-c", config, "card=3")["seen"].Value; got != 4 {
		t.Errorf("explain found %v payments of card 3", got)
	}

	// A backfill's seed gives every shard the totals of every card.
	s.MustRun("backfill", "-c", config, "-i", s.PaymentsFile([]payment{{card: "1", at: dawn - 5000}}), "-o", "out.csv", "--until", "2024-03-01", "--snapshot", "seed")
	seeded := s.Start("run", "-c", config, "--seed", "seed").API()
	seeded.Await("/ownerz", "", "2 of 2")
	seeded.Want(encodePath, event(1), 409, "?partition=N")
	seeded.Want(encodePath+"?partition=1", event(1), 200, `"seen":3`)
	seeded.Stop()
	s.Run(2, "explain", "-c", config, "card=1").WantLog("--partition")
	if got := s.Explain("-c", config, "card=1", "--partition", "1")["seen"].Value; got != 3 {
		t.Errorf("explain found %v payments of card 1", got)
	}
}

func TestRulesDashboardAndDocsNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.CreateTopic(s.Labels(), 1)
	s.Produce(s.PaymentRecords(makePayments(1, 10))...)
	config := s.Config(streamFeatures + s.UseFolder() + live + serving + "limits: {memory: 1GiB}")
	a := s.Start("run", "-c", config).API()
	a.Await("/metrics", "", "streamenc_clock_timestamp_seconds{")
	a.Await("/metrics", "", "streamenc_newest_label_age_seconds{")
	a.Await("/metrics", "", "streamenc_store_bytes{")
	_, exposed := a.Call("/metrics", "")
	standby := s.Start("run", "-c", config).API()
	standby.Await("/metrics", "", "streamenc_standby_lag_seconds{")
	_, ofStandby := standby.Call("/metrics", "")
	exposed += ofStandby

	named := map[string]string{}
	metric := regexp.MustCompile(`\b(streamenc_[a-z_]*[a-z]|process_\w+_bytes)\b`)
	for _, pattern := range []string{"../README.md", "../docs/*.md", "../deploy/*/*.yml", "../deploy/grafana/dashboards/*.json"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			for _, name := range metric.FindAllString(s.Text(path), -1) {
				named[name] = cmp.Or(named[name], path)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		isField := name == "streamenc_as_of" || name == "streamenc_late"
		if !isField && !regexp.MustCompile(`(?m)^(# TYPE )?`+name+`\b`).MatchString(exposed) {
			t.Errorf("%s names %s, which /metrics does not have", named[name], name)
		}
	}
	manual := s.Text("../docs/operations.md")
	for _, match := range regexp.MustCompile(`# TYPE (streamenc_\w+)`).FindAllStringSubmatch(exposed, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("docs/operations.md lacks %s", match[1])
		}
	}
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(s.Text("../deploy/prometheus/alerts.yml"), -1) {
		if !strings.Contains(manual, match[1]) {
			t.Errorf("docs/operations.md lacks %s", match[1])
		}
	}
}
