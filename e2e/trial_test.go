package e2e

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// trial is a scene whose payments are fed a few at a time, between faults. They
// stay in order of time, so whatever happens the output must be the backfill's.
type trial struct {
	*scene
	config string
	past
	// fed counts the payments produced, and reported the chargebacks.
	fed, reported int
	// repeated counts the payments that were produced again, to be rejected as duplicates.
	repeated int
	// oracle, if set, judges the values in place of a backfill.
	oracle func(past) values
}

func newTrial(s *scene, yaml string, partitions int32) *trial {
	s.t.Helper()
	s.CreateTopic(s.Input, partitions)
	return &trial{scene: s, config: s.Config(yaml), past: past{payments: makePayments(50, 6000)}}
}

// WithLabels gives the trial these payments, and their chargebacks on a topic.
func (r *trial) WithLabels(p past) *trial {
	r.t.Helper()
	r.CreateTopic(r.Labels(), 2)
	r.past = p
	return r
}

// Next returns the next n payments and the chargebacks up to the last one's time, and counts them as fed.
func (r *trial) Next(n int) []*kgo.Record {
	records, from := r.PaymentRecords(r.payments[r.fed:r.fed+n]), r.reported
	r.fed += n
	for r.reported < len(r.chargebacks) && r.chargebacks[r.reported].at <= r.payments[r.fed-1].at {
		r.reported++
	}
	if r.reported > from {
		records = append(records, r.ChargebackRecords(r.chargebacks[from:r.reported])...)
	}
	return records
}

// Feed produces the next n payments in one transaction. Sent one partition after
// another, some would be late.
func (r *trial) Feed(n int) {
	r.t.Helper()
	producer := r.Begin("feed", r.Next(n)...)
	defer producer.Close()
	r.Must(producer.EndTransaction(r.Context(), kgo.TryCommit))
}

// Transactor returns a transactional producer.
func (s *scene) Transactor(id string, options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	return s.Client(append(options, kgo.TransactionalID(s.Name+"-"+id), kgo.TransactionTimeout(2*patience),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
}

// Begin writes records in a transaction, and leaves it open.
func (s *scene) Begin(id string, records ...*kgo.Record) *kgo.Client {
	s.t.Helper()
	producer := s.Transactor(id)
	s.Must(producer.BeginTransaction())
	s.Must(producer.ProduceSync(s.Context(), records...).FirstErr())
	return producer
}

// Flow feeds n payments, and waits until all that were fed have come out.
func (r *trial) Flow(n int) {
	r.t.Helper()
	r.Feed(n)
	r.WaitForOutput(r.fed)
}

// Repeat produces some payments again, stamped with the last one's time.
func (r *trial) Repeat(payments []payment) {
	r.t.Helper()
	again := slices.Clone(payments)
	for i := range again {
		again[i].at = r.payments[r.fed-1].at
	}
	r.Produce(r.PaymentRecords(again)...)
	r.repeated += len(again)
}

func (r *trial) Launch(flags ...string) instance {
	r.t.Helper()
	return r.Start(append([]string{"run", "-c", r.config}, flags...)...)
}

// Owner starts an instance, and waits until it runs a shard.
func (r *trial) Owner(flags ...string) instance {
	r.t.Helper()
	i := r.Launch(flags...)
	i.WantLog("msg=running")
	return i
}

func (r *trial) Standby() instance {
	r.t.Helper()
	i := r.Launch()
	i.WantLog("standing by")
	return i
}

// Drain runs to the end of the input.
func (r *trial) Drain(status int, flags ...string) instance {
	r.t.Helper()
	i := r.Launch(append(flags, "--until-end")...)
	i.WantExit(status)
	return i
}

// WantRight checks that each payment fed has come out once, with the right values.
func (r *trial) WantRight() {
	r.t.Helper()
	r.Direct()
	var want values
	if r.oracle != nil {
		want = r.oracle(past{r.payments[:r.fed], r.chargebacks})
	} else {
		want = r.Backfill(r.config, r.payments[:r.fed], r.chargebacks)
	}
	r.WantValues(r.WaitForOutput(r.fed), want, tolerance)
	seen := map[string]bool{}
	duplicates := 0
	for _, letter := range r.Read(r.Rejected) {
		reason := header(letter, "streamenc-reason")
		place := reason + " " + header(letter, "streamenc-partition") + "@" + header(letter, "streamenc-offset")
		if reason == "duplicate" {
			duplicates++
		}
		if reason != "unmatched" && reason != "duplicate" || seen[place] {
			r.t.Fatalf("a record was rejected wrongly or twice, as %s: %s", place, header(letter, "streamenc-error"))
		}
		seen[place] = true
	}
	if duplicates != r.repeated {
		r.t.Fatalf("%d payments were rejected as duplicates, want %d", duplicates, r.repeated)
	}
}

// WantVerified is WantRight, and that verify covers every payment.
func (r *trial) WantVerified() {
	r.t.Helper()
	r.WantRight()
	r.MustRun("verify", "-c", r.config).WantVerifiedEvents(r.fed)
}

// WantLogAgain waits until text is in the log more often than before do.
func (i instance) WantLogAgain(text string, do func()) {
	i.scene.t.Helper()
	before := strings.Count(i.Stderr(), text)
	do()
	i.scene.Eventually("the log to say again "+text, func() bool { return strings.Count(i.Stderr(), text) > before })
}
