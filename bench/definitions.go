package main

import (
	"math"
	"strings"
)

func unweighted(int) float64 { return 1 }

// richOracle follows docs/semantics.md for richConfig.
func richOracle(o *output, sample []int) func(int) map[string]float64 {
	payments := make([]payment, o.count)
	for i := range payments {
		payments[i] = o.payment(i)
	}
	field := func(field int) func(int) int { return func(i int) int { return payments[i].categories[field] } }
	by := func(h history, category func(int) int) func(int) history { return h.by(sample, category, category) }
	var (
		fraud    = o.observeFraud(chargebacks, 0, unweighted)
		declined = o.observe(2*second, func(i int) float64 { return payments[i].label() })
		amounts  = o.observe(0, func(i int) float64 { return payments[i].amount() })

		mccFraud, merchantFraud        = by(fraud, field(mcc)), by(fraud, field(merchant))
		cardFraud, deviceFraud         = by(fraud, field(card)), by(fraud, field(device))
		cardDeclines, merchantDeclines = by(declined, field(card)), by(declined, field(merchant))
		pairDeclines                   = by(declined, func(i int) int { return payments[i].categories[card]*o.sizes[mcc] + payments[i].categories[mcc] })
		cardAmounts, deviceAmounts     = by(amounts, field(card)), by(amounts, field(device))
		merchantAmounts                = by(amounts, field(merchant))

		allFraud, recentFraud, recentAmounts = fraud.running(0), fraud.running(6 * hour), amounts.running(hour)
		allDeclines, hourAgo, fourHoursAgo   = declined.running(0), declined.running(0), declined.running(0)
	)
	return func(i int) map[string]float64 {
		t := o.asOf[i]
		declinesSince := func(then total) float64 {
			return total{allDeclines(t).n - then.n, allDeclines(t).sum - then.sum}.average(0.5)
		}
		all, own := allFraud(t), deviceFraud(i).before(t).total()
		var evidence float64
		if own.n > 0 {
			evidence = math.Log((own.sum + 1) / (all.sum + 2) / ((own.n - own.sum + 1) / (all.n - all.sum + 2)))
		}
		mccRisk := mccFraud(i).before(t).total().toward(all.average(0.5), smoothing)
		return map[string]float64{
			"mcc_fraud":            mccRisk,
			"merchant_fraud":       merchantFraud(i).before(t).decayed(t, 6*hour).toward(mccRisk, 50),
			"card_fraud":           cardFraud(i).before(t).decayed(t, 6*hour).toward(recentFraud(t).average(0.5), smoothing),
			"device_fraud":         evidence,
			"card_declines":        cardDeclines(i).before(t).total().toward(allDeclines(t).average(0.5), smoothing),
			"merchant_declines_1h": merchantDeclines(i).within(t, hour).total().toward(declinesSince(hourAgo(t-hour)), smoothing),
			"card_mcc_declines_4h": pairDeclines(i).within(t, 4*hour).total().toward(declinesSince(fourHoursAgo(t-4*hour)), smoothing),
			"card_payments_1h":     cardAmounts(i).within(t, hour).total().n,
			"device_payments_10m":  deviceAmounts(i).within(t, 10*minute).total().n,
			"card_spend_4h":        cardAmounts(i).within(t, 4*hour).total().sum,
			"merchant_amount":      merchantAmounts(i).before(t).decayed(t, hour).toward(recentAmounts(t).average(0), smoothing),
			"device_share":         deviceAmounts(i).before(t).remembered(t, 12*hour).total().n / max(1, float64(len(amounts.before(t)))),
		}
	}
}

// fraudOracle follows docs/semantics.md for the card-fraud example. No two payments may share a time.
func fraudOracle(o *output, sample []int) func(int) map[string]float64 {
	payments := make([]cardPayment, o.count)
	for i := range payments {
		payments[i] = o.payment(i).asCardPayment()
	}
	// A domain's number is that of its first spelling.
	lowered := map[int]int{absent: absent}
	for i, spelling := range domains {
		for j := i; j >= 0; j-- {
			if strings.EqualFold(domains[j], spelling) {
				lowered[i] = j
			}
		}
	}
	by := func(h history, category func(int) int) func(int) history { return h.by(sample, category, category) }
	var (
		cardOf     = func(i int) int { return payments[i].card }
		merchantOf = func(i int) int { return payments[i].merchant }
		amountOf   = func(i int) float64 { return payments[i].amount() }
		accepted   = func(seen observation) bool { return !payments[seen.payment].declined }

		amounts = o.observe(0, amountOf)
		online  = amounts.where(func(seen observation) bool { return payments[seen.payment].device != absent })
		fraud   = o.observeFraud(disputes, hour, unweighted)

		cards, merchants = by(amounts, cardOf), by(amounts, merchantOf)
		ips              = by(online, func(i int) int { return payments[i].ip })
		devices          = by(online, func(i int) int { return payments[i].device })
		paidTo           = amounts.by(sample, merchantOf, func(i int) int { return -1 - payments[i].card })

		allFraud                 = fraud.running(0)
		cardFraud, merchantFraud = by(fraud, cardOf), by(fraud, merchantOf)
		domainFraud              = by(fraud, func(i int) int { return lowered[payments[i].domain] })
		hourFraud                = by(fraud, func(i int) int { return int(payments[i].time / hour % 24) })
		networkFraud             = by(fraud, func(i int) int { return payments[i].bin() / 100_000 })
		binFraud                 = by(fraud, func(i int) int { return payments[i].bin() })
		losses                   = by(o.observeFraud(disputes, hour, amountOf), merchantOf)
	)
	return func(i int) map[string]float64 {
		t, p := o.asOf[i], payments[i]
		own := cards(i).before(t)
		month, spent := own.within(t, 30*day), own.where(accepted)
		usual, spread := spent.within(t, 30*day).total().average(null), spent.within(t, 30*day).deviation()
		z, streak, speed, newPair := 0.0, 0, null, 1.0
		if !math.IsNaN(usual) {
			z = (p.amount() - usual) / (spread + 1)
		}
		for streak < len(own) && !accepted(own[len(own)-1-streak]) {
			streak++
		}
		if len(own) > 0 {
			speed = kilometres(payments[own[len(own)-1].payment], p) / max(own.secondsSince(len(own)-1, t), 60) * 3600
		}
		if len(own.where(func(seen observation) bool { return merchantOf(seen.payment) == p.merchant })) > 0 {
			newPair = 0
		}
		frauds := merchantFraud(i).before(t).where(func(seen observation) bool { return seen.value == 1 })
		prior := allFraud(t).average(0.5)
		return map[string]float64{
			"card_payments_1h":     own.within(t, hour).total().n,
			"card_payments_1d":     own.within(t, day).total().n,
			"ip_payments":          ips(i).within(t, hour).total().n,
			"device_payments":      devices(i).within(t, hour).total().n,
			"spend_1d":             spent.within(t, day).total().sum,
			"spend_7d":             spent.within(t, 7*day).total().sum,
			"declines":             own.within(t, day).total().n - spent.within(t, day).total().n,
			"decline_streak":       float64(streak),
			"usual":                usual,
			"baseline":             spent.within(t-7*day, 30*day).total().average(null),
			"spread":               spread,
			"amount_ratio":         p.amount() / usual,
			"amount_z":             z,
			"largest":              month.quantile(1),
			"median":               month.quantile(0.5),
			"card_merchants":       own.within(t, 7*day).distinct(merchantOf),
			"device_cards":         devices(i).within(t, 30*day).distinct(cardOf),
			"new_pair":             newPair,
			"since_last":           own.secondsSince(len(own)-1, t),
			"card_age":             own.secondsSince(0, t),
			"merchant_since_fraud": frauds.secondsSince(len(frauds)-1, t),
			"km_per_hour":          speed,
			"domain_risk":          domainFraud(i).before(t).total().toward(prior, smoothing),
			"hour_risk":            hourFraud(i).before(t).total().toward(prior, 50),
			"bin_risk":             binFraud(i).before(t).total().toward(networkFraud(i).before(t).total().toward(prior, smoothing), smoothing),
			"card_chargebacks":     cardFraud(i).before(t).total().sum,
			"merchant_loss_rate":   losses(i).before(t).total().average(0),
			"merchant_share":       merchants(i).before(t).total().n / max(1, float64(len(amounts.before(t)))),
			"received":             paidTo(i).within(t, 7*day).where(accepted).total().sum,
		}
	}
}

// kilometres is the haversine distance.
func kilometres(from, to cardPayment) float64 {
	const radius, radians = 6371.0088, math.Pi / 180
	north, east := math.Sin((to.lat-from.lat)*radians/2), math.Sin((to.lon-from.lon)*radians/2)
	return 2 * radius * math.Asin(math.Sqrt(north*north+math.Cos(from.lat*radians)*math.Cos(to.lat*radians)*east*east))
}
