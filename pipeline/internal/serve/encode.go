package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	status int
	// location is where a redirect leads.
	location string
	Code     string `json:"code"`
	Message  string `json:"error"`
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) send(w http.ResponseWriter) {
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if r.location != "" {
		w.Header().Set("Location", r.location)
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
	// Late is there only for a request with at. It means that the time was before the clock, which AsOf then is.
	Late *bool `json:"late,omitempty"`
	// Lag is [Shard.Lag], in seconds.
	Lag float64 `json:"lag_seconds"`
}

// encodeAPI serves POST /v1/encode.
type encodeAPI struct {
	config   *config.Config
	instance Instance
	dialects dialects
	// keys is as [keyDialect] returns it.
	keys *dialect
	// parsing has a token for each body that is being parsed. That takes many times its size.
	parsing chan struct{}
}

func newEncodeAPI(c *config.Config, instance Instance) (*encodeAPI, error) {
	const mostParsing = 4
	keys, err := keyDialect(c)
	return &encodeAPI{config: c, instance: instance, keys: keys, parsing: make(chan struct{}, mostParsing)}, err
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
	q, refused := a.parseQuery(r.URL.Query())
	if refused != nil {
		return nil, refused
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %v; send fewer events, or only the fields that features group by", config.Bytes(maxBody))
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "bad_request", "the body did not arrive whole within %v; send it again", ioTimeout)
	}
	answers, list, refused := a.lookUp(r, q, body)
	if refused != nil {
		return nil, refused
	}
	if list {
		return answers, nil
	}
	return answers[0], nil
}

// parse reads the body, finds the shards to ask, and gives each its events, as its rules read them.
func (a *encodeAPI) parse(body []byte, l *lookup) (refused *refusal) {
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	objects, list, err := table.ParseJSONEvents(body, maxValues)
	if err != nil {
		return refuse(http.StatusBadRequest, "bad_request", "the body cannot be read: %v", err)
	}
	if len(objects) > maxBatch {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the batch has %d events, and the limit is %d; split it", len(objects), maxBatch)
	}
	l.list = list
	if l.routes, refused = a.route(l.query, objects); refused != nil {
		return refused
	}
	if refused = a.prepare(l); refused != nil {
		return refused
	}
	// Shards differ in their rules only while a new config is being rolled out.
	bound := make(map[*dialect][]encoder.Event, 1)
	for i := range l.questions {
		q := &l.questions[i]
		if bound[q.dialect] == nil {
			bound[q.dialect], refused = q.dialect.bindAll(objects)
		}
		if refused != nil {
			return refused
		}
		for _, place := range q.places {
			event := bound[q.dialect][place]
			if l.moment == atGivenTime {
				event.Time = l.time
			}
			q.events = append(q.events, event)
		}
	}
	return nil
}
