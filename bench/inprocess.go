package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/embedded"
)

const batchSize = encoder.BatchSize

// inProcessMeasure names the line that is read from a baseline's results.
const inProcessMeasure = "Avro to Avro on one core, events/s"

// transcoder adds the output of up to batchSize framed payments to a buffer.
type transcoder func(records [][]byte, out *recordBuffer) error

// newOurTranscoder makes the calls that a live step makes for each event.
func newOurTranscoder(ctx context.Context, registry *sr.Client) (transcoder, error) {
	spec, err := plainSpec()
	if err != nil {
		return nil, err
	}
	enc, err := encoder.New(spec)
	if err != nil {
		return nil, err
	}
	binder, err := codec.NewBinder(spec, codec.TimeOptions{Unit: "us"})
	if err != nil {
		return nil, err
	}
	catalog, err := avro.NewCatalog(registry, "")
	if err != nil {
		return nil, err
	}
	plans, values := map[*avro.Schema]*avro.Plan{}, make([]codec.Value, len(binder.Fields()))
	events, scratch := make([]*encoder.Event, batchSize), make([][]byte, batchSize)
	results, features := make([]encoder.Result, batchSize), make([]float64, batchSize*means)
	for i := range events {
		events[i] = new(encoder.Event)
	}
	return func(records [][]byte, out *recordBuffer) error {
		for i, record := range records {
			schema, body, err := catalog.Resolve(ctx, record, nil)
			if err != nil {
				return err
			}
			plan := plans[schema]
			if plan == nil {
				if plan, err = schema.Plan(binder.Fields()); err != nil {
					return err
				}
				plans[schema] = plan
			}
			if scratch[i], err = plan.Scan(body, values, scratch[i][:0]); err != nil {
				return err
			}
			if scratch[i], err = binder.Bind(values, events[i], scratch[i]); err != nil {
				return err
			}
		}
		enc.Begin(events[:len(records)])
		for i := range records {
			if results[i], err = enc.Admit(events[i]); err != nil {
				return err
			}
		}
		enc.End(features, nil)
		for i, record := range records {
			out.add(avro.AppendFeatures(append(out.bytes, record...), features[i*means:][:means], results[i].AsOf, results[i].Late))
		}
		return nil
	}, nil
}

// newMapTranscoder is the peer: goavro's maps in and out, and Go maps for the totals.
func newMapTranscoder() (transcoder, error) {
	reader, err := goavro.NewCodec(paymentSchema)
	if err != nil {
		return nil, err
	}
	writer, err := goavro.NewCodec(encodedSchema(meanColumns))
	if err != nil {
		return nil, err
	}
	var all total
	totals := [means]map[string]*total{{}, {}, {}, {}}
	one := func(dst, record []byte) ([]byte, error) {
		native, _, err := reader.NativeFromBinary(record[frameSize:])
		if err != nil {
			return nil, err
		}
		fields, prior := native.(map[string]any), runningPrior(all.n, all.sum)
		label := payment{declined: fields["declined"].(bool)}.label()
		for i, field := range groupedBy {
			category := fields[field].(string)
			own := totals[i][category]
			if own == nil {
				own = new(total)
				totals[i][category] = own
			}
			fields[columns[i]] = (own.sum + smoothing*prior) / (own.n + smoothing)
			own.n, own.sum = own.n+1, own.sum+label
		}
		all.n, all.sum = all.n+1, all.sum+label
		fields["streamenc_as_of"], fields["streamenc_late"] = fields["created_at"], false
		return writer.BinaryFromNative(append(dst, record[:frameSize]...), fields)
	}
	return func(records [][]byte, out *recordBuffer) error {
		for _, record := range records {
			extended, err := one(out.bytes, record)
			if err != nil {
				return err
			}
			out.add(extended)
		}
		return nil
	}, nil
}

// recordBuffer is records end to end. It has few pointers for the collector to follow
// on a contender's time.
type recordBuffer struct {
	bytes []byte
	ends  []int
	batch [batchSize][]byte
}

func (t *recordBuffer) record(i int) []byte {
	if i == 0 {
		return t.bytes[:t.ends[0]]
	}
	return t.bytes[t.ends[i-1]:t.ends[i]]
}

// add takes t.bytes with one more record appended.
func (t *recordBuffer) add(extended []byte) {
	t.bytes = extended
	t.ends = append(t.ends, len(extended))
}

// transcodeRange transcodes a range of records into another buffer.
func (t *recordBuffer) transcodeRange(from, to int, transcode transcoder, out *recordBuffer) error {
	for ; from < to; from += batchSize {
		batch := t.batch[:min(batchSize, to-from)]
		for i := range batch {
			batch[i] = t.record(from + i)
		}
		if err := transcode(batch, out); err != nil {
			return err
		}
	}
	return nil
}

func inProcessRow(h *harness) (section, error) {
	standIns, err := embedded.Start(embedded.Options{})
	if err != nil {
		return section{}, err
	}
	defer standIns.Close()
	registry, err := sr.NewClient(sr.URLs(standIns.Registry))
	if err != nil {
		return section{}, err
	}
	frame, err := register(h.ctx, registry, "payments", avroTopic.schema)
	if err != nil {
		return section{}, err
	}
	// After the timed events, the first come again at later times: their categories are known.
	d := h.payments()
	events := h.events / 5
	again := h.events / 50
	var in recordBuffer
	for i := range events + again {
		p := d.payment(i % events)
		p.time = d.timeOf(i)
		in.add(p.appendAvro(append(in.bytes, frame...)))
	}
	// Filling it now keeps its page faults out of the timing.
	out := recordBuffer{bytes: slices.Repeat([]byte{1}, len(in.bytes)+len(in.ends)*avro.FeaturesSize(means)), ends: slices.Clone(in.ends)}

	side := func(name string, create func() (transcoder, error)) contender {
		return contender{name: name, turn: func() (figures, error) {
			transcode, err := create()
			if err != nil {
				return figures{}, err
			}
			out.bytes, out.ends = out.bytes[:0], out.ends[:0]
			f, err := h.timeOnOneCore(name == ours, &in, events, transcode, &out)
			got := newOutput(d, events, meanColumns)
			for i := 0; i < events && err == nil; i++ {
				err = got.addAvro(out.record(i))
			}
			if err != nil {
				return f, err
			}
			return f, got.checkMeans()
		}}
	}
	all, err := h.interleave(
		side(ours, func() (transcoder, error) { return newOurTranscoder(h.ctx, registry) }),
		side("goavro and Go maps", newMapTranscoder))
	if err != nil {
		return section{}, err
	}
	s := section{Note: fmt.Sprintf("%s, from empty state. For known categories, the peer makes %s allocations an event.",
		describe(d, events), allocations.format(allocations.median(all[1])))}
	s.compare(inProcessMeasure, rate, all[0], all[1])
	s.report("Allocations per event, known categories", allocations, all[0])
	if h.baseline != "" {
		err = h.compareInProcess(&s)
	}
	return s, err
}

// timeOnOneCore times the buffer's first events, with the collector on the same
// core, and counts allocations over the rest.
func (h *harness) timeOnOneCore(profiled bool, in *recordBuffer, events int, transcode transcoder, out *recordBuffer) (f figures, err error) {
	runtime.GC()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if profiled && h.profiles != "" {
		file, err := os.Create(h.newProfile() + ".cpu.prof")
		if err != nil {
			return f, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return f, err
		}
		defer pprof.StopCPUProfile()
	}
	began := time.Now()
	if err := in.transcodeRange(0, events, transcode, out); err != nil {
		return f, err
	}
	f.rate = float64(events) / time.Since(began).Seconds()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = in.transcodeRange(events, len(in.ends), transcode, out)
	runtime.ReadMemStats(&after)
	// To two places, since the count is the whole process's, idle clients included.
	f.allocations = float64(100*(after.Mallocs-before.Mallocs)/uint64(len(in.ends)-events)) / 100
	return f, err
}
