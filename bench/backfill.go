package main

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fileJob is a workload on files of one format.
type fileJob struct {
	workload
	format fileFormat
	// passed has the hashes of the outputs that were found right. The same bytes need not be read again.
	passed map[uint64]bool
}

func newFileJob(w workload, format fileFormat) fileJob { return fileJob{w, format, map[uint64]bool{}} }

var hashSeed = maphash.MakeSeed()

func hashFile(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	_, err = io.Copy(&hash, file)
	return hash.Sum64(), err
}

func (j fileJob) judge(path string) error {
	hash, err := hashFile(path)
	if err != nil || j.passed[hash] {
		return err
	}
	out := newOutput(j.dataset, j.events, j.columns)
	if err := j.format.read(path, out); err != nil {
		return err
	}
	err = j.check(out)
	j.passed[hash] = err == nil
	return err
}

// onFiles is a contender that adds the job's features to its file.
func (h *harness) onFiles(name string, j fileJob, run func(from, to string) (usage, error)) contender {
	return contender{name: name, turn: func() (figures, error) {
		from, err := h.dataFile(j.dataset, j.events, j.format)
		if err != nil {
			return figures{}, err
		}
		to := h.path("encoded" + j.format.extension())
		defer os.Remove(to)
		used, err := run(from, to)
		if err != nil {
			return figures{}, err
		}
		return figures{rate: float64(j.events) / used.seconds, seconds: used.seconds, cpuSeconds: used.cpuSeconds, peakBytes: used.peakBytes}, j.judge(to)
	}}
}

// backfill runs the product, by a command that ends in its binary.
func (h *harness) backfill(name string, j fileJob, command ...string) contender {
	config, err := h.write(".yaml", j.config)
	command = append(command, "backfill", "-c", config)
	if j.labels != nil {
		labels, labelErr := h.write(".csv", j.labels.csv(j.dataset, j.events))
		command = append(command, j.backfillFlags(labels)...)
		err = errors.Join(err, labelErr)
	}
	return h.onFiles(name, j, func(from, to string) (usage, error) {
		if err != nil {
			return usage{}, err
		}
		return h.run(slices.Concat(command, []string{"-i", from, "-o", to})...)
	})
}

// python runs a script of bench/python. Its time is the one that it prints,
// which leaves out the start of Python and the imports.
func (h *harness) python(name, script string, j fileJob) contender {
	return h.onFiles(name, j, func(from, to string) (usage, error) {
		used, err := h.run(filepath.Join(h.peers, "python", "bin", "python"), "-B", filepath.Join(h.root, "bench", "python", script), from, to)
		if err == nil {
			used.seconds, err = strconv.ParseFloat(strings.TrimSpace(used.stdout), 64)
		}
		return used, err
	})
}

// checkWholeTablePrior is for category_encoders, whose prior is the mean of all labels, later ones included.
func checkWholeTablePrior(o *output) error {
	var sum float64
	for i := range o.count {
		sum += o.payment(i).label()
	}
	return o.checkMeansToward(func(_, _ float64) float64 { return sum / float64(o.count) })
}

// compareOnFiles adds the first series' rate and memory, against the second's if there is one.
func (s *section) compareOnFiles(measure string, all []series) {
	if len(all) == 1 {
		s.report(measure+", rows/s", rate, all[0])
		s.report(measure+", peak memory", peakMemory, all[0])
		return
	}
	s.compare(measure+", rows/s", rate, all[0], all[1])
	s.compare(measure+", peak memory", peakMemory, all[0], all[1])
	for _, peer := range all[2:] {
		s.compare(measure+", rows/s", rate, all[0], peer)
		s.Note += fmt.Sprintf(" %s peaks at %s.", peer.name, peakMemory.format(peakMemory.median(peer)))
	}
}

// meansRow sets the four means against Polars.
func meansRow(choose func(*harness) workload, format fileFormat) func(*harness) (section, error) {
	return func(h *harness) (section, error) {
		j := newFileJob(choose(h), format)
		contenders := []contender{h.backfill(ours, j, h.current().binary())}
		if h.peers != "" {
			contenders = append(contenders, h.python("Polars", "with_polars.py", j))
		}
		all, err := h.interleave(contenders...)
		if err != nil {
			return section{}, err
		}
		s := section{Note: j.describe() + "."}
		s.compareOnFiles(fmt.Sprintf("Backfill, 4 means, %s categories, %s", count(float64(j.categoriesIn(j.events))), format.name), all)
		return s, nil
	}
}

// librariesRow sets the four means against the slower peers, which run once and on fewer rows.
func librariesRow(h *harness) (section, error) {
	w := h.means()
	contenders := []contender{h.backfill(ours, newFileJob(w, csvFormat), h.current().binary())}
	s := section{Note: w.describe() + "."}
	if h.peers != "" {
		wholeTable := w.first(h.events / 25)
		wholeTable.check = checkWholeTablePrior
		for _, peer := range []contender{
			h.python("DuckDB", "with_duckdb.py", newFileJob(w.first(h.events/5), csvFormat)),
			h.python("category_encoders", "with_category_encoders.py", newFileJob(wholeTable, csvFormat)),
			h.python("River", "with_river.py", newFileJob(w.first(h.events/25), csvFormat)),
		} {
			peer.once = true
			contenders = append(contenders, peer)
		}
		s.Note += fmt.Sprintf(" The peers run once: DuckDB on the first %s, and the others on the first %s.", count(float64(h.events/5)), count(float64(h.events/25)))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s.compareOnFiles("Backfill, 4 means, CSV", all)
	return s, nil
}

// alsoAsFirst adds to a check that every value agrees with that in the first output to pass it.
func alsoAsFirst(check func(*output) error) func(*output) error {
	var first *output
	return func(o *output) error {
		if err := check(o); err != nil {
			return err
		}
		if first == nil {
			first = o
		}
		return o.checkAgainst(first)
	}
}

func windowsRow(h *harness) (section, error) {
	w, err := h.windows()
	if err != nil {
		return section{}, err
	}
	w.check = alsoAsFirst(w.check)
	j := newFileJob(w, w.parquet)
	contenders := []contender{h.backfill(ours, j, h.current().binary())}
	if h.peers != "" {
		contenders = append(contenders, h.python("Polars", "windows_polars.py", j), h.python("DuckDB", "windows_duckdb.py", j))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	if len(all) == 3 && rate.median(all[2]) > rate.median(all[1]) {
		all[1], all[2] = all[2], all[1]
	}
	s := section{Note: fmt.Sprintf("%s, and %d features, in Parquet.", w.describeCards(), len(w.columns))}
	s.compareOnFiles("Backfill, card-fraud windows", all)
	return s, nil
}
