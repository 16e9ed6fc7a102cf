package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// The limits of one request, as api/openapi.yaml states them.
const (
	maxBody   = 1 << 20
	maxBatch  = 1000
	maxValues = 100_000
)

// refusal is the body of an answer that is not 200.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"error"`
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

func (r *refusal) send(w http.ResponseWriter) {
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	sendJSON(w, r.status, r)
}

func sendJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

// answer is one event's features. It has no time before the pipeline's first event.
type answer struct {
	Features map[string]*float64 `json:"features"`
	AsOf     *time.Time          `json:"as_of"`
	// Lag is [Shard.Lag], in seconds.
	Lag float64 `json:"lag_seconds"`
}

// encodeAPI serves POST /v1/encode.
type encodeAPI struct {
	config   *config.Config
	instance Instance
	dialects dialects
	// parsing has a token for each body that is being parsed. That takes many times its size.
	parsing chan struct{}
}

func newEncodeAPI(c *config.Config, instance Instance) *encodeAPI {
	const mostParsing = 4
	return &encodeAPI{config: c, instance: instance, parsing: make(chan struct{}, mostParsing)}
}

func (a *encodeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if body, refused := a.answer(w, r); refused != nil {
		refused.send(w)
	} else {
		sendJSON(w, http.StatusOK, body)
	}
}

func (a *encodeAPI) answer(w http.ResponseWriter, r *http.Request) (any, *refusal) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, refuse(http.StatusMethodNotAllowed, "bad_request", "send the event with POST")
	}
	shard := anyShard
	if query := r.URL.Query(); query.Has("partition") {
		partition, err := strconv.ParseUint(query.Get("partition"), 10, 31)
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "bad_request", "partition must be the number of a partition of %s, such as 0", a.config.Kafka.Input)
		}
		shard = int(partition) % a.config.Shards
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %v; send fewer events, or only the fields that features group by", config.Bytes(maxBody))
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "bad_request", "the body did not arrive whole within %v; send it again", ioTimeout)
	}
	answers, list, refused := a.lookUp(r.Context(), shard, body)
	if refused != nil {
		return nil, refused
	}
	if list {
		return answers, nil
	}
	return answers[0], nil
}

// parse gives each question the body's events, as its rules read them. It reports whether the body was an array.
func (a *encodeAPI) parse(body []byte, questions []question) (list bool, refused *refusal) {
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	objects, list, err := table.ParseJSONEvents(body, maxValues)
	if err != nil {
		return false, refuse(http.StatusBadRequest, "bad_request", "the body cannot be read: %v", err)
	}
	if len(objects) > maxBatch {
		return false, refuse(http.StatusRequestEntityTooLarge, "too_large", "the batch has %d events, and the limit is %d; split it", len(objects), maxBatch)
	}
	// Shards differ in their rules only while a new config is being rolled out.
	bound := make(map[*dialect][]encoder.Event, 1)
	for i := range questions {
		q := &questions[i]
		if bound[q.dialect] == nil {
			bound[q.dialect], refused = q.dialect.bindAll(objects)
		}
		if refused != nil {
			return false, refused
		}
		q.events = bound[q.dialect]
	}
	return list, nil
}
