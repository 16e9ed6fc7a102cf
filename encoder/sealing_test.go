package encoder_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// forLongCases has logs of several pages, and few enough categories for keys to come and go.
func forLongCases(t *testing.T, count int, check func(*testing.T, randomCase)) {
	for seed := range uint64(count * *moreSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			g := reference.NewGenerator(1000 + seed)
			g.Span = reference.Pick(g, 1500, 6000)
			g.Categories = reference.Pick(g, 20, 100_000)
			g.Disorder = reference.Pick(g, 0, 0.1)
			g.Language = seed%2 == 1
			c := randomCase{Generator: g, spec: g.Spec(), seals: true}
			c.records = g.Input(c.spec, 7000)
			check(t, c)
		})
	}
}

func wantSameResults(t *testing.T, got, want []encoder.Result) {
	t.Helper()
	for i := range got {
		if !sameBits(got[i].Values, want[i].Values) || !sameBits(got[i].Support, want[i].Support) || got[i].Opened != want[i].Opened {
			t.Fatalf("record %d gave %+v, and in memory %+v", i, got[i], want[i])
		}
	}
}

// wantReferenceAround checks a few results on each side of a change to a [randomCase.changed] spec.
func (c randomCase) wantReferenceAround(t *testing.T, changeAt int, next encoder.Spec, got []encoder.Result) {
	t.Helper()
	// The first feature started empty, which the reference cannot.
	added := len(next.ColumnsOf(next.Features[0]))
	next.Features = next.Features[1:]
	before := reference.New(c.spec, c.records)
	after := reference.New(next, c.records)
	for range 16 {
		i := c.IntN(len(got))
		switch values := got[i].Values; {
		case values == nil:
		case i < changeAt && !before.Agrees(i, values):
			t.Fatalf("record %d gave %v, want %v", i, values, before.Values(i))
		case i >= changeAt && !after.Agrees(i, values[added:]):
			t.Fatalf("after a change at record %d, record %d gave %v, want %v", changeAt, i, values[added:], after.Values(i))
		}
	}
}

func TestWhereTheLogsLieChangesNoBit(t *testing.T) {
	reads := 0
	forLongCases(t, 30, func(t *testing.T, c randomCase) {
		next, changeAt := c.changed(), c.IntN(2*len(c.records))
		var closed [2][]string
		var peeked [2][]float64
		run := func(side int, s *subject, meddle func()) []encoder.Result {
			results := s.feed(c.records, func(i int) {
				if i == changeAt {
					s.adopt(s.Reconfigure(next))
				}
				meddle()
				s.Hooks.Closed = func(target int, label float64, mature bool) {
					closed[side] = append(closed[side], fmt.Sprint(target, label, mature))
				}
				if event := c.records[i].Event; event != nil && i%50 == 0 {
					peeked[side] = append(peeked[side], s.PeekEvent(event.For(s.spec)).Values...)
				}
			})
			s.Finish(encoder.MaxTime)
			return results
		}
		plain, s := newSubject(t, c.spec), c.subject(t, c.spec)
		want := run(0, plain, func() {})
		got := run(1, s, func() {
			switch n := c.IntN(len(c.records)); {
			case n < 6:
				s.restart()
			case n < 30:
				s.save(false)
			case n < 36:
				s.Tidy()
			case n == 36:
				if err := s.Unseal(); err != nil || len(s.files.content)+s.files.drafts > 0 {
					t.Fatalf("Unseal = %v, and left %d files and %d drafts", err, len(s.files.content), s.files.drafts)
				}
				fallthrough
			case n < 39:
				s.seal(encoder.Sealing{KeepRows: c.Int64N(2) * 700, FileRows: 1 + c.Int64N(1100)})
			}
		})
		wantSameResults(t, got, want)
		c.wantReferenceAround(t, changeAt, next, got)
		if s.Err() != nil || !sameBits(peeked[1], peeked[0]) || !slices.Equal(closed[1], closed[0]) || !slices.Equal(s.unmatched, plain.unmatched) {
			t.Errorf("lookups, closed events or unmatched labels differ from those in memory; the error is %v", s.Err())
		}
		reads += s.files.tally.reads
	})
	if reads < 10_000 {
		t.Errorf("files were read only %d times, so this shows little", reads)
	}
}

// chargebacks is a day's horizon and window, with an event a second.
func chargebacks(defaultAfter time.Duration) encoder.Spec {
	const day = 24 * time.Hour
	return encoder.Spec{
		Time: "t", ID: "id", Dedupe: day,
		Targets:  []encoder.Target{{Name: "fraud", Stream: &encoder.Stream{Horizon: day, Default: new(0.0), DefaultAfter: defaultAfter}}},
		Features: []encoder.Feature{{Name: "risk", By: []string{"card"}, Window: day}},
	}
}

const eventsADay = 86_400

// payer feeds [chargebacks] events with long ids, and labels a share of those that are open.
type payer struct {
	*subject
	random   *rand.Rand
	labelled float64
	cards    func(n int) int
	paid     int
}

func newPayer(s *subject, labelled float64) *payer {
	return &payer{subject: s, random: rand.New(rand.NewPCG(1, 2)), labelled: labelled, cards: func(n int) int { return n * 7919 % 1000 }}
}

func paymentID(n int) []byte { return fmt.Appendf(nil, "%036d", n) }

func (p *payer) payment(n int) *encoder.Event {
	return &encoder.Event{Time: int64(n) * 1e6, ID: paymentID(n), Fields: [][]byte{fmt.Append(nil, p.cards(n))}, Labels: make([]encoder.Label, 1)}
}

// pay returns the values of so many more events, up to the first error.
func (p *payer) pay(count int) (values []float64, err error) {
	for range count {
		if p.random.Float64() < p.labelled {
			id := paymentID(max(0, p.paid-p.random.IntN(eventsADay)))
			if err := p.Arrive(0, encoder.Arrival{Time: int64(p.paid) * 1e6, ID: id, Value: 1}); err != nil {
				return values, err
			}
		}
		event := p.payment(p.paid)
		p.Prefetch([]*encoder.Event{event})
		result, err := p.Encode(event)
		if err != nil {
			return values, err
		}
		values = append(values, result.Values[0])
		p.paid++
	}
	return values, nil
}

func (p *payer) mustPay(count int) []float64 {
	p.t.Helper()
	values, err := p.pay(count)
	if err != nil {
		p.t.Fatal(err)
	}
	return values
}

func TestASteadyStreamsFilesAndMemoryStopGrowing(t *testing.T) {
	for _, c := range []struct {
		name         string
		defaultAfter time.Duration
		labelled     float64
	}{{"few labels", 0, 0.01}, {"late defaults", 12 * time.Hour, 0.01}, {"a label for each event", 0, 1}} {
		t.Run(c.name, func(t *testing.T) {
			plain := newPayer(newSubject(t, chargebacks(c.defaultAfter)), c.labelled)
			p := newPayer(newSubject(t, plain.spec).seal(encoder.Sealing{FileRows: 2048}), c.labelled)
			// Each card is used for an hour, so its key must be freed once no file has it.
			p.cards = func(n int) int { return n/3600*1000 + n%1000 }
			plain.cards = p.cards
			var days []encoder.Stats
			for range 3 {
				if !sameBits(p.mustPay(eventsADay), plain.mustPay(eventsADay)) {
					t.Fatal("values differ from those in memory")
				}
				p.restart()
				p.Tidy()
				days = append(days, p.Stats())
			}
			before, after := days[1], days[2]
			if after.Files.Bytes > before.Files.Bytes*11/10 || after.Bytes > before.Bytes*11/10 || after.Categories > before.Categories*11/10 {
				t.Errorf("the state grew from %+v to %+v", before, after)
			}
			if most := plain.Stats().Bytes / 3; after.Bytes > most || after.Streams[0].OpenEvents != eventsADay+1 {
				t.Errorf("the state is %+v, want a day's events in at most %d bytes of memory", after, most)
			}
		})
	}
}

func TestASealedIDIsStillADuplicate(t *testing.T) {
	p := newPayer(newSubject(t, chargebacks(0)).seal(singlePages), 0)
	p.mustPay(20_000)
	p.restart()
	for n := range p.paid {
		if _, err := p.Encode(p.payment(n)); !errors.Is(err, encoder.ErrDuplicate) {
			t.Fatalf("payment %d, sent again, gave %v", n, err)
		}
	}
}

func TestLoadingAndChangingFeaturesReadNoLog(t *testing.T) {
	p := newPayer(newSubject(t, chargebacks(0)).seal(encoder.Sealing{FileRows: 4096}), 0.01)
	p.mustPay(eventsADay + 100)
	*p.files.tally = fileTally{}
	p.restart()
	p.Tidy()
	if p.files.tally.reads > 0 {
		t.Errorf("loading made %d reads", p.files.tally.reads)
	}
	next := p.Spec()
	next.Features = append([]encoder.Feature{{Name: "added", By: []string{}, StartEmpty: true}}, next.Features...)
	p.adopt(p.Reconfigure(next))
	p.Peek([][]byte{[]byte("7")})
	if read, all := p.files.tally.bytesRead, p.Stats().Files.Bytes; read == 0 || int64(read) > all/20 {
		t.Errorf("a change of features and a lookup read %d bytes of %d", read, all)
	}
}

func TestANewEventSeldomReadsAFile(t *testing.T) {
	p := newPayer(newSubject(t, chargebacks(0)).seal(encoder.Sealing{FileRows: 4096}), 0)
	p.mustPay(80_000)
	// Each asks two logs of ids, with at most ten runs each.
	if reads := p.files.tally.reads; reads > p.paid/50 {
		t.Errorf("%d events made %d reads", p.paid, reads)
	}
}

func TestUnsealingGivesTheFirstFormatAgain(t *testing.T) {
	p := newPayer(newSubject(t, chargebacks(time.Minute)).seal(singlePages), 0.1)
	format := func() byte { return p.save(false).Data[len("SENC")] }
	p.mustPay(100)
	before := format()
	p.mustPay(2000)
	sealed := format()
	if err := p.Unseal(); err != nil {
		t.Fatal(err)
	}
	if after := format(); before != 1 || sealed != 2 || after != 1 || len(p.chain) != 1 {
		t.Errorf("the formats are %d, %d and %d, and the last needs %d segments", before, sealed, after, len(p.chain))
	}
}

// wantCleanEnd checks that a payer fails, having given only right values, and then saves nothing.
func wantCleanEnd(t *testing.T, p *payer, want []float64) error {
	t.Helper()
	got, err := p.pay(len(want))
	if !sameBits(got, want[:len(got)]) {
		t.Fatalf("a wrong value came before the error, %v", err)
	}
	if err == nil {
		return nil
	}
	_, again := p.Encode(p.payment(p.paid + 1))
	_, saved := p.NextSegment(true).WriteTo(new(bytes.Buffer))
	for _, err := range []error{err, again, saved, p.Err()} {
		if !errors.Is(err, encoder.ErrFiles) {
			t.Fatalf("got %v, want ErrFiles", err)
		}
	}
	return err
}

func TestAFailedReadOrWriteEndsTheEncoder(t *testing.T) {
	spec := chargebacks(10 * time.Minute)
	spec.Features[0].Window = 20 * time.Minute
	newLabelled := func(s *subject) *payer { return newPayer(s, 0.2) }
	want := newLabelled(newSubject(t, spec)).mustPay(3000)
	errDisk := errors.New("the disk has gone")
	for calls := 0; ; calls += 1 + calls/8 {
		p := newLabelled(newSubject(t, spec).seal(singlePages))
		left := calls
		p.files.fault = func() error {
			left--
			if left == -1 {
				return errDisk
			}
			return nil
		}
		err := wantCleanEnd(t, p, want)
		if left >= 0 {
			return
		}
		if !errors.Is(err, errDisk) {
			t.Fatalf("call %d failed, and the encoder gave %v", calls, err)
		}
	}
}

func TestADamagedFileNeverGivesAWrongValue(t *testing.T) {
	spec := chargebacks(0)
	spec.Features[0].Window = time.Hour
	start := func(s *subject) *payer {
		p := newPayer(s, 0.5)
		p.mustPay(3000)
		return p
	}
	want := start(newSubject(t, spec)).mustPay(4000)
	random := rand.New(rand.NewPCG(3, 4))
	noticed := 0
	for range 40 {
		p := start(newSubject(t, spec).seal(singlePages))
		p.restart()
		name := p.files.names()[random.IntN(len(p.files.content))]
		content := p.files.content[name]
		content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		if wantCleanEnd(t, p, want) != nil {
			noticed++
		}
	}
	if noticed < 10 {
		t.Errorf("only %d of the damaged files were read", noticed)
	}
}

func TestAStateWithFilesNeedsThem(t *testing.T) {
	p := newPayer(newSubject(t, chargebacks(0)).seal(singlePages), 0)
	p.mustPay(1000)
	p.save(true)
	p.adopt(encoder.Restore(p.chain))
	if _, err := p.pay(1); !errors.Is(err, encoder.ErrFiles) {
		t.Errorf("with no files, an event gave %v", err)
	}
}

func TestAMergeThatIsCutShortLeavesNoDraft(t *testing.T) {
	for name, interrupt := range map[string]func(p *payer){
		"by a change of features": func(p *payer) {
			next := p.Spec()
			next.Features[0].Smoothing++
			p.adopt(p.Reconfigure(next))
		},
		"by other files": func(p *payer) { p.UseFiles(p.files.fork()) },
		"by its ids' expiry": func(p *payer) {
			p.paid += 2 * eventsADay
			p.mustPay(8)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPayer(newSubject(t, chargebacks(0)).seal(singlePages), 0)
			for p.files.drafts == 0 {
				p.mustPay(1)
			}
			begun := p.files.drafts
			aborted := p.files.tally.aborts
			interrupt(p)
			if aborted = p.files.tally.aborts - aborted; aborted != begun {
				t.Errorf("%d drafts were under way, and %d were given up", begun, aborted)
			}
		})
	}
}
