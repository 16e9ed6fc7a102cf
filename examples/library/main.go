// Command library encodes a few made-up payments with the encoder package,
// saves its state, and goes on from that state.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

type payment struct {
	second   int64
	merchant string
	declined float64
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	// An encoder.Spec can also be written in Go, with no config package.
	cfg, err := config.Load("streamenc.yaml")
	if err != nil {
		return err
	}
	enc, err := encoder.New(cfg.Spec())
	if err != nil {
		return err
	}
	if err := encode(enc, payment{0, "kiosk", 1}, payment{30, "kiosk", 1}, payment{70, "kiosk", 0}); err != nil {
		return err
	}

	// The checkpoint includes the labels that are not yet known.
	saved := enc.Checkpoint(true)
	if enc, err = encoder.Restore([][]byte{saved.Data}); err != nil {
		return err
	}
	fmt.Println("restored")
	return encode(enc, payment{100, "kiosk", 0}, payment{110, "bakery", 0})
}

func encode(enc *encoder.Encoder, payments ...payment) error {
	for _, p := range payments {
		result, err := enc.Encode(&encoder.Event{
			Time:   p.second * time.Second.Microseconds(),
			Fields: [][]byte{[]byte(p.merchant)},         // in the order of Spec.Fields
			Labels: []encoder.Label{{Value: p.declined}}, // in the order of Spec.Targets
		})
		if err != nil {
			return err
		}
		fmt.Printf("%3d s  %-6s  labels known %g  value %.3f\n", p.second, p.merchant, result.Support[0], result.Values[0])
	}
	return nil
}
