package live

import "slices"

// enoughToAdvise is how many records must show a mistake before a run that goes on speaks of it.
const enoughToAdvise = 100

// advise logs, once each, the mistakes in the config that at least so many of
// the run's records show. The caller holds in.mu.
func (in *instance) advise(least int) {
	for _, warning := range in.summary.Warnings(in.config.Spec(), least) {
		if !slices.Contains(in.advised, warning) {
			in.advised = append(in.advised, warning)
			in.options.Logger.Warn(warning)
		}
	}
}
