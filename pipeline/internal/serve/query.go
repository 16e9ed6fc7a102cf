package serve

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// moment says for which time a lookup answers.
type moment int

const (
	afterTheClock moment = iota
	atNow
	atEventTime
	atGivenTime
)

// query is a request's parameters.
type query struct {
	// shard is that of ?partition=, or anyShard.
	shard  int
	moment moment
	// time is in microseconds, for atGivenTime.
	time int64
}

func (a *encodeAPI) parseQuery(values url.Values) (query, *refusal) {
	q := query{shard: anyShard}
	if values.Has("partition") {
		partition, err := strconv.ParseUint(values.Get("partition"), 10, 31)
		if err != nil {
			return q, refuse(http.StatusBadRequest, "bad_request", "partition must be the number of a partition of %s, such as 0", a.config.Kafka.Input)
		}
		q.shard = int(partition) % a.config.Shards
	}
	switch at := values.Get("at"); {
	case !values.Has("at"):
	case at == "now":
		q.moment = atNow
	case at == "event":
		q.moment = atEventTime
	default:
		// An offset's plus sign arrives as a space unless the caller has escaped it.
		given, err := time.Parse(time.RFC3339Nano, strings.ReplaceAll(at, " ", "+"))
		if err != nil || encoder.CheckTime(given.UnixMicro()) != nil {
			return q, refuse(http.StatusBadRequest, "bad_request", "at must be now, event, or a time with its offset, such as 2024-03-01T09:30:00Z")
		}
		q.moment = atGivenTime
		q.time = given.UnixMicro()
	}
	return q, nil
}
