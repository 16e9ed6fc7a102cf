package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/suggest"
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
}

// encodeAPI serves POST /v1/encode.
type encodeAPI struct {
	config          *config.Config
	instance        Instance
	binder          *codec.ReadBinder
	fields, columns []string
	// parsing has a token for each body that is being parsed. That takes many times its size.
	parsing chan struct{}
}

func newEncodeAPI(c *config.Config, instance Instance) (*encodeAPI, error) {
	const mostParsing = 4
	spec := c.Spec()
	spec.Where = "" // a lookup answers for any event
	binder, err := codec.NewReadBinder(spec, codec.TimeOptions(c.Times()))
	if err != nil {
		return nil, err
	}
	return &encodeAPI{
		config: c, instance: instance, binder: binder, fields: binder.Fields(), columns: spec.Columns(),
		parsing: make(chan struct{}, mostParsing),
	}, nil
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
	events, list, refused := a.parse(body)
	if refused != nil {
		return nil, refused
	}
	results, refused := a.lookUp(r.Context(), shard, events)
	if refused != nil {
		return nil, refused
	}
	answers := make([]answer, len(results))
	for i, result := range results {
		answers[i].Features = make(map[string]*float64, len(a.columns))
		for at, name := range a.columns {
			answers[i].Features[name] = nil
			if !math.IsNaN(result.Values[at]) {
				answers[i].Features[name] = &result.Values[at]
			}
		}
		if result.AsOf > encoder.MinTime {
			answers[i].AsOf = new(time.UnixMicro(min(result.AsOf, encoder.MaxTime)).UTC())
		}
	}
	if list {
		return answers, nil
	}
	return answers[0], nil
}

// parse returns the events, and whether the body was an array.
func (a *encodeAPI) parse(body []byte) (events []encoder.Event, list bool, refused *refusal) {
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	objects, list, err := table.ParseJSONEvents(body, maxValues)
	if err != nil {
		return nil, false, refuse(http.StatusBadRequest, "bad_request", "the body cannot be read: %v", err)
	}
	if len(objects) > maxBatch {
		return nil, false, refuse(http.StatusRequestEntityTooLarge, "too_large", "the batch has %d events, and the limit is %d; split it", len(objects), maxBatch)
	}
	events = make([]encoder.Event, len(objects))
	for i, object := range objects {
		if err := a.bind(object, &events[i]); err != nil {
			return nil, false, refuse(http.StatusBadRequest, "bad_field", "event %d: %v", i, err)
		}
	}
	return events, list, nil
}

func (a *encodeAPI) bind(event table.JSONEvent, bound *encoder.Event) error {
	values := make([]codec.Value, len(a.fields))
	for i, name := range a.fields {
		value, found, err := event.Field(name)
		if err != nil {
			return err
		}
		// As on the topic, a misspelt or renamed field must not pass for a missing value.
		if !found && a.config.Kafka.OnMissingField != "missing" {
			if err := a.checkAbsent(name, event); err != nil {
				return err
			}
		}
		values[i] = value
	}
	_, err := a.binder.Bind(values, bound, nil)
	return err
}

// checkAbsent lets an event leave out a field only as one on a topic of JSON may, and if no other key looks like it.
func (a *encodeAPI) checkAbsent(name string, event table.JSONEvent) error {
	others := slices.DeleteFunc(event.FieldNames(), func(other string) bool { return slices.Contains(a.fields, other) })
	hint := ""
	if near := suggest.Near(name, others); len(near) > 0 {
		hint = " (it has " + strings.Join(near, ", ") + ")"
	} else if a.config.Kafka.Format == config.JSON {
		return nil
	}
	if a.config.Kafka.Format == config.Protobuf {
		// Protobuf's own JSON leaves out zeros, and those are categories on the topic.
		return fmt.Errorf("it has no field %s%s; give it, as its zero if proto3 leaves that out, or as null if it has no value", name, hint)
	}
	return fmt.Errorf("it has no field %s%s; give it, as null if it has no value", name, hint)
}
