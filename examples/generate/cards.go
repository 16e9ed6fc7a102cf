package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	cardCount, cardDays = 60, 60
	shopCount           = 30
)

// city is where a payment was made.
type city struct{ lat, lon float64 }

// The card holders live in the first three.
var cities = []city{{51.5, -0.1}, {48.9, 2.4}, {52.5, 13.4}, {40.7, -74}, {1.4, 103.8}}

// cardPayment is a row of card-fraud/payments.csv.
type cardPayment struct {
	at                          time.Time
	kind                        string
	card                        int
	merchant, ip, device, email string
	city
	amount   float64
	declined bool
	fraud    bool
}

// cardFraud makes 60 days of payments by 60 cards, a third of which are stolen at some point.
func cardFraud() (payments, disputes []string) {
	random := rand.New(rand.NewPCG(4, 4))
	var all []cardPayment
	for card := range cardCount {
		all = append(all, ownPayments(random, card)...)
		if card%3 == 0 {
			all = append(all, stolenPayments(random, card)...)
		}
	}
	slices.SortStableFunc(all, func(a, b cardPayment) int { return a.at.Compare(b.at) })

	payments = []string{"id,at,type,card,payer,merchant,ip,device,email,lat,lon,amount,status"}
	for i, p := range all {
		status := "ok"
		if p.declined {
			status = "declined"
		}
		// The first six digits of a card's number are its BIN, and the first one its network.
		number := fmt.Sprintf("%d0000%d-%02d", 4+p.card%2, p.card%3, p.card)
		payments = append(payments, fmt.Sprintf("p%d,%s,%s,%s,u%d,%s,%s,%s,%s,%g,%g,%.2f,%s",
			i, p.at.Format(time.RFC3339), p.kind, number, p.card, p.merchant, p.ip, p.device, p.email, p.lat, p.lon, p.amount, status))

		reported := p.at.Add(time.Duration(2*24+random.IntN(8*24)) * time.Hour)
		reason := "fraud"
		if !p.fraud {
			reason = "not_delivered"
		}
		disputed := p.kind == "payment" && !p.declined && (p.fraud || random.IntN(50) == 0)
		if disputed && reported.Before(start.AddDate(0, 0, cardDays)) {
			disputes = append(disputes, fmt.Sprintf("%s,p%d,%s", reported.Format(time.RFC3339), i, reason))
		}
	}
	slices.Sort(disputes)
	return payments, append([]string{"reported_at,id,reason"}, disputes...)
}

func someTime(random *rand.Rand) time.Time {
	return start.Add(time.Duration(random.IntN((cardDays-1)*24*3600)) * time.Second)
}

// ownPayments are the holder's: near home, of a usual size, mostly in a few shops.
func ownPayments(random *rand.Rand, card int) (payments []cardPayment) {
	usual := 10 + 60*random.Float64()
	domains := []string{"a.example", "B.example", "b.example"}
	for range 20 {
		p := cardPayment{
			at: someTime(random), kind: "payment", card: card, city: cities[card%3],
			merchant: fmt.Sprint("m", (card+random.IntN(5))%shopCount),
			ip:       fmt.Sprint("192.0.2.", card),
			device:   fmt.Sprint("d", card),
			email:    fmt.Sprintf("u%d@%s", card, domains[card%len(domains)]),
			amount:   usual * (0.5 + random.Float64()),
			declined: random.IntN(25) == 0,
		}
		if len(payments) > 0 && random.IntN(4) == 0 { // on the same outing as the last
			p.at = payments[len(payments)-1].at.Add(time.Duration(60+random.IntN(900)) * time.Second)
		}
		switch random.IntN(12) {
		case 0, 1: // at a till
			p.ip = ""
			p.device = ""
			p.email = ""
		case 2: // to another holder
			p.merchant = fmt.Sprint("u", random.IntN(cardCount))
		case 3:
			p.kind = "refund"
		}
		payments = append(payments, p)
	}
	return payments
}

// stolenPayments are a thief's, from afar: up to four small tries within a second or two, and then large ones.
func stolenPayments(random *rand.Rand, card int) (payments []cardPayment) {
	thief := random.IntN(3)
	p := cardPayment{
		at: someTime(random), kind: "payment", card: card, city: cities[3+thief%2], fraud: true,
		ip: fmt.Sprint("203.0.113.", thief), device: fmt.Sprint("x", thief), email: fmt.Sprintf("x%d@c.example", card),
	}
	tries := random.IntN(5)
	for i := range tries + 4 {
		p.merchant = fmt.Sprint("m", random.IntN(6))
		p.declined = i < tries
		if p.declined {
			p.at = p.at.Add(time.Duration(random.IntN(2)) * time.Second)
			p.amount = 1
		} else {
			p.at = p.at.Add(time.Duration(60+random.IntN(900)) * time.Second)
			p.amount = 80 + 300*random.Float64()
		}
		payments = append(payments, p)
	}
	return payments
}
