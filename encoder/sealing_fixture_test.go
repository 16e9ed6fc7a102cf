package encoder_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

var newSealedFixture = flag.Bool("new-sealed-fixture", false, "write the fixture of sealed files, which must not exist yet")

// everySealedStructure has, by the cut, sealed rows of each kind of log, edits,
// withdrawals, a merged run of ids and a sorted run of labels.
func everySealedStructure() (spec encoder.Spec, records []reference.Record, cut int) {
	const span = 2300 * time.Microsecond
	spec = encoder.Spec{
		Time: "time", ID: "id", Dedupe: span,
		Targets: []encoder.Target{
			{Name: "joined", Stream: &encoder.Stream{Horizon: span, Default: new(0.0)}},
			{Name: "dated", KnownAt: "known"},
		},
		Features: []encoder.Feature{
			{Name: "windowed", Of: "joined", By: []string{"k"}, Window: span},
			{Name: "plain", Of: "dated", By: []string{"k"}},
		},
	}
	for n := range int64(3200) {
		if n == 2200 {
			cut = len(records)
		}
		if n%40 == 0 {
			records = append(records, reference.Record{Label: &reference.Label{Target: "joined", Time: n, ID: fmt.Sprint(n / 3), Value: 1}})
		}
		id := n
		if n%500 == 499 {
			id = n / 2
		}
		records = append(records, reference.Record{Event: &reference.Event{
			Time: n, ID: fmt.Sprint(id), Fields: map[string]string{"k": fmt.Sprint(n % 7)},
			Labels: map[string]encoder.Label{"dated": {Value: float64(n % 3 / 2), KnownAt: n + n*n%1500}},
		}})
	}
	return spec, records, cut
}

type sealedFixture struct {
	Segment []byte
	Files   map[string][]byte
}

func TestSealedFilesOfEveryReleaseGoOn(t *testing.T) {
	const path = "testdata/state-2-sealed.json"
	spec, records, cut := everySealedStructure()
	if *newSealedFixture {
		s := newSubject(t, spec).seal(singlePages)
		s.feed(records[:cut], nil)
		text, _ := json.Marshal(sealedFixture{s.save(true).Data, s.files.content})
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			t.Fatalf("%v; a changed format needs a new number", err)
		}
		_, err = file.Write(append(text, '\n'))
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
	}
	var fixture sealedFixture
	text, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(text, &fixture)); err != nil {
		t.Fatal(err)
	}
	s := &subject{t: t, files: newMemoryFiles()}
	s.files.content = fixture.Files
	s.adopt(encoder.Restore([][]byte{fixture.Segment}))
	s.seal(singlePages).wantExactFiles()
	want := reference.New(spec, records)
	for i, got := range s.feed(records[cut:], nil) {
		i += cut
		if records[i].Event == nil {
			continue
		}
		if duplicate := want.Outcomes[i].Rejected != ""; duplicate != (got.Values == nil) {
			t.Fatalf("record %d gave %v, want %+v", i, got.Values, want.Outcomes[i])
		}
		if got.Values != nil && i%20 == 0 && !reference.Agree(got.Values, want.Values(i)) {
			t.Fatalf("record %d gave %v, want %v", i, got.Values, want.Values(i))
		}
	}
}
