package e2e

import (
	"encoding/csv"
	"maps"
	"slices"
	"strings"
	"testing"
)

// FinalLabels runs a command with --with-labels, and returns its last two columns by event id.
// The header is under "id".
func (s *scene) FinalLabels(args ...string) map[string]string {
	s.t.Helper()
	text := s.MustRun(append(args, "--with-labels", "-o", "-", "--output-format", "csv")...).Stdout()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	s.Must(err)
	labels := map[string]string{}
	for _, row := range rows {
		labels[row[0]] = strings.Join(row[len(row)-2:], ",")
	}
	return labels
}

// BackfillLabels is FinalLabels for a backfill.
func (s *scene) BackfillLabels(config string, p past, flags ...string) map[string]string {
	s.t.Helper()
	args := []string{"backfill", "-c", config, "-i", s.PaymentsFile(p.payments), "--labels", s.ChargebacksFile(p.chargebacks)}
	return s.FinalLabels(append(args, flags...)...)
}

func (s *scene) WantLabels(got, want map[string]string) {
	s.t.Helper()
	for id, label := range want {
		if got[id] != label {
			s.t.Fatalf("event %s has %q, want %q", id, got[id], label)
		}
	}
	if len(got) != len(want) || !slices.ContainsFunc(slices.Collect(maps.Values(want)), func(l string) bool { return strings.HasPrefix(l, "1,") }) {
		s.t.Fatalf("got %d rows, want %d, some with a label of 1", len(got), len(want))
	}
}

func TestAReplayHasBackfillsLabels(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(60, 5000).between(0, 24)
	// The live run meets some payments late, and never sees the last labels.
	s.Publish(all.between(0, 5))
	s.Publish(all.between(6, 18))
	s.MustRun("run", "-c", config, "--until-end")
	s.Publish(all.between(5, 6))
	s.Produce(s.PaymentRecords(all.between(18, 99).payments)...)
	s.MustRun("run", "-c", config, "--until-end")
	s.Produce(s.ChargebackRecords(all.between(18, 99).chargebacks)...)

	want := s.BackfillLabels(config, all)
	kinds := slices.Compact(slices.Sorted(maps.Values(want)))
	if !slices.Equal(kinds, []string{"0,false", "0,true", "1,false", "1,true", "fraud_label,fraud_mature"}) {
		t.Fatalf("the backfill has only %q", kinds)
	}
	s.WantLabels(s.FinalLabels("replay", "-c", config), want)
	s.WantLabels(s.FinalLabels("replay", "-c", s.Config(streamFeatures+spills+live), "--fresh"), want)

	want = s.BackfillLabels(config, all, "--until", minute(14))
	// A range is of the times used, and the late payments were used after its end.
	for _, p := range slices.Concat(all.between(0, 2).payments, all.between(5, 6).payments) {
		delete(want, p.id)
	}
	s.WantLabels(s.FinalLabels("replay", "-c", config, "--fresh", "--from", minute(2), "--until", minute(14), "--snapshot", "14.snap"), want)

	s.Run(2, "replay", "-c", config, "--with-labels", "--snapshot", "lost.snap").WantLog("give -o FILE")
	s.Run(2, "replay", "-c", config, "--with-labels", "--topic", "lost")
	taken := s.Config(strings.Replace(s.Text(config), "card_payments", "fraud_label", 1))
	s.Run(2, "replay", "-c", taken, "--with-labels", "-o", "lost.csv").WantLog("also a feature")
	s.Produce(s.ChargebackRecords([]chargeback{{"p1", dawn, 7}})...)
	s.MustRun("replay", "-c", config, "--with-labels", "-o", "all.parquet").WantLog("are invalid, and were left out: 1, such as " + s.Labels())
}
