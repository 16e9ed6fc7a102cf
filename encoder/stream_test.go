package encoder_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

func readers(all ...io.Reader) iter.Seq2[io.Reader, error] {
	return func(yield func(io.Reader, error) bool) {
		for _, r := range all {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func allocatedBy(run func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestAStreamedSegmentIsTheOneInMemory(t *testing.T) {
	forRandomCases(t, 100, func(t *testing.T, c randomCase) {
		plain, streamed := newSubject(t, c.spec), newSubject(t, c.spec)
		streamed.feed(c.records, func(i int) {
			if n := c.IntN(len(c.records)); n < 20 {
				plain.format = 1 + n%encoder.NewestFormat
				streamed.UseFormat(plain.format)
				want, pending := plain.save(n == 0), streamed.NextSegment(n == 0)
				var got bytes.Buffer
				size, err := pending.WriteTo(&got)
				if err != nil || size != pending.Size() || pending.Keep() != want.Keep || !bytes.Equal(got.Bytes(), want.Data) {
					t.Fatalf("before record %d: wrote %d of %d bytes (%v) and keeps %d; want %d bytes and %d", i, size, pending.Size(), err, pending.Keep(), len(want.Data), want.Keep)
				}
			}
			_, _ = plain.give(i, c.records[i])
		})
	})
}

func TestADetachedSegmentIsTheStateThatItWasPlannedAt(t *testing.T) {
	forRandomCases(t, 30, func(t *testing.T, c randomCase) {
		plain, busy := newSubject(t, c.spec), newSubject(t, c.spec)
		var writers sync.WaitGroup
		over := make(chan struct{})
		busy.feed(c.records, func(i int) {
			if n := c.IntN(len(c.records)); n < 8 {
				want, writeTo := plain.save(n == 0), busy.NextSegment(n == 0).Detach()
				writers.Go(func() {
					// Some are written beside the encoding, and some after all of it.
					if n%2 == 0 {
						<-over
					}
					var got bytes.Buffer
					if _, err := writeTo(&got); err != nil || !bytes.Equal(got.Bytes(), want.Data) {
						t.Errorf("the segment before record %d differs from one written at once (%v)", i, err)
					}
				})
			}
			_, _ = plain.give(i, c.records[i])
		})
		close(over)
		writers.Wait()
	})
}

var errDown = errors.New("the store is down")

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errDown }

func TestASegmentThatWasNotWrittenMakesTheNextOneFull(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *encoder.PendingSegment){
		"abandoned": func(*testing.T, *encoder.PendingSegment) {},
		"failed": func(t *testing.T, pending *encoder.PendingSegment) {
			if _, err := pending.WriteTo(failingWriter{}); !errors.Is(err, errDown) {
				t.Errorf("error = %v, want the writer's", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoad(t, specOf(encoder.Target{}, encoder.Feature{}), 8)
			for n := range 5000 {
				l.send(n)
			}
			l.save(false)
			l.send(5000)
			lost := l.NextSegment(false)
			lose(t, lost)
			next := l.Checkpoint(false)
			if _, err := lost.WriteTo(io.Discard); err == nil {
				t.Error("a segment was written after the next one")
			}
			l.adopt(encoder.Restore([][]byte{next.Data}))
			if got := l.Stats().Categories; next.Keep != 1 || got != 5001 {
				t.Errorf("the next segment keeps %d and has %d categories", next.Keep, got)
			}
		})
	}
}

func TestAFailureToReadIsNotDamage(t *testing.T) {
	spec, records, cut := everyStructure()
	s := newSubject(t, spec)
	s.feed(records[:cut], nil)
	data := s.Checkpoint(true).Data
	for _, failure := range []error{errDown, io.ErrUnexpectedEOF, fmt.Errorf("connection: %w", io.EOF)} {
		for size := len(data); size >= 0; size -= 53 {
			_, err := encoder.Load(readers(io.MultiReader(bytes.NewReader(data[:size]), iotest.ErrReader(failure))))
			if !errors.Is(err, failure) || errors.Is(err, encoder.ErrDamaged) {
				t.Fatalf("%v after %d bytes gave %v", failure, size, err)
			}
		}
	}
	_, err := encoder.Load(func(yield func(io.Reader, error) bool) { yield(nil, errDown) })
	if !errors.Is(err, errDown) || errors.Is(err, encoder.ErrDamaged) {
		t.Errorf("a failed sequence gave %v", err)
	}
	for _, awkward := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
		if _, err := encoder.Load(readers(awkward(bytes.NewReader(data)))); err != nil {
			t.Error(err)
		}
	}
}

func TestLoadAllocatesLittleMoreThanTheState(t *testing.T) {
	l := newLoad(t, specOf(encoder.Target{}, encoder.Feature{}, encoder.Feature{Window: 50 * time.Millisecond}), 8)
	// The window's queue turns over six times in this chain.
	var chain [][]byte
	for n := range 300_000 {
		l.send(n % 20_000)
		if n%5000 == 0 {
			chain = append(chain, l.Checkpoint(false).Data)
		}
	}
	got := allocatedBy(func() { l.adopt(encoder.Restore(chain)) })
	if state := int(l.Stats().Bytes); got > state*3/2 {
		t.Errorf("loading %d bytes of state allocated %d", state, got)
	}
}

func TestClaimedSizesAllocateNothing(t *testing.T) {
	empty := newSubject(t, specOf(encoder.Target{}, encoder.Feature{})).Checkpoint(true).Data
	for name, data := range map[string][]byte{
		"spec":  binary.AppendUvarint([]byte("SENC\x01\x01"), 1<<40),
		"pages": binary.AppendUvarint(bytes.Clone(empty[:len(empty)-1]), 1<<40),
	} {
		var err error
		got := allocatedBy(func() { _, err = encoder.Restore([][]byte{data}) })
		if got > 1<<20 || !errors.Is(err, encoder.ErrDamaged) {
			t.Errorf("%s: allocated %d bytes and gave %v", name, got, err)
		}
	}
}

func TestWhatThisBuildDoesNotKnowAsksForAnUpgrade(t *testing.T) {
	model, err := os.ReadFile("testdata/model-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	segment := newSubject(t, specOf(encoder.Target{}, encoder.Feature{Smoothing: 2})).Checkpoint(true).Data
	for known, unknown := range map[string]string{`"smoothing"`: `"smoothest"`, `"mean"`: `"mode"`, `"binary"`: `"ranked"`} {
		_, segmentErr := encoder.Restore([][]byte{bytes.Replace(segment, []byte(known), []byte(unknown), 1)})
		_, modelErr := encoder.LoadModel(bytes.Replace(model, []byte(known), []byte(unknown), 1))
		for _, err := range []error{segmentErr, modelErr} {
			if !errors.Is(err, encoder.ErrNewer) || errors.Is(err, encoder.ErrDamaged) || !strings.Contains(err.Error(), unknown) {
				t.Errorf("%s gave %v", unknown, err)
			}
		}
	}
}
