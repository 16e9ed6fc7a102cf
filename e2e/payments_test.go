package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const paymentSchema = `{"type": "record", "name": "Payment", "fields": [
	{"name": "id", "type": "string"}, {"name": "at", "type": "long"},
	{"name": "merchant", "type": "string"}, {"name": "card", "type": "string"},
	{"name": "amount", "type": "double"}, {"name": "declined", "type": "boolean"}]}`

const chargebackSchema = `{"type": "record", "name": "Chargeback", "fields": [
	{"name": "id", "type": "string"}, {"name": "at", "type": "long"}, {"name": "fraud", "type": "int"}]}`

// inlineFeatures needs only the payments, and streamFeatures their chargebacks too.
const (
	inlineFeatures = `
event: {time: at, time_unit: ms, id: id}
targets:
  declined: {field: declined, delay: 2s}
  amount: {field: amount, type: continuous}
features:
  - {name: merchant_declines, by: [merchant], of: declined, smoothing: 5}
  - {name: card_declines, by: [card], of: declined, prior: merchant_declines, half_life: 10m}
  - {name: card_spend, kind: sum, by: [card], of: amount, window: 5m}
  - {name: pair_share, kind: frequency, by: [merchant, card]}
`
	streamFeatures = `
event: {time: at, time_unit: ms, id: id}
targets:
  fraud:
    field: fraud
    labels: {topic: "${NAME}-labels", id: id, time: at, horizon: 10m, early: 5s, default: 0}
features:
  - {name: merchant_risk, by: [merchant], smoothing: 5}
  - {name: card_risk, by: [card], prior: merchant_risk, window: 4m}
  - {name: card_payments, kind: count, by: [card], window: 1m}
`
)

// dawn is the time of the first generated payment, in milliseconds.
var dawn = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

type payment struct {
	id, merchant, card string
	at                 int64
	amount             float64
	declined           bool
}

type chargeback struct {
	id    string
	at    int64
	fraud int
}

// makePayments returns n payments in order of time, about four a second with many ties.
func makePayments(seed uint64, n int) []payment {
	random := rand.New(rand.NewPCG(seed, 1))
	payments, at := make([]payment, n), dawn
	for i := range payments {
		at += 250 * random.Int64N(3)
		payments[i] = payment{
			id: fmt.Sprint("p", i), at: at, merchant: fmt.Sprint("m", random.IntN(20)), card: fmt.Sprint("c", random.IntN(n/10+1)),
			amount: float64(random.IntN(50_000)) / 100, declined: random.IntN(5) == 0,
		}
	}
	return payments
}

// makeChargebacks returns, in order of time, chargebacks for a tenth of the
// payments. A few come early or past the horizon, and some are reversed.
func makeChargebacks(seed uint64, payments []payment) []chargeback {
	random := rand.New(rand.NewPCG(seed, 2))
	var all []chargeback
	for _, p := range payments {
		if random.IntN(10) > 0 {
			continue
		}
		at := p.at - 10_000 + random.Int64N(650_000)
		if all = append(all, chargeback{p.id, at, 1}); random.IntN(4) == 0 {
			all = append(all, chargeback{p.id, at + 1 + random.Int64N(60_000), 0})
		}
	}
	slices.SortStableFunc(all, func(a, b chargeback) int { return cmp.Compare(a.at, b.at) })
	return all
}

func (p payment) fields() map[string]any {
	return map[string]any{"id": p.id, "at": p.at, "merchant": p.merchant, "card": p.card, "amount": p.amount, "declined": p.declined}
}

// Labels is the topic of the scene's chargebacks.
func (s *scene) Labels() string { return s.Name + "-labels" }

// PaymentRecords makes records for the input, keyed by card.
func (s *scene) PaymentRecords(payments []payment) []*kgo.Record {
	schema := s.Schema(s.Input, paymentSchema)
	records := make([]*kgo.Record, len(payments))
	for i, p := range payments {
		records[i] = schema.Record(p.card, p.fields())
	}
	return records
}

// ChargebackRecords makes records for the label topic, keyed by id.
func (s *scene) ChargebackRecords(chargebacks []chargeback) []*kgo.Record {
	schema := s.Schema(s.Labels(), chargebackSchema)
	records := make([]*kgo.Record, len(chargebacks))
	for i, c := range chargebacks {
		records[i] = schema.Record(c.id, map[string]any{"id": c.id, "at": c.at, "fraud": c.fraud})
	}
	return records
}

// PaymentsFile writes payments as CSV.
func (s *scene) PaymentsFile(payments []payment) string {
	var text strings.Builder
	text.WriteString("id,at,merchant,card,amount,declined\n")
	for _, p := range payments {
		fmt.Fprintf(&text, "%s,%d,%s,%s,%v,%v\n", p.id, p.at, p.merchant, p.card, p.amount, p.declined)
	}
	return s.Write("payments.csv", text.String())
}

// ChargebacksFile writes chargebacks as CSV.
func (s *scene) ChargebacksFile(chargebacks []chargeback) string {
	var text strings.Builder
	text.WriteString("id,at,fraud\n")
	for _, c := range chargebacks {
		fmt.Fprintf(&text, "%s,%d,%d\n", c.id, c.at, c.fraud)
	}
	return s.Write("chargebacks.csv", text.String())
}

// values holds features by event id and then by name. Null is NaN.
type values map[string]map[string]float64

// Values runs a command that prints CSV, and returns the columns after the
// first skipped, leaving out the two that a live run adds.
func (s *scene) Values(skipped int, args ...string) values {
	s.t.Helper()
	return s.ParseValues(skipped, s.MustRun(append(args, "-o", "-", "--output-format", "csv")...).Stdout())
}

// ParseValues is Values for CSV that is at hand.
func (s *scene) ParseValues(skipped int, text string) values {
	s.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	s.Must(err)
	all := values{}
	for _, row := range rows[1:] {
		if all[row[0]] != nil {
			s.t.Fatalf("event %s is there twice", row[0])
		}
		all[row[0]] = map[string]float64{}
		for i := skipped; i < len(row) && !strings.HasPrefix(rows[0][i], "streamenc_"); i++ {
			all[row[0]][rows[0][i]], err = strconv.ParseFloat(cmp.Or(row[i], "NaN"), 64)
			s.Must(err)
		}
	}
	return all
}

// paymentFields is how many fields a payment has.
const paymentFields = 6

// Backfill returns the features that a backfill gives the payments.
func (s *scene) Backfill(config string, payments []payment, chargebacks []chargeback) values {
	s.t.Helper()
	args := []string{"backfill", "-c", config, "-i", s.PaymentsFile(payments)}
	if chargebacks != nil {
		args = append(args, "--labels", s.ChargebacksFile(chargebacks))
	}
	return s.Values(paymentFields, args...)
}

// WantValues checks that the records are one for each event in want, and no
// other, each with those features within the tolerance.
func (s *scene) WantValues(records []*kgo.Record, want values, tolerance float64) {
	s.t.Helper()
	seen := map[string]bool{}
	var wrong []string
	for _, r := range records {
		fields := s.Decode(r)
		id := fmt.Sprint(fields["id"])
		if seen[id] || len(want[id]) == 0 {
			s.t.Fatalf("event %s came out twice, or should not have come out", id)
		}
		seen[id] = true
		for name, value := range want[id] {
			if got, ok := featureOf(fields, name); !ok || !agrees(got, value, tolerance) {
				wrong = append(wrong, fmt.Sprintf("event %s has %s = %v, want %v (late: %v)", id, name, fields[name], value, fields["streamenc_late"]))
			}
		}
	}
	if len(wrong) > 0 {
		s.t.Fatalf("%d values are wrong:\n%s", len(wrong), strings.Join(wrong[:min(len(wrong), 20)], "\n"))
	}
	if len(seen) != len(want) {
		s.t.Fatalf("%d events came out, want %d", len(seen), len(want))
	}
}

// featureOf reads a double, or a union of that and null, from a decoded record.
func featureOf(fields map[string]any, name string) (value float64, ok bool) {
	field, found := fields[name]
	if field == nil {
		return math.NaN(), found
	}
	if union, isUnion := field.(map[string]any); isUnion {
		field = union["double"]
	}
	value, ok = field.(float64)
	return value, ok && !math.IsNaN(value)
}

// agrees reports whether two values are both null, or are within a tolerance.
func agrees(got, want, tolerance float64) bool {
	return math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// tolerance is what the spec allows between two ways of computing a value.
const tolerance = 1e-9

// WaitForOutput waits until the output topic has n records, and returns them.
func (s *scene) WaitForOutput(n int) (records []*kgo.Record) {
	s.t.Helper()
	s.Eventually(fmt.Sprint(n, " output records"), func() bool {
		records = s.Read(s.Output)
		return len(records) >= n
	})
	return records
}

// header returns the value of a record's last header with that key.
func header(r *kgo.Record, key string) (value string) {
	for _, h := range r.Headers {
		if h.Key == key {
			value = string(h.Value)
		}
	}
	return value
}

// Text returns what a file holds.
func (s *scene) Text(path string) string {
	s.t.Helper()
	data, err := os.ReadFile(path)
	s.Must(err)
	return string(data)
}
