package live

import "github.com/streamenc/streamenc/internal/finding"

// enoughToAdvise is how many records must all be alike before a run that goes on calls that a mistake.
// One that has ended needs only one.
const (
	enoughToAdvise = 100
	atTheEnd       = 1
)

// advise counts the mistakes that the run's records show. It logs each when it is first seen,
// again whenever its count has grown tenfold, and with its last count at the end. The caller holds in.mu.
func (in *instance) advise(least int) {
	for _, f := range in.summary.Findings(in.config.Spec(), least) {
		in.metrics.Found(f.Kind, raise(&in.counted, f))
		logged := in.logged.Find(f)
		if logged == nil || f.Count >= 10*logged.Count || (least == atTheEnd && f.Count > logged.Count) {
			raise(&in.logged, f)
			in.options.Logger.Warn(f.String(), "kind", f.Kind)
		}
	}
}

// raise brings a finding's count in a list up to date, and returns how much it grew.
func raise(list *finding.List, f finding.Finding) int64 {
	if known := list.Find(f); known != nil {
		f.Count -= known.Count
	}
	list.Add(f)
	return f.Count
}
