package e2e

import (
	"slices"
	"time"
)

var erasureFaults = []fault{
	{"an erasure, then Redis flushed and SIGKILL", nothing, func(b blow) {
		b.erase(func() {
			time.Sleep(b.outage / 2)
			b.SetKeys(keys{})
			b.victim.Kill()
			b.launch(b.victim)
		})
	}},
}

// erase asks to erase the last payment's card and merchant, and does something while that is
// on its way. Nothing more is fed until it is applied, so the oracle knows where it falls.
func (b blow) erase(meanwhile func()) {
	b.awaitFeed()
	last := b.payments[b.fed-1]
	request := b.RequestErasure("card="+last.card, "merchant="+last.merchant)
	meanwhile()
	b.AwaitErasure(request)
	b.oracle = afterErasing(b.oracle, b.fed, last, request)
}

// afterErasing changes an oracle. To all later payments, an erased value is as good as one never seen before.
func afterErasing(oracle func(past) values, from int, erased payment, mark string) func(past) values {
	return func(p past) values {
		p.payments = slices.Clone(p.payments)
		for i := from; i < len(p.payments); i++ {
			paid := &p.payments[i]
			if paid.card == erased.card {
				paid.card += mark
			}
			if paid.merchant == erased.merchant {
				paid.merchant += mark
			}
		}
		return oracle(p)
	}
}
