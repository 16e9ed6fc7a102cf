package starter_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/config"
)

var dawn = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// generate saves a table whose rows are spread evenly over a span. Its first columns are id and at, and row gives the others.
func generate(t testing.TB, header string, rows int, span time.Duration, row func(r *rand.Rand, id int, at time.Time) []any) string {
	t.Helper()
	r := rand.New(rand.NewPCG(*seed, uint64(rows)))
	text := []byte("id,at," + header + "\n")
	for id := range rows {
		at := dawn.Add(span / time.Duration(rows) * time.Duration(id))
		text = fmt.Appendf(text, "%d,%s", id, at.Format(time.RFC3339))
		for _, cell := range row(r, id, at) {
			text = fmt.Appendf(text, ",%v", cell)
		}
		text = append(text, '\n')
	}
	return save(t, "payments.csv", string(text))
}

// effect is a fixed number from -1 to 1 for each value of a field, with no trend in the value.
func effect(field uint64, value int) float64 {
	return 2*rand.New(rand.NewPCG(field, uint64(value))).Float64() - 1
}

// draw returns 1 with the given log odds, and otherwise 0.
func draw(r *rand.Rand, logOdds float64) int {
	if r.Float64() < 1/(1+math.Exp(-logOdds)) {
		return 1
	}
	return 0
}

// noiseHeader names the columns of noise, which have nothing to do with anything.
const noiseHeader = "noise_a,noise_b,noise_c,noise_user,noise_price"

func noise(r *rand.Rand, others ...any) []any {
	return append([]any{r.IntN(2), fmt.Sprint("n", r.IntN(12)), r.IntN(150), r.IntN(2000), float64(r.IntN(9999)) / 100}, others...)
}

// kept spells each feature as kind(by; field), in order of the alphabet.
func kept(c *config.Config) string {
	var features []string
	for _, f := range c.Spec().Features {
		if f.Expr == "" {
			by := strings.Join(slices.Sorted(slices.Values(f.By)), ",")
			features = append(features, fmt.Sprintf("%s(%s)", f.Kind.OrDefault(), strings.TrimSuffix(by+"; "+f.Field, "; ")))
		}
	}
	slices.Sort(features)
	return strings.Join(slices.Compact(features), " ")
}

func (r result) wantKept(t *testing.T, want string) {
	t.Helper()
	if got := kept(r.Config); got != want {
		t.Errorf("kept %s, want %s", got, want)
	}
}

func (r result) wantWarning(t *testing.T, want string) {
	t.Helper()
	if !strings.Contains(r.warnings, want) {
		t.Errorf("warned %q, want %q", r.warnings, want)
	}
}

// paymentsWithChargebacks has risky merchants and apps, thieves who pay several times in a row,
// and large amounts that are suspect. A fraud is reported 2 to 12 days later.
func paymentsWithChargebacks(t testing.TB, rows int, logOdds float64) (payments, chargebacks string) {
	t.Helper()
	labels := []byte("id,payment_id,reported_at\n")
	stolen, spree, count := 0, 0, 0
	payments = generate(t, noiseHeader+",card,merchant,app,amount", rows, 120*day, func(r *rand.Rand, id int, at time.Time) []any {
		card, merchant, app := r.IntN(rows/20), r.IntN(40), r.IntN(30)
		odds := logOdds + 2*effect(1, merchant) + 2*effect(2, app)
		if spree == 0 && draw(r, logOdds-2) == 1 {
			stolen = card
			spree = 4
		}
		if spree > 0 && r.IntN(2) == 0 {
			card = stolen
			odds = 0
			spree--
		}
		amount := 50 * math.Exp(2*effect(3, card)+r.NormFloat64()/5)
		if r.IntN(30) == 0 {
			amount *= 4
			odds += 3
		}
		if draw(r, odds) == 1 {
			count++
			labels = fmt.Appendf(labels, "%d,%d,%s\n", count, id, at.Add(2*day+time.Duration(r.Int64N(int64(10*day)))).Format(time.RFC3339))
		}
		return noise(r, 4000_0000_0000_0000+card, fmt.Sprint("m", merchant), app, math.Round(100*amount)/100)
	})
	return payments, save(t, "chargebacks.csv", string(labels))
}
