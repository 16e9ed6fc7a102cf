package e2e

import (
	"slices"
	"strconv"
	"testing"
)

func TestFilesGiveTheModelOfALiveRun(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(50, 3000)
	s.Publish(all)
	s.MustRun("run", "-c", config, "--until-end")
	want := s.MustRun("export", "-c", config, "--model", "-")

	backfill := []string{"backfill", "-c", config, "--labels", s.ChargebacksFile(all.chargebacks), "-i"}
	sorted := slices.Concat(backfill, []string{s.PaymentsFile(all.payments)})
	s.wantSameOutput(s.MustRun(append(sorted, "--model", "-")...), want)
	s.wantSameOutput(s.MustRun(append(sorted, "--model", "-", "--with-labels", "-o", "out.csv")...), want)

	// A snapshot that ends long after the last record holds the same totals.
	s.wantSameOutput(s.MustRun(append(sorted, "--model", "-", "--until", minute(999), "--snapshot", "all.snap")...), want)
	s.wantSameOutput(s.MustRun("export", "--snapshot", "all.snap", "--model", "-"), want)

	half := strconv.FormatInt(all.payments[1500].at, 10)
	s.MustRun("replay", "-c", config, "--until", half, "--snapshot", "half.snap")
	s.wantSameOutput(s.MustRun(append(sorted, "--model", "-", "--until", half)...), s.MustRun("export", "--snapshot", "half.snap", "--model", "-"))

	s.Run(1, append(sorted, "--model", "none.json", "--until", "2001-01-01")...).WantLog("the model would be empty")
	s.Run(2, append(sorted, "--model", "-", "-o", "-")...).WantLog("two outputs")
	s.Run(2, "export", "--snapshot", "all.snap", "--model", "all.snap").WantLog("also an input")
	s.Run(2, "export", "--snapshot", "all.snap", "-c", config, "--model", "-")
	s.Run(1, "export", "--snapshot", config, "--model", "-").WantLog("read snapshot")
}
