package encoder_test

import (
	"context"
	"fmt"
	"log"

	"github.com/streamenc/streamenc/encoder"
)

// A training row is encoded without its own label, and a new row from all of them.
func ExampleFitter() {
	fitter, err := encoder.NewFitter(encoder.Spec{
		Targets:  []encoder.Target{{Name: "churned"}},
		Features: []encoder.Feature{{Name: "plan_risk", By: []string{"plan"}, Smoothing: 2}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range []struct {
		plan    string
		churned float64
	}{{"free", 1}, {"free", 0}, {"free", 1}, {"pro", 0}} {
		if err := fitter.Add(&encoder.Event{Fields: [][]byte{[]byte(row.plan)}, Labels: []encoder.Label{{Value: row.churned}}}); err != nil {
			log.Fatal(err)
		}
	}
	training, err := fitter.Encode(context.Background(), encoder.FitOptions{Scheme: encoder.LeaveOneOut})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(training)

	model := fitter.Model()
	fmt.Println(model.Transform(nil, [][]byte{[]byte("free")})) // (2 + 2*0.5) / (3 + 2)
	fmt.Println(model.Transform(nil, [][]byte{[]byte("team")})) // unseen: the prior
	// Output:
	// [0.5 0.75 0.5 0.5]
	// [0.6]
	// [0.5]
}

// A stream's totals can be frozen, to be used where there is no stream.
func ExampleFreeze() {
	e, err := encoder.New(encoder.Spec{Features: []encoder.Feature{{Name: "visits", Kind: encoder.Count, By: []string{"page"}}}})
	if err != nil {
		log.Fatal(err)
	}
	home := [][]byte{[]byte("home")}
	for time := range int64(3) {
		if _, err := e.Encode(&encoder.Event{Time: time, Fields: home}); err != nil {
			log.Fatal(err)
		}
	}
	model, err := encoder.Freeze(e)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Transform(nil, home))
	// Output: [3]
}
