package paged_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// Each structure is driven at random beside a plain map or slice that must agree with it.

func forSeeds(t *testing.T, check func(*testing.T, *rand.Rand)) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func eitherRows(random *rand.Rand) paged.Rows {
	if random.IntN(3) == 0 {
		return paged.NewRows(8)
	}
	return paged.NewPackedRows(8)
}

func contents(r *paged.Rows) map[int64]int64 {
	all := map[int64]int64{}
	for i, row := range r.All() {
		all[i] = row.Int(0)
	}
	return all
}

// churn edits and deletes runs of rows, so that pages fill, empty and come back.
func churn(t *testing.T, random *rand.Rand, r *paged.Rows, want map[int64]int64) {
	start, remove := random.Int64N(12*paged.PageRows), random.IntN(2) == 0
	end := start + random.Int64N([]int64{5, 3 * paged.PageRows}[random.IntN(2)])
	stride := []int64{1, 1, 2, 37}[random.IntN(4)]
	for i := start; i < end; i += stride {
		if remove {
			r.Delete(i)
			delete(want, i)
			continue
		}
		row := r.Edit(i)
		if row.Int(0) != want[i] {
			t.Fatalf("row %d holds %d, want %d", i, row.Int(0), want[i])
		}
		want[i] = random.Int64()
		row.SetInt(0, want[i])
	}
}

func TestRowsAreASparseArray(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		r, want := eitherRows(random), map[int64]int64{}
		for range 200 {
			churn(t, random, &r, want)
			if random.IntN(10) == 0 {
				r.Compact()
			}
			lowest := int64(1)
			for _, used := want[lowest]; used; _, used = want[lowest] {
				lowest++
			}
			if got, _ := r.Allocate(); int64(got) != lowest {
				t.Fatalf("Allocate = %d, want %d", got, lowest)
			}
			want[lowest] = 0
			if !maps.Equal(contents(&r), want) || r.Count() != len(want) {
				t.Fatalf("it has %d rows, want %d, or their values differ", r.Count(), len(want))
			}
		}
	})
}

func load(chain [][]byte, last int64) (r paged.Rows, complete bool, err error) {
	r = paged.NewRows(8)
	if last%2 == 0 {
		r = paged.NewPackedRows(8)
	}
	in := paged.NewReader()
	for i, segment := range chain {
		in.Start(bytes.NewReader(segment))
		complete = in.Rows(&r, last-int64(len(chain)-1-i))
		in.Finish()
	}
	return r, complete, in.Err()
}

func TestAChainHoldsTheRowsFromItsOldestSegmentOn(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		r, want := eitherRows(random), map[int64]int64{}
		var chain [][]byte
		longest := 0
		churn(t, random, &r, want)
		for segment := int64(1); segment <= 150; segment++ {
			captures, size, oldest := paged.Plan([]*paged.Rows{&r}, segment, paged.Changes)
			// The array goes on changing before the segment is written.
			captured := maps.Clone(want)
			churn(t, random, &r, want)
			var data bytes.Buffer
			w := paged.NewWriter(&data, size)
			w.Rows(captures[0])
			if written, err := w.Finish(); err != nil || written != size {
				t.Fatalf("segment %d: wrote %d bytes (%v), planned %d", segment, written, err, size)
			}
			chain = append(chain, data.Bytes())
			needed := chain[oldest-1:]
			longest = max(longest, len(needed))
			got, complete, err := load(needed, segment)
			if err != nil || !complete || got.Count() != len(captured) || !maps.Equal(contents(&got), captured) {
				t.Fatalf("segment %d: loaded %d rows of %d (complete: %v, %v)", segment, got.Count(), len(captured), complete, err)
			}
			if _, complete, _ := load(needed[1:], segment); complete {
				t.Fatalf("segment %d did not need segment %d", segment, oldest)
			}
			if _, _, err := load([][]byte{data.Bytes()[:random.IntN(data.Len())]}, segment); !errors.Is(err, paged.ErrMalformed) {
				t.Fatalf("segment %d cut short gave %v", segment, err)
			}
		}
		if longest < 3 {
			t.Errorf("no chain had more than %d segments, so this shows little", longest)
		}
	})
}

func TestAQueueGivesRowsInOrderOfTime(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		q, row := paged.NewQueue(16), make(paged.Row, 16)
		var want [][2]int64
		read := func(r paged.Row) [2]int64 { return [2]int64{r.Int(paged.TimeAt), r.Int(paged.OrderAt)} }
		for now := range int64(1000) {
			for range random.IntN(4) {
				row.SetInt(paged.TimeAt, now+random.Int64N(300))
				row.SetInt(paged.OrderAt, q.Pushed)
				q.Push(row)
				want = append(want, read(row))
			}
			slices.SortStableFunc(want, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
			var due, popped [][2]int64
			var reader paged.QueueReader
			for reader.Reset(&q); reader.Next(row, now); {
				due = append(due, read(row))
			}
			for q.Pop(row, now) {
				popped = append(popped, read(row))
			}
			n, _ := slices.BinarySearchFunc(want, now, func(r [2]int64, now int64) int { return cmp.Compare(r[0], now) })
			if !slices.Equal(popped, want[:n]) || !slices.Equal(due, popped) || q.Count() != len(want)-n || !q.Sound() {
				t.Fatalf("at %d: due %v, popped %v, want %v", now, due, popped, want[:n])
			}
			want = want[n:]
		}
	})
}

func TestAnIndexFindsWhatItHoldsThroughCollisions(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		// Few hashes, some at the very top, make long runs that wrap around.
		hash := func(n uint32) uint32 { return ^(n % 61 * 70_000_000) | 1 }
		var index paged.Index
		held := map[uint32]bool{}
		for step := range 30_000 {
			n := random.Uint32N(2000)
			if _, found := index.Find(hash(n), func(m uint32) bool { return m == n }); found != held[n] {
				t.Fatalf("step %d: found %d: %v", step, n, found)
			}
			if growing := step < 15_000; growing && !held[n] {
				index.Insert(hash(n), n)
				held[n] = true
			} else if !growing || step%4 == 0 {
				index.Remove(hash(n), n)
				held[n] = false
			}
		}
		if index.Bytes() > 8*1024 {
			t.Errorf("nearly empty, it takes %d bytes", index.Bytes())
		}
	})
}

func TestAnIndexKeepsItsEntriesAsItSplitsAndJoins(t *testing.T) {
	const entries = 100_000
	hash := func(n uint32) uint32 { return paged.Hash(fmt.Append(nil, n)) }
	var index paged.Index
	holdsFrom := func(first uint32) {
		for n := range uint32(entries) {
			if _, found := index.Find(hash(n), func(m uint32) bool { return m == n }); found != (n >= first) {
				t.Fatalf("with the entries from %d on, found %d: %v", first, n, found)
			}
		}
	}
	for n := range uint32(entries) {
		index.Insert(hash(n), n)
	}
	holdsFrom(0)
	for n := range uint32(entries - 100) {
		index.Remove(hash(n), n)
	}
	holdsFrom(entries - 100)
	if index.Bytes() > 8*1024 {
		t.Errorf("nearly empty, it takes %d bytes", index.Bytes())
	}
}

func TestRecentFindsEachIDsNewestRow(t *testing.T) {
	short, long := paged.TokenOf([]byte("a")), paged.TokenOf(bytes.Repeat([]byte("a"), 40))
	r := paged.NewRecent(paged.RecentWidth)
	r.Hot.Tail = 1<<32 - 2 // the numbers pass what the index keeps of them
	first, _ := r.Add(&short, 10)
	r.Add(&long, 20)
	newest, _ := r.Add(&short, 30)
	if number, _ := r.Before(11); number != first {
		t.Errorf("before 11 is row %d, want %d", number, first)
	}
	r.Remove(first)
	if _, row := r.Before(20); row != nil {
		t.Error("a row is before its own time")
	}
	loaded := paged.Recent{Log: r.Log}
	if !loaded.Reindex() {
		t.Fatal("it is not sound")
	}
	for _, r := range []*paged.Recent{&r, &loaded} {
		if number, row := r.Find(&short); number != newest || row.Int(paged.TimeAt) != 30 {
			t.Errorf("found row %d, want %d", number, newest)
		}
	}
	r.Remove(newest)
	if _, row := r.Find(&short); row != nil {
		t.Error("a removed id is found")
	}
}

func TestBlobsKeepEveryLengthAndFreeEveryCell(t *testing.T) {
	blobs, want := paged.NewBlobs(), map[paged.Blob][]byte{}
	source := rand.NewChaCha8([32]byte{})
	for size := 1; size < 1100; size++ {
		data := make([]byte, size)
		_, _ = source.Read(data)
		want[blobs.Put(data)] = data
	}
	for blob, data := range want {
		if !blobs.Holds(blob) || !bytes.Equal(blobs.Get(blob, new([]byte)), data) {
			t.Fatalf("a blob of %d bytes came back otherwise", len(data))
		}
		blobs.Free(blob)
		if blobs.Holds(blob) {
			t.Fatalf("a freed blob of %d bytes is held", len(data))
		}
	}
	for _, cells := range blobs.Parts().Arrays {
		if cells.Count() != 0 {
			t.Errorf("%d cells of %d bytes are left", cells.Count(), cells.Width())
		}
	}
}
