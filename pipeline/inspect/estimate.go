package inspect

import (
	"cmp"
	"fmt"
	"strconv"
)

const (
	assumedRate = 1000
	// Logs over worthFiles get their size with a state section too. Over ordinaryMemory, they need one.
	worthFiles     = 1e9
	ordinaryMemory = 8e9
)

// estimate sizes the state by encoding made-up events, so that it stays true as
// the encoder's layout changes.
func (k *checker) estimate() error {
	s := newSampler(k.config.Spec(), k.longestMemory())
	k.describeState()
	perCategory, err := s.bytesPerCategory()
	if err != nil {
		return err
	}
	if perCategory > 0 {
		k.add(Note, "size", "each million categories take about %s", sizeOf(perCategory*1e6))
	}
	if err := k.estimateValues(); err != nil {
		return err
	}
	var logs float64
	if k.longestMemory() > 0 {
		if logs, err = k.estimateLogs(s); err != nil {
			return err
		}
	}
	k.checkMemory(logs)
	return nil
}

func (k *checker) describeState() {
	switch state := k.state; {
	case state.Files.Count > 0:
		k.add(Note, "size", "the state is now %s in memory, with %d categories, and %s in %d files",
			Size(state.Bytes), state.Categories, Size(state.Files.Bytes), state.Files.Count)
	case state.Categories > 0:
		k.add(Note, "size", "the state is now %s in memory, with %d categories", Size(state.Bytes), state.Categories)
	}
}

// sizingRate returns the events a second to size for, and how to say it.
func (k *checker) sizingRate() (rate float64, words string) {
	rate = cmp.Or(k.options.Rate, k.rate, assumedRate)
	words = fmt.Sprintf("at %s events/s", Number(roughly(rate)))
	switch {
	case k.options.Rate != 0:
	case k.rate > 0:
		words += " (that of the newest records)"
	default:
		words += " (assumed; give yours with --rate)"
	}
	return rate, words
}

func (k *checker) knowsRate() bool { return k.options.Rate > 0 || k.rate > 0 }

// estimateLogs returns the memory that windows, open events and ids will need, or 0 if the rate is not known.
func (k *checker) estimateLogs(s sampler) (memory float64, err error) {
	rate, atRate := k.sizingRate()
	if memory, err = s.inMemory(rate); err != nil {
		return 0, err
	}
	hasState := k.config.HasState()
	if !hasState {
		k.add(Note, "size", "%s, windows, open events and ids settle at about %s", atRate, sizeOf(memory))
	}
	if hasState || memory > worthFiles {
		sealed, err := k.estimateFiles(s, memory)
		if err != nil {
			return 0, err
		}
		if hasState {
			memory = sealed.memory
			k.checkDisk(sealed.disk)
		}
	}
	if !k.knowsRate() {
		return 0, nil
	}
	return memory, nil
}

// estimateFiles takes the memory that the logs would need without files.
func (k *checker) estimateFiles(s sampler, unsealed float64) (footprint, error) {
	// Labels on few events are the usual case, and labels on all the dearest.
	const fewLabels = 0.01
	rate, atRate := k.sizingRate()
	costs, err := s.inFiles(rate, k.config.State, unsealed)
	if err != nil {
		return footprint{}, err
	}
	lead := "with state.dir and state.store, they would take"
	if k.config.HasState() {
		lead = atRate + ", windows, open events and ids settle at"
	}
	usual := costs.withLabels(fewLabels)
	if !s.hasStream() {
		k.add(Note, "size", "%s %s", lead, usual)
		return usual, nil
	}
	k.add(Note, "size", "%s %s, if 1%% of events get a streamed label", lead, usual)
	k.add(Note, "size", "if every event gets one, that is %s", costs.withLabels(1))
	return usual, nil
}

func (k *checker) checkDisk(need float64) {
	if k.freeDisk == nil || !k.knowsRate() {
		return
	}
	// The files of today's state may be on this disk already.
	if need > float64(*k.freeDisk+k.state.Files.Bytes) {
		k.add(Warning, "size", "state.dir has %s free, so an instance that runs every shard will read part of the state from the store, "+
			"more slowly; give it a disk of %s", Size(*k.freeDisk), sizeOf(need))
	}
}

func (k *checker) checkMemory(logs float64) {
	const useFiles = "add state.dir and state.store to keep windows, open events and ids in files"
	need := max(logs, float64(k.state.Bytes))
	limit := k.config.Limits.Memory
	filesWouldHelp := !k.config.HasState() && logs > need/2
	switch {
	case limit > 0 && need > float64(limit)/2:
		cure := "raise that, shorten windows and horizons, or spread shards over more instances"
		if filesWouldHelp {
			cure += "; or " + useFiles
		}
		k.add(Warning, "size", "an instance stops once its state is over half of limits.memory (%v); %s", limit, cure)
	case limit == 0 && filesWouldHelp && logs > ordinaryMemory:
		k.add(Warning, "size", "the process will need about %s of memory, and Redis as much; %s", sizeOf(2*logs), useFiles)
	}
}

func sizeOf(bytes float64) string { return Size(int64(min(bytes, 1<<62))) }

// roughly rounds to three digits.
func roughly(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return x
}

// Size writes a number of bytes to three digits.
func Size(bytes int64) string {
	size := roughly(float64(bytes))
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	for ; size >= 1000 && len(units) > 1; size /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%s %s", Number(size), units[0])
}
