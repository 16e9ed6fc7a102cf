package sealed_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// oneFile is a store that does no checking of its own.
type oneFile struct{ bytes.Buffer }

func (f *oneFile) Create() (sealed.Draft, error) { return f, nil }
func (f *oneFile) Commit(sealed.Ref) error       { return nil }
func (f *oneFile) Abort()                        {}
func (f *oneFile) Release(sealed.Ref)            {}

func (f *oneFile) Read(_ sealed.Ref, offset int64, into []byte, _ func() bool) error {
	copy(into, f.Bytes()[offset:])
	return nil
}

func writePage(t testing.TB, columns ...[]uint64) (*sealed.Shelf, *sealed.File) {
	t.Helper()
	shelf := &sealed.Shelf{Store: new(oneFile)}
	w := shelf.Create()
	w.Page(new(sealed.FirstSlots(len(columns[0]))), columns, 0)
	file, ok := w.Commit()
	if !ok {
		t.Fatal(shelf.Err())
	}
	return shelf, &file
}

func storedPage(t testing.TB, columns ...[]uint64) []byte {
	t.Helper()
	shelf, file := writePage(t, columns...)
	var stretch sealed.Stretch
	if !shelf.Read(&stretch, file, 0, 1) {
		t.Fatal(shelf.Err())
	}
	return stretch.Block(0)
}

func randomColumn(random *rand.Rand, rows int) []uint64 {
	base := random.Uint64() >> random.IntN(65)
	step := random.Uint64() >> random.IntN(65)
	if random.IntN(2) == 0 {
		step = 1
	}
	shift := random.IntN(65)
	usualShare := []float64{0, 0.5, 0.99, 1}[random.IntN(4)]
	values := make([]uint64, rows)
	for i := range values {
		values[i] = base + step*(random.Uint64()>>shift)
		if random.Float64() < usualShare {
			values[i] = math.Float64bits(math.NaN())
		}
	}
	return values
}

func TestAPageGivesBackItsValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 2000 {
		rows := min(random.IntN(700), sealed.PageRows)
		columns := [][]uint64{randomColumn(random, rows), randomColumn(random, rows)}
		var page sealed.Page
		if !page.Parse(storedPage(t, columns...)) || page.Columns() != len(columns) {
			t.Fatalf("trial %d does not parse", trial)
		}
		for c, want := range columns {
			if got := page.Column(c, new([sealed.PageRows]uint64)); !slices.Equal(got, want) {
				t.Fatalf("trial %d: column %d is %v, want %v", trial, c, got, want)
			}
			for row := range want {
				if got := page.Value(c, row); got != want[row] {
					t.Fatalf("trial %d: row %d of column %d is %d, want %d", trial, row, c, got, want[row])
				}
			}
		}
	}
}

func TestAColumnTakesOnlyTheBitsThatVary(t *testing.T) {
	empty := len(storedPage(t, make([]uint64, sealed.PageRows)))
	for name, c := range map[string]struct {
		value func(row uint64) uint64
		bits  int
	}{
		"milliseconds, in microseconds": {func(row uint64) uint64 { return 1_700_000_000_000_000 + 1000*row }, 9},
		"labels of 0 and 1":             {func(row uint64) uint64 { return math.Float64bits(float64(row % 2)) }, 1},
		"a time in one row of 128":      {func(row uint64) uint64 { return row % 128 / 127 * (1_700_000_000_000_000 + row) }, 1},
	} {
		values := make([]uint64, sealed.PageRows)
		for row := range values {
			values[row] = c.value(uint64(row))
		}
		const header = 24
		if got, most := len(storedPage(t, values))-empty, c.bits*sealed.PageRows/8+header; got > most {
			t.Errorf("%s take %d bytes, want at most %d", name, got, most)
		}
	}
}

func TestEveryAlteredByteIsNoticed(t *testing.T) {
	shelf, written := writePage(t, []uint64{3, 1, 4, 1, 5})
	content := shelf.Store.(*oneFile).Bytes()
	for at := range content {
		content[at] ^= 0x10
		fresh := &sealed.Shelf{Store: shelf.Store}
		file := &sealed.File{Ref: written.Ref, Blocks: written.Blocks, Sum: written.Sum}
		if fresh.Read(new(sealed.Stretch), file, 0, 1) || fresh.Err() == nil {
			t.Errorf("byte %d was altered, and the page was read", at)
		}
		content[at] ^= 0x10
	}
}

func TestAFilterHasAllItsHashesAndFewOthers(t *testing.T) {
	const count = 200_000
	filter := sealed.NewFilter(count)
	each := func(seed uint64, do func(*sealed.Probe)) {
		random := rand.New(rand.NewPCG(seed, 0))
		var probe sealed.Probe
		for range count {
			probe.Set(random.Uint64() >> (64 - sealed.HashBits))
			do(&probe)
		}
	}
	matches := func(seed uint64) (n int) {
		each(seed, func(p *sealed.Probe) {
			if filter.MayHave(p) {
				n++
			}
		})
		return n
	}
	each(1, filter.Add)
	if own, others := matches(1), matches(2); own != count || others > count*12/10_000 {
		t.Errorf("of %d, it has %d of its own and %d others", count, own, others)
	}
}

func FuzzPage(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 8 {
		f.Add(storedPage(f, randomColumn(random, 70), randomColumn(random, 70)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var page sealed.Page
		if !page.Parse(data) {
			return
		}
		for c := range page.Columns() {
			for row, want := range page.Column(c, new([sealed.PageRows]uint64)) {
				if got := page.Value(c, row); got != want {
					t.Fatalf("row %d of column %d is %d alone, and %d with the others", row, c, got, want)
				}
			}
		}
	})
}
