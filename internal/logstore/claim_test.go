package logstore_test

import (
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
)

func TestTwoPipelinesOfOneNameDeleteNothingOfEachOther(t *testing.T) {
	l, all := newLab(t), samples(3)
	tidy := func(files *logstore.Files, journal string, moment time.Duration) error {
		return files.Tidy(t.Context(), journal, time.Unix(0, 0).Add(moment), grace, confirmed)
	}
	production := l.own(1)
	l.seal(production, all[0])
	l.save(production, all[0])
	must(t, tidy(production, "p", 0))

	staging := l.own(2)
	l.seal(staging, all[1:]...)
	l.save(staging, all[1:]...)
	staging.Release(all[2].File)
	l.save(staging, all[1])
	const productionsClaim = "risk/claims/journal-70"
	for _, moment := range []time.Duration{0, 9 * grace} {
		wantError(t, tidy(staging, "s", moment), logstore.ErrShared, "a state.store of its own", productionsClaim)
		wantError(t, tidy(production, "p", moment), logstore.ErrShared)
	}
	l.wantKeys(key(1, all[0]), key(2, all[1]), key(2, all[2]))

	// A file that vanishes meanwhile is still put back.
	must(t, l.store.Delete(t.Context(), key(2, all[1])))
	wantError(t, tidy(staging, "s", 9*grace), logstore.ErrShared)

	must(t, l.store.Delete(t.Context(), productionsClaim))
	must(t, tidy(staging, "s", 9*grace))
	l.wantKeys(key(2, all[1]))
}
