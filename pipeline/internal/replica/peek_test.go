package replica

import (
	"context"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

func TestABatchOfLookupsStopsWhenItsContextEnds(t *testing.T) {
	r := &Replica{guard: make(fairLock), machine: step.NewMachine(step.Options{})}
	spec := encoder.Spec{Features: []encoder.Feature{{Name: "n", Kind: encoder.Count}}}
	if err := r.machine.Configure(t.Context(), &journal.Entry{Number: 1, Setup: &journal.Setup{Rules: journal.Rules{Spec: spec}}}); err != nil {
		t.Fatal(err)
	}
	// The guard has no buffer, so each turn waits for this goroutine to begin and end it.
	ctx, leave := context.WithCancel(t.Context())
	answered := make(chan bool)
	go func() {
		_, ok := r.Peek(ctx, r.Rules(), make([]encoder.Event, 1000))
		answered <- ok
	}()
	<-r.guard
	leave()
	r.guard <- struct{}{}
	select {
	case <-r.guard:
		t.Error("the batch took another turn")
	case ok := <-answered:
		if ok {
			t.Error("a part of the batch passed for an answer")
		}
	}
}
