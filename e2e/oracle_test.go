package e2e

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// The oracles work out what docs/semantics.md promises for three configs, with no
// code of the product's. A backfill cannot do that job, since it shares the live
// run's encoder and so its mistakes. They take about linear time, so that they
// can judge a million events. All times are in milliseconds.

const (
	oneMinute = 60_000
	forever   = math.MaxInt64
)

// fact is a value of a payment. An event sees it if its time is in (known, replaced].
type fact struct {
	*payment
	value           float64
	known, replaced int64
}

// fraudFacts joins chargebacks to payments, with horizon 10m, early 5s and default 0.
func (p past) fraudFacts() (facts []fact) {
	byID := map[string][]chargeback{}
	for _, c := range p.chargebacks {
		byID[c.id] = append(byID[c.id], c)
	}
	for i := range p.payments {
		paid := &p.payments[i]
		standing := fact{paid, 0, paid.at, forever}
		for _, c := range byID[paid.id] {
			joins := c.at >= paid.at-5000 && c.at <= paid.at+10*oneMinute
			if joins && float64(c.fraud) != standing.value {
				standing.replaced = max(c.at, paid.at)
				facts = append(facts, standing)
				standing = fact{paid, float64(c.fraud), standing.replaced, forever}
			}
		}
		facts = append(facts, standing)
	}
	return facts
}

// amountFacts has each payment's amount, known at its own time.
func (p past) amountFacts() (facts []fact) {
	for i, paid := range p.payments {
		facts = append(facts, fact{&p.payments[i], paid.amount, paid.at, forever})
	}
	return facts
}

func byCard(facts []fact) map[string][]fact {
	grouped := map[string][]fact{}
	for _, f := range facts {
		grouped[f.card] = append(grouped[f.card], f)
	}
	return grouped
}

type totals struct{ n, sum float64 }

func (t totals) plus(weight, value float64) totals {
	return totals{t.n + weight, t.sum + weight*value}
}

func (t totals) mean(prior, smoothing float64) float64 {
	return (t.sum + smoothing*prior) / (t.n + smoothing)
}

// seenAt totals the facts that an event at now sees.
func seenAt(now int64, facts []fact, weigh func(f fact, age int64) float64) (t totals) {
	for _, f := range facts {
		if f.known < now && now <= f.replaced {
			t = t.plus(weigh(f, now-f.known), f.value)
		}
	}
	return t
}

func within(window int64) func(fact, int64) float64 {
	return func(_ fact, age int64) float64 { return oneIf(age <= window) }
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// merchantRisks returns each payment's merchant_risk. A merchant has too many
// facts to scan for each payment, so it keeps running totals, of whole numbers.
func merchantRisks(payments []payment, facts []fact) (risks []float64) {
	type change struct {
		fact
		at     int64
		weight float64
	}
	var changes []change
	for _, f := range facts {
		changes = append(changes, change{f, f.known, 1}, change{f, f.replaced, -1})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var all totals
	merchants := map[string]totals{}
	for _, paid := range payments {
		for ; changes[0].at < paid.at; changes = changes[1:] {
			c := changes[0]
			all = all.plus(c.weight, c.value)
			merchants[c.merchant] = merchants[c.merchant].plus(c.weight, c.value)
		}
		prior := 0.5
		if all.n > 0 {
			prior = all.sum / all.n
		}
		risks = append(risks, merchants[paid.merchant].mean(prior, 5))
	}
	return risks
}

// streamOracle returns the values of [streamFeatures].
func streamOracle(p past) values {
	facts := p.fraudFacts()
	fraud := byCard(facts)
	amounts := byCard(p.amountFacts())
	want := values{}
	for i, risk := range merchantRisks(p.payments, facts) {
		paid := p.payments[i]
		want[paid.id] = map[string]float64{
			"merchant_risk": risk,
			"card_risk":     seenAt(paid.at, fraud[paid.card], within(4*oneMinute)).mean(risk, 10),
			"card_payments": seenAt(paid.at, amounts[paid.card], within(oneMinute)).n,
		}
	}
	return want
}

// delayedCardFeatures adds a label with a delay to [cardFeatures].
var delayedCardFeatures = strings.Replace(cardFeatures, "features:", "  declined: {field: declined, delay: 2s}\nfeatures:", 1) +
	"  - {name: card_outcomes, kind: count, by: [card], of: declined}\n"

// cardOracle returns the values of [delayedCardFeatures].
func cardOracle(p past) values {
	fraud := byCard(p.fraudFacts())
	amounts := byCard(p.amountFacts())
	want := values{}
	for _, paid := range p.payments {
		decayed := func(_ fact, age int64) float64 { return math.Pow(0.5, float64(age)/(20*oneMinute)) }
		sameMerchant := func(f fact, _ int64) float64 { return oneIf(f.merchant == paid.merchant) }
		delayed := func(_ fact, age int64) float64 { return oneIf(age > 2000) }
		risk := seenAt(paid.at, fraud[paid.card], decayed).mean(0.1, 10)
		want[paid.id] = map[string]float64{
			"card_risk":     risk,
			"pair_risk":     seenAt(paid.at, fraud[paid.card], sameMerchant).mean(risk, 10),
			"card_spend":    seenAt(paid.at, amounts[paid.card], within(5*oneMinute)).sum,
			"card_outcomes": seenAt(paid.at, amounts[paid.card], delayed).n,
		}
	}
	return want
}

// loggedFeatures gives [streamFeatures] every kind of log, each of several pages:
// open events, windows, delayed labels and dedupe ids.
var loggedFeatures = strings.NewReplacer(
	"id: id}", "id: id, dedupe: 20m}",
	"features:", "  declined: {field: declined, delay: 6m}\nfeatures:",
	"smoothing: 5", "smoothing: 5, of: fraud",
	"window: 4m", "window: 4m, of: fraud",
).Replace(streamFeatures) + "  - {name: card_declines, kind: sum, by: [card], of: declined, window: 8m}\n"

// loggedOracle returns the values of [loggedFeatures].
func loggedOracle(p past) values {
	var facts []fact
	for i, paid := range p.payments {
		facts = append(facts, fact{&p.payments[i], oneIf(paid.declined), paid.at + 6*oneMinute, forever})
	}
	declines := byCard(facts)
	want := streamOracle(p)
	for _, paid := range p.payments {
		want[paid.id]["card_declines"] = seenAt(paid.at, declines[paid.card], within(8*oneMinute)).sum
	}
	return want
}
