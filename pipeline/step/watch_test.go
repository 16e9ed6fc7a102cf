package step_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

func wordsMachine(t *testing.T, setup *journal.Setup, override *step.Override) *step.Machine {
	t.Helper()
	m := step.NewMachine(step.Options{Override: override, Formats: func(string) (codec.Resolver, error) { return words{}, nil }})
	must(t, m.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setup, Read: make([]int64, len(setup.Sources))}))
	return m
}

// wordsRig has, for each source, records in the format [words].
func wordsRig(t *testing.T, setup *journal.Setup, sources ...[]string) *rig {
	t.Helper()
	r := &rig{Machine: wordsMachine(t, setup, nil), t: t, now: 2e9, partitions: make([][]*kgo.Record, len(sources))}
	for i, texts := range sources {
		for offset, text := range texts {
			record := &kgo.Record{Topic: setup.Sources[i].Topic, Offset: int64(offset), Timestamp: time.Unix(r.now, 0), Value: []byte(text)}
			r.partitions[i] = append(r.partitions[i], record)
		}
	}
	r.fetch()
	return r
}

// wantFindings takes each as its kind and count, and a phrase of its message.
func (r *rig) wantFindings(want map[string]string) {
	r.t.Helper()
	found := r.tally.Findings(r.Setup().Spec, 1)
	for _, f := range found {
		if phrase, ok := want[fmt.Sprint(f.Kind, " ", f.Count)]; !ok || !strings.Contains(f.String(), phrase) {
			r.t.Errorf("found %s: %v", f.Kind, f)
		}
	}
	if len(found) != len(want) {
		r.t.Errorf("found %v, want %v", found, want)
	}
}

func TestAnImpossibleKnownAtLeaksOnlyInJournalsThatLetIt(t *testing.T) {
	setup := setupOf(1)
	setup.Spec.Targets[0].KnownAt = "known"
	r := wordsRig(t, setup, []string{"time=1700000000 shop=a fraud=1 known=0", "time=1700000001 shop=a fraud=0 known=1700000009"})
	r.want("1700000000=0", "1700000001=0")
	r.wantFindings(map[string]string{"early_known_at 1": "at in/0@0"})

	line, err := r.entries[0].Marshal()
	must(t, err)
	if !strings.Contains(string(line), `"format":2`) {
		t.Errorf("the release would take this step otherwise: %s", line)
	}
	wantRedone := func(setup *journal.Setup, override *step.Override, want string) {
		t.Helper()
		said, err := r.redo(wordsMachine(t, setup, override))
		must(t, err)
		if said[1] != want {
			t.Errorf("taken again it gives %q, want %q", said, want)
		}
	}
	replay := &step.Override{Rules: setup.Rules}
	wantRedone(setup, nil, "1700000001=0")
	wantRedone(setup, replay, "1700000001=0")

	// This is the entry as the release wrote it.
	r.entries[0], err = journal.Parse([]byte(strings.NewReplacer(`,"impossible_known_at":true`, "", `"format":2`, `"format":1`).Replace(string(line))))
	must(t, err)
	wantRedone(setup, nil, "1700000001=1")
	wantRedone(setup, replay, "1700000001=1")
	// A known_at that is new in a replay has no past to keep to.
	wantRedone(setupOf(1), replay, "1700000001=0")
}

func TestMistakesAddUpOverSteps(t *testing.T) {
	setup := setupOf(1)
	setup.Times.Zone = "America/New_York"
	r := wordsRig(t, setup, []string{
		"time=2024-11-03T00:30 shop=7 fraud=1", "time=2024-11-03T01:30 shop=7.0 fraud=0",
		"time=2024-11-03T01:30-05:00 shop=7.0 fraud=0", "time=2042-11-03T09:30 shop=b fraud=0", "time=2024-11-03T09:30 shop=b fraud=0",
	})
	r.finish(step.Limits{Records: 1, Bytes: 1 << 20, Held: 1 << 20})
	r.wantFindings(map[string]string{"split_category 2": `"7.0" at in/0@1, and "7"`, "repeated_hour 1": "01:30:00 at in/0@1", "far_future 1": "in/0@3"})
}

func TestADeadLetterSaysWhyItsLabelIsUnmatched(t *testing.T) {
	setup := setupOf(1)
	setup.Spec.ID = "id"
	setup.Spec.Targets[0].Stream = &encoder.Stream{ID: "id", Time: "time", Value: new(1.0), Horizon: 2 * time.Hour, Early: time.Hour}
	setup.LabelTopics = map[string]string{"fraud": "labels"}
	setup.Sources = append(setup.Sources, journal.Source{Topic: "labels", Labels: true})
	for _, c := range []struct {
		name       string
		perStep    int
		early      string
		unknownIDs int
	}{
		{"the early label's event is in its step", 1000, "too early: this label of fraud is 10h before its event, and labels.early is 1h", 1},
		{"it is in a later one", 1, "its time is a date with no hour, so it may be too early for an event of that day", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := wordsRig(t, setup,
				[]string{"time=2024-03-01T09:00 id=old shop=a", "time=2024-03-02T09:00 id=other shop=a", "time=2024-03-02T10:00 id=new shop=a"},
				[]string{"time=2024-03-01T14:00 id=old", "time=2024-03-01T15:00 id=", "time=2024-03-01T16:00 id=nobody", "time=2024-03-02 id=new"})
			var got causes
			for more := true; more; {
				entry, tally, err := r.Step(t.Context(), r.inbox, r.now*1e6, step.Limits{Records: c.perStep, Bytes: 1 << 20, Held: 1 << 20}, &got)
				must(t, err)
				r.tally.Add(tally)
				more = entry != nil
			}
			const unmatched = "no event with this id was open to labels of fraud"
			want := causes{
				unmatched + "; past the horizon: this label of fraud is 5h after its event, and labels.horizon is 2h",
				unmatched + "; no id: this label of fraud has no id",
				unmatched,
				unmatched + "; " + c.early,
			}
			if letters := slices.DeleteFunc(got, func(said string) bool { return said == "0" }); !slices.Equal(letters, want) {
				t.Errorf("got %q", letters)
			}
			r.wantFindings(map[string]string{
				"label_past_horizon 1": `"old" at labels/0@0`, "label_no_id 1": "labels/0@1", "label_too_early 1": "by 10h",
				fmt.Sprint("label_unknown_id ", c.unknownIDs): `"nobody" at labels/0@2`,
			})
		})
	}
}
