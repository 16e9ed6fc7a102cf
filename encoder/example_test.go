package encoder_test

import (
	"fmt"
	"log"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// An event is encoded first and learned from afterwards, so its own label never
// shows in its value.
func Example() {
	enc, err := encoder.New(encoder.Spec{
		Targets:  []encoder.Target{{Name: "fraud"}},
		Features: []encoder.Feature{{Name: "risk", By: []string{"shop"}, Smoothing: 2, Prior: new(0.5)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for second, payment := range []struct {
		shop  string
		fraud float64
	}{
		{"books", 1}, // unseen, so the prior
		{"books", 1}, // (1 + 2*0.5) / (1 + 2)
		{"games", 0}, // unseen
		{"books", 0}, // (2 + 2*0.5) / (2 + 2)
	} {
		result, err := enc.Encode(&encoder.Event{
			Time:   int64(second) * 1e6,
			Fields: [][]byte{[]byte(payment.shop)},
			Labels: []encoder.Label{{Value: payment.fraud}},
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %.3f\n", payment.shop, result.Values[0])
	}
	// Output:
	// books 0.500
	// books 0.667
	// games 0.500
	// books 0.750
}

// A payment counts as good until a chargeback, which comes days later, says otherwise.
func ExampleEncoder_Arrive() {
	const day = 24 * time.Hour
	enc, err := encoder.New(encoder.Spec{
		Targets:  []encoder.Target{{Name: "fraud", Stream: &encoder.Stream{Horizon: 90 * day, Default: new(0.0)}}},
		Features: []encoder.Feature{{Name: "frauds", Kind: encoder.Sum, By: []string{"shop"}}, {Name: "share", By: []string{"shop"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	pay := func(id string, on int64) {
		result, err := enc.Encode(&encoder.Event{
			Time: on * day.Microseconds(), ID: []byte(id),
			Fields: [][]byte{[]byte("books")}, Labels: make([]encoder.Label, 1),
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("day %d: %g of %g, so %g\n", on, result.Values[0], result.Support[0], result.Values[1])
	}
	pay("a", 1)
	pay("b", 2)
	pay("c", 3)
	if err := enc.Arrive(0, encoder.Arrival{Time: 10 * day.Microseconds(), ID: []byte("a"), Value: 1}); err != nil {
		log.Fatal(err)
	}
	pay("d", 9)
	pay("e", 11)
	// Output:
	// day 1: 0 of 0, so 0.5
	// day 2: 0 of 1, so 0
	// day 3: 0 of 2, so 0
	// day 9: 0 of 3, so 0
	// day 11: 1 of 4, so 0.25
}

// Keep each new segment with as many before it as it asks for, and restore from those.
func ExampleRestore() {
	enc, err := encoder.New(encoder.Spec{Features: []encoder.Feature{{Name: "visits", Kind: encoder.Count, By: []string{"page"}}}})
	if err != nil {
		log.Fatal(err)
	}
	home := [][]byte{[]byte("home")}
	var saved [][]byte
	for now := range int64(3) {
		if _, err := enc.Encode(&encoder.Event{Time: now, Fields: home}); err != nil {
			log.Fatal(err)
		}
		segment := enc.Checkpoint(false)
		saved = append(saved, segment.Data)
		saved = saved[len(saved)-segment.Keep:]
	}
	restored, err := encoder.Restore(saved)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(restored.Peek(home).Values)
	// Output: [3]
}
