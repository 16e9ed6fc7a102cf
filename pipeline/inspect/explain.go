package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Question is what [Explain] is asked.
type Question struct {
	// Fields has the text of some of [ExplainFields].
	Fields map[string]string
	// Snapshot, if set, is read in place of the checkpoint.
	Snapshot string
	// Partition, unless negative, is the event's in the input, which names its shard.
	Partition int
}

// QuestionError means that the question must be put otherwise.
type QuestionError struct{ error }

// Explanation is the arithmetic behind one event's features.
type Explanation struct {
	// AsOf is nil before the pipeline's first event.
	AsOf     *time.Time  `json:"as_of"`
	Features []Explained `json:"features"`
	// LeftOut names the features that need a field that was not given.
	LeftOut []string `json:"left_out"`
}

// ExprKind stands in for the kind of a feature that is an expression.
const ExprKind encoder.Kind = "expr"

// Explained is one value, with the totals of its category and of all categories.
type Explained struct {
	Name string       `json:"name"`
	Kind encoder.Kind `json:"kind"`
	// Value is NaN for null.
	Value    float64 `json:"value"`
	Count    float64 `json:"count"`
	Sum      float64 `json:"sum"`
	AllCount float64 `json:"all_count"`
	AllSum   float64 `json:"all_sum"`
	// A mean has a prior, and a smoothing unless that is automatic and infinite.
	Prior      *float64 `json:"prior,omitempty"`
	PriorFrom  string   `json:"prior_from,omitempty"`
	Smoothing  *float64 `json:"smoothing,omitempty"`
	Arithmetic string   `json:"arithmetic"`
	// Hidden is set for a feature with output: false.
	Hidden bool `json:"hidden,omitempty"`
}

// MarshalJSON writes a null value as null.
func (e Explained) MarshalJSON() ([]byte, error) {
	type plain Explained
	if !math.IsNaN(e.Value) {
		return marshalUnescaped(plain(e))
	}
	return marshalUnescaped(struct {
		plain
		Value *float64 `json:"value"`
	}{plain: plain(e)})
}

// marshalUnescaped leaves the < and > of arithmetic readable.
func marshalUnescaped(v any) ([]byte, error) {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	err := out.Encode(v)
	return text.Bytes(), err
}

// Explain reads saved totals, and applies the config's formulas to them.
func Explain(ctx context.Context, c *config.Config, q Question) (Explanation, error) {
	ev, leftOut, err := q.event(c)
	all := Explanation{Features: []Explained{}, LeftOut: leftOut}
	if err != nil {
		return all, QuestionError{err}
	}
	enc, err := q.encoder(ctx, c, ev)
	if err != nil {
		return all, err
	}
	if clock, started := enc.Clock(); started {
		all.AsOf = timeOf(clock + 1)
	}
	for _, e := range enc.ExplainEvent(ev) {
		if !slices.Contains(all.LeftOut, e.Feature.Name) {
			all.Features = append(all.Features, explained(e))
		}
	}
	if err := enc.Err(); err != nil {
		return Explanation{}, err
	}
	return all, nil
}

// encoder returns that of the shard with the event's totals or, if none has any, the first.
func (q Question) encoder(ctx context.Context, c *config.Config, ev *encoder.Event) (chosen *encoder.Encoder, err error) {
	err = q.withShards(ctx, c, func(shards []statestore.Source) error {
		chosen, err = q.choose(ctx, c, shards, ev)
		return err
	})
	return chosen, err
}

func (q Question) choose(ctx context.Context, c *config.Config, shards []statestore.Source, ev *encoder.Event) (*encoder.Encoder, error) {
	if q.Partition >= 0 {
		shards = shards[q.Partition%len(shards):][:1]
	}
	var first, found *encoder.Encoder
	for _, saved := range shards {
		state, err := seed.Load(ctx, saved)
		if err != nil {
			return nil, err
		}
		enc, err := state.Encoder.Reconfigure(c.Spec())
		if errors.As(err, new(*encoder.ChangeError)) {
			err = fmt.Errorf("%w; use the config that the totals were kept under", err)
		}
		if err != nil {
			return nil, err
		}
		first = cmp.Or(first, enc)
		seen := enc.PeekEvent(ev).Seen()
		if err := enc.Err(); err != nil {
			return nil, err
		}
		if !seen {
			continue
		}
		if found != nil {
			return nil, QuestionError{fmt.Errorf("more than one shard has totals for this event, as after a seed from backfill; "+
				"add --partition N, the partition of %s that this %s goes to", c.Kafka.Input, c.PartitionedBy)}
		}
		found = enc
	}
	return cmp.Or(found, first), nil
}

// withShards calls use with the saved states that the question is about.
func (q Question) withShards(ctx context.Context, c *config.Config, use func([]statestore.Source) error) error {
	if q.Snapshot == "" {
		return history.WithCheckpoints(ctx, c, use)
	}
	file, err := statestore.OpenSnapshot(q.Snapshot)
	if err != nil {
		return err
	}
	if file.Shards() == 0 {
		return fmt.Errorf("snapshot %s holds no state", q.Snapshot)
	}
	shards := make([]statestore.Source, file.Shards())
	for i := range shards {
		shards[i] = file.Shard(i)
	}
	return use(shards)
}

func explained(e encoder.Explanation) Explained {
	f := e.Feature
	x := Explained{Name: e.Column, Kind: f.Kind, Value: e.Value, Count: e.N, Sum: e.S, AllCount: e.AllN, AllSum: e.AllS, Arithmetic: e.Arithmetic(Number)}
	x.Hidden = f.Hidden
	if f.Expr != "" {
		x.Kind = ExprKind
	}
	if f.Expr != "" || !f.Kind.Shrinks() {
		return x
	}
	x.Prior = &e.Prior
	if !math.IsInf(e.Smoothing, 0) {
		x.Smoothing = &e.Smoothing
	}
	switch {
	case f.Parent != "":
		x.PriorFrom = f.Parent
	case f.Prior != nil:
		x.PriorFrom = "fixed"
	case e.AllN == 0:
		x.PriorFrom = "start"
	default:
		x.PriorFrom = Number(e.AllS) + " / " + Number(e.AllN)
	}
	return x
}

// Number writes a whole number in full, NaN as null, and any other to six digits.
func Number(x float64) string {
	if math.IsNaN(x) {
		return "null"
	}
	if x == math.Trunc(x) && math.Abs(x) < 1e15 {
		return strconv.FormatInt(int64(x), 10)
	}
	return strconv.FormatFloat(x, 'g', 6, 64)
}

func timeOf(micros int64) *time.Time { return new(time.UnixMicro(min(micros, encoder.MaxTime)).UTC()) }
