package step_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

func TestRedoStopsWhereItsOutcomeDiffersFromTheJournals(t *testing.T) {
	for name, tc := range map[string]struct {
		alter func(*journal.Entry)
		want  string
	}{
		"outputs":  {func(e *journal.Entry) { e.Outputs++ }, "it produced 3 events, but taken again it gives 2"},
		"clock":    {func(e *journal.Entry) { e.Clock = new(int64(3e6)) }, "left the clock at 1970-01-01T00:00:03Z, but taken again it leaves it at 1970-01-01T00:00:02Z"},
		"no clock": {func(e *journal.Entry) { e.Clock = nil }, "left the clock at no time"},
	} {
		r := newRig(t, setupOf(1), records{payment(1, "a", 1), payment(2, "a", 1)})
		r.finish(roomy)
		entry := r.entries[0]
		tc.alter(entry)
		redo := func(m *step.Machine, input step.Input, o step.RedoOptions) error {
			_, err := m.RedoWith(t.Context(), entry, []step.Input{input}, o)
			return err
		}
		whole := step.Input{Records: r.partitions[0]}
		err := redo(configured(t, setupOf(1)), whole, step.RedoOptions{})
		if !errors.As(err, new(*step.DivergedError)) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error = %v, want %q", name, err, tc.want)
		}

		// With other input or other rules, another outcome is to be expected.
		must(t, redo(configured(t, setupOf(1)), whole, step.RedoOptions{AcceptLoss: true}))
		must(t, redo(configured(t, setupOf(1)), step.Input{Records: r.partitions[0][1:], Partial: true}, step.RedoOptions{}))
		overridden := step.NewMachine(step.Options{Formats: step.Catalog(catalog).Formats(), Override: &step.Override{Rules: setupOf(1).Rules}})
		must(t, overridden.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setupOf(1), Read: []int64{0}}))
		must(t, redo(overridden, whole, step.RedoOptions{}))
	}
}

// A build that dropped "where" would compute an unfiltered feature, and say nothing.
func TestAnUnknownKeyIsRefusedAtAnyDepth(t *testing.T) {
	setup := setupOf(1)
	entry, err := (&journal.Entry{Number: 1, Setup: setup, Read: []int64{0}}).Marshal()
	must(t, err)
	update, err := configured(t, setup).CaptureAll().Pack("id", 1)
	must(t, err)
	for text, parse := range map[string]func([]byte) error{
		string(entry):       func(data []byte) error { _, err := journal.Parse(data); return err },
		string(update.Meta): func(data []byte) error { _, err := seed.ParseMeta(data); return err },
	} {
		must(t, parse([]byte(text)))
		if !strings.HasPrefix(text, `{"format":1,`) {
			t.Errorf("a config that uses nothing new is stored as %.20s", text)
		}
		for _, before := range []string{`"read":`, `"wait":`, `"features":`, `"kind":`} {
			err := parse([]byte(strings.Replace(text, before, `"unheard_of":"amount > 5",`+before, 1)))
			if !errors.Is(err, encoder.ErrNewer) || !strings.Contains(err.Error(), `"unheard_of"`) {
				t.Errorf("with an unknown key before %s: %v", before, err)
			}
		}
		if err := parse([]byte(text + "{}")); err == nil {
			t.Error("text after the object was passed over")
		}
	}
}
