package starter_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/pipeline/starter"
)

var seed = flag.Uint64("seed", 1, "decides the generated tables")

func clicks(t testing.TB, rows int) string {
	return generate(t, noiseHeader+",app,channel,y", rows, 2*day, func(r *rand.Rand, _ int, _ time.Time) []any {
		app, channel := r.IntN(60), r.IntN(80)
		return noise(r, app, channel, draw(r, -2.5+2.5*effect(1, app)+2*effect(2, channel)))
	})
}

func TestCodedCategoriesAreKeptAndNoiseIsNot(t *testing.T) {
	r := check(t, starter.Options{Input: clicks(t, 8000), Target: "y"})
	r.wantKept(t, "mean(app) mean(channel)")
	for _, evidence := range []string{`\[app\]} +# AUC 0\.[78]\d; saves \d`, `# .*\[noise_c\]} +# AUC 0\.5\d; adds nothing`} {
		if !regexp.MustCompile(evidence).MatchString(r.yaml) {
			t.Errorf("no comment matches %s", evidence)
		}
	}
}

func TestTheOrderOfRowsDoesNotMatter(t *testing.T) {
	path := clicks(t, 3000)
	text, err := os.ReadFile(path)
	must(t, err)
	lines := strings.SplitAfter(string(text), "\n")
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(lines)-2, func(i, j int) { lines[i+1], lines[j+1] = lines[j+1], lines[i+1] })
	sorted := check(t, starter.Options{Input: path, Target: "y"})
	shuffled := check(t, starter.Options{Input: save(t, "payments.csv", strings.Join(lines, "")), Target: "y"})
	shuffled.wantWarning(t, "not in order")
	_, want, _ := strings.Cut(sorted.yaml, "\ntargets:")
	if _, got, _ := strings.Cut(shuffled.yaml, "\ntargets:"); got != want || !strings.Contains(got, "saves") {
		t.Error("the features or their figures differ")
	}
}

func TestNoiseEarnsNothingFromADriftingLabel(t *testing.T) {
	path := generate(t, noiseHeader+",y", 8000, 100*day, func(r *rand.Rand, id int, _ time.Time) []any {
		return noise(r, draw(r, -3+float64(id)/2500))
	})
	r := check(t, starter.Options{Input: path, Target: "y", Delay: day})
	r.wantKept(t, "mean()")
	r.wantWarning(t, "No feature that was tried adds anything")
	if got := r.Spec().Targets[0].Delay; got != day {
		t.Errorf("the delay is %v", got)
	}
}

func TestAPairIsFoundWhoseFieldsTellNothingAlone(t *testing.T) {
	path := generate(t, noiseHeader+",country,issuer,y", 5000, 2*day, func(r *rand.Rand, _ int, _ time.Time) []any {
		country, issuer := r.IntN(5), r.IntN(5)
		return noise(r, country, issuer, draw(r, map[bool]float64{true: -2.5}[country != issuer]))
	})
	check(t, starter.Options{Input: path, Target: "y"}).wantKept(t, "mean(country,issuer)")
}

func TestADistinctCountIsFound(t *testing.T) {
	// All devices and all cards are as busy, but for some hours a device may try many cards.
	path := generate(t, "device,card,y", 8000, 6*day, func(r *rand.Rand, _ int, at time.Time) []any {
		device, period := r.IntN(8), uint64(at.Sub(dawn)/(4*time.Hour))
		if effect(period, device) > 0.4 {
			return []any{device, r.IntN(4), draw(r, 0)}
		}
		return []any{device, int(2 + 2*effect(period+99, device)), draw(r, -3)}
	})
	if got := kept(check(t, starter.Options{Input: path, Target: "y", Delay: day}).Config); !strings.Contains(got, "distinct(device; card)") {
		t.Errorf("kept %s", got)
	}
}

func TestChargebacksGiveALabelStreamAndFeaturesOfEachFamily(t *testing.T) {
	payments, chargebacks := paymentsWithChargebacks(t, 20_000, -3.5)
	r := check(t, starter.Options{Input: payments, Labels: chargebacks, Target: "fraud"})
	if got := kept(r.Config); !regexp.MustCompile(`^avg\(card; amount\) (count\(card\) )?mean\(app\) mean\(merchant\)( since_last\(card\))?$`).MatchString(got) ||
		!regexp.MustCompile(`count|since_last`).MatchString(got) {
		t.Errorf("kept %s", got)
	}
	target := r.Spec().Targets[0]
	stream := target.Stream
	got := fmt.Sprintln(target.Name, r.LabelTopic("fraud"), r.Event.ID, stream.ID, stream.Time, stream.Horizon, *stream.Value, *stream.Default)
	if want := fmt.Sprintln("fraud chargebacks id payment_id reported_at", 14*day, 1, 0); got != want || r.warnings != "" {
		t.Errorf("the stream is %s, want %s; warned %q", got, want, r.warnings)
	}
}

// The sample cannot have all of these rows, and a random one would have few frauds and no thief's second payment.
func TestASampleKeepsRareLabelsAndHistories(t *testing.T) {
	payments, chargebacks := paymentsWithChargebacks(t, 150_000, -5.5)
	written, err := writeFor(t.Context(), starter.Options{Input: payments, Labels: chargebacks})
	must(t, err)
	t.Log(written.YAML)
	features := strings.Join(regexp.MustCompile(`(?m)^  - .*`).FindAllString(written.YAML, -1), "\n")
	for _, want := range []string{`by: \[merchant\]`, `by: \[app\]`, `card_amount_ratio`, `(count|since_last), by: \[card\]`} {
		if !regexp.MustCompile(want).MatchString(features) || strings.Contains(features, "noise") {
			t.Errorf("want %s, and no noise", want)
		}
	}
	if strings.Contains(written.YAML, "on 150000 consecutive") {
		t.Error("the rows were not sampled")
	}
}

func TestARateThatNeedsLabelsAtOnceIsNotTrusted(t *testing.T) {
	// A user is active for a few hours, and is good or bad all along.
	path := generate(t, "user,y", 6000, 60*day, func(r *rand.Rand, id int, _ time.Time) []any {
		user := id/5 + r.IntN(3)
		return []any{user, draw(r, 4*effect(1, user))}
	})
	atOnce := check(t, starter.Options{Input: path, Target: "y"})
	atOnce.wantKept(t, "mean(user)")
	atOnce.wantWarning(t, "The rate by [user] owes most of its strength to the newest labels")
	check(t, starter.Options{Input: path, Target: "y", Delay: 3 * day}).wantKept(t, "mean()")
}

func TestFieldsThatGiveTheLabelAwayAreFlagged(t *testing.T) {
	for _, rows := range []int{400, 4000} {
		path := generate(t, "shop,status,case_no,refund,audit_score,y", rows, 2*day, func(r *rand.Rand, id int, _ time.Time) []any {
			shop := r.IntN(10)
			y := draw(r, -1+1.5*effect(1, shop))
			// Only half of the frauds have a case or a refund.
			return []any{shop, []string{"paid", "reversed"}[y], strings.Repeat(fmt.Sprint("c", id), y*r.IntN(2)),
				float64(y*r.IntN(2)) * r.Float64(), float64(y) + r.NormFloat64()/5, y}
		})
		r := check(t, starter.Options{Input: path, Target: "y"})
		r.wantKept(t, "mean(shop)")
		for _, field := range []string{"status", "case_no", "refund", "audit_score"} {
			r.wantWarning(t, field+" predicts too well")
		}
	}
}

func TestAFieldThatTellsWhichAmountsAreZeroIsFlagged(t *testing.T) {
	path := generate(t, "shop,status,loss", 3000, 2*day, func(r *rand.Rand, _ int, _ time.Time) []any {
		shop := r.IntN(10)
		y := draw(r, -2+2*effect(1, shop))
		return []any{shop, []string{"paid", "reversed"}[y], float64(y) * r.ExpFloat64()}
	})
	r := check(t, starter.Options{Input: path, Target: "loss"})
	r.wantKept(t, "mean(shop)")
	r.wantWarning(t, "status predicts too well")
}

func TestLabelsThatCanTeachNothingAreSaid(t *testing.T) {
	path := generate(t, "shop,y,flag", 2000, day, func(r *rand.Rand, _ int, _ time.Time) []any {
		return []any{r.IntN(9), r.IntN(2), strings.Repeat("1", r.IntN(2))}
	})
	check(t, starter.Options{Input: path, Target: "flag"}).wantWarning(t, "Every label is 1")
	check(t, starter.Options{Input: path, Target: "y", Delay: 2 * day}).wantWarning(t, "span less than the delay")
}

func TestOtherTypesOfTarget(t *testing.T) {
	path := generate(t, noiseHeader+",shop,region,spend,grade", 5000, 2*day, func(r *rand.Rand, _ int, _ time.Time) []any {
		shop, region := r.IntN(40), r.IntN(30)
		// The region decides only between the two rarer grades.
		grade := []string{"a", "a", "b", "c"}[2*draw(r, -1)+draw(r, 3*effect(2, region))]
		return noise(r, shop, region, math.Exp(effect(1, shop)+r.NormFloat64()), grade)
	})
	check(t, starter.Options{Input: path, Target: "spend"}).wantKept(t, "mean(shop)")
	check(t, starter.Options{Input: path, Target: "grade"}).wantKept(t, "mean(region)")
}

func TestWhatCannotBeMeasuredIsSaid(t *testing.T) {
	table := func(rows int, span time.Duration, label func(id int) int) string {
		return generate(t, "shop,y", rows, span, func(r *rand.Rand, id int, _ time.Time) []any { return []any{r.IntN(9), label(id)} })
	}
	for why, path := range map[string]string{
		"that takes 2000 rows": table(500, day, func(id int) int { return id % 2 }),
		"too few labels":       table(3000, day, func(id int) int { return id % 500 / 499 }),
		"spread over time":     table(3000, day, func(id int) int { return id / 2000 }),
		"the same time":        table(3000, 0, func(id int) int { return id % 2 }),
	} {
		r := check(t, starter.Options{Input: path, Target: "y"})
		r.wantKept(t, "mean(shop)")
		r.wantWarning(t, why)
	}
}

func TestWithNoTargetThereAreFeaturesThatNeedNone(t *testing.T) {
	for lastAmount, want := range map[string]string{"9.5": "avg(card; amount) ", "unknown": ""} {
		const rows = 31_000
		path := generate(t, "card,amount", rows, 9*day, func(r *rand.Rand, id int, _ time.Time) []any {
			return []any{r.IntN(90), map[bool]any{false: r.Float64(), true: lastAmount}[id == rows-1]}
		})
		r := check(t, starter.Options{Input: path})
		r.wantKept(t, want+"count(card) frequency(card) since_last(card)")
		r.wantWarning(t, "there is no target")
	}
}
