package spill_test

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/spill"
)

func TestALogIsAQueueWhereverItsRecordsLie(t *testing.T) {
	for _, memory := range []int{1, 1000, 0} {
		random := rand.New(rand.NewPCG(1, 2))
		log := spill.NewLog(memory)
		defer log.Close()
		reader := log.NewReader()
		var waiting [][]byte
		for i := range 3000 {
			if len(waiting) == 0 || random.IntN(2) == 0 {
				record := bytes.Repeat([]byte{byte(i)}, random.IntN(300))
				waiting = append(waiting, record)
				if err := log.Add(record); err != nil {
					t.Fatal(err)
				}
				continue
			}
			got, err := reader.Next()
			if err != nil || !bytes.Equal(got, waiting[0]) {
				t.Fatalf("with %d bytes of memory: got %v, %v; want %v", memory, got, err, waiting[0])
			}
			waiting = waiting[1:]
		}
	}
}

func TestAnUnusableTMPDIRIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "gone"))
	for _, err := range []error{spill.NewLog(1).Add([]byte("a")), spill.NewSorter(1).Add(0, []byte("a"))} {
		if err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
			t.Errorf("got %v", err)
		}
	}
}
