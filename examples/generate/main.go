// Command generate writes the made-up data of the examples, the same on every
// run. Run it in the examples folder: go run ./generate
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

var start = time.Date(2025, time.January, 6, 0, 0, 0, 0, time.UTC)

func main() {
	payments, chargebacks := fraud()
	cardPayments, disputes := cardFraud()
	for path, rows := range map[string][]string{
		"fraud/payments.csv":      payments,
		"fraud/chargebacks.csv":   chargebacks,
		"card-fraud/payments.csv": cardPayments,
		"card-fraud/disputes.csv": disputes,
		"churn/customers.csv":     churn(),
		"demand/sales.csv":        demand(),
	} {
		if err := os.WriteFile(path, []byte(strings.Join(rows, "\n")+"\n"), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// fraud makes 100 days of payments. Risk lies with the merchant, and not at all with the card.
func fraud() (payments, chargebacks []string) {
	random := rand.New(rand.NewPCG(1, 1))
	trades := []struct {
		name string
		risk float64
	}{{"grocery", 0.01}, {"fuel", 0.03}, {"travel", 0.06}, {"games", 0.14}}
	payments = []string{"payment_id,created_at,card,merchant,trade,amount"}
	for i := range 2000 {
		at := start.Add(time.Duration(i*72+random.IntN(72)) * time.Minute)
		merchant := random.IntN(40)
		trade := trades[merchant%len(trades)]
		if merchant%7 == 0 {
			trade.risk += 0.3
		}
		payments = append(payments, fmt.Sprintf("p%d,%s,c%d,m%d,%s,%d",
			i, at.Format(time.RFC3339), random.IntN(500), merchant, trade.name, 5+random.IntN(95)))
		reported := at.Add(time.Duration(48+random.IntN(14*24)) * time.Hour)
		if random.Float64() < trade.risk && reported.Before(start.AddDate(0, 0, 100)) {
			chargebacks = append(chargebacks, fmt.Sprintf("%s,p%d", reported.Format(time.RFC3339), i))
		}
	}
	slices.Sort(chargebacks)
	return payments, append([]string{"reported_at,payment_id"}, chargebacks...)
}

// churn makes customers whose chance of leaving depends on their plan and their town.
func churn() []string {
	random := rand.New(rand.NewPCG(2, 2))
	plans := []string{"annual", "family", "monthly"}
	rows := []string{"customer,plan,town,churned"}
	for i := range 600 {
		plan := random.IntN(len(plans))
		town := random.IntN(60)
		churned := 0
		if random.Float64() < 0.05+0.12*float64(plan)+0.08*float64(town%4) {
			churned = 1
		}
		rows = append(rows, fmt.Sprintf("u%d,%s,town%d,%d", i, plans[plan], town, churned))
	}
	return rows
}

// demand makes 20 weeks of daily sales, with busy weekends and a level that wanders.
func demand() []string {
	random := rand.New(rand.NewPCG(3, 3))
	stores, levels := []string{"harbour", "market", "station"}, []float64{60, 100, 140}
	rows := []string{"date,weekday,store,units"}
	for day := range 140 {
		date := start.AddDate(0, 0, day)
		for i, store := range stores {
			levels[i] *= 1 + 0.03*random.NormFloat64()
			units := levels[i] * (1 + 0.06*random.NormFloat64())
			if day%7 >= 5 {
				units *= 1.3
			}
			rows = append(rows, fmt.Sprintf("%s,%s,%s,%.0f", date.Format(time.DateOnly), date.Format("Mon"), store, units))
		}
	}
	return rows
}
