package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// fileJob is a contender that adds the four means to a file of so many payments.
func (h *harness) fileJob(name string, format fileFormat, events int, check func(*output) error, run func(from, to string) (usage, error)) contender {
	return contender{name: name, turn: func() (figures, error) {
		from, err := h.dataFile(h.payments(), events, format)
		if err != nil {
			return figures{}, err
		}
		to := h.path("encoded" + format.extension())
		defer os.Remove(to)
		used, err := run(from, to)
		if err != nil {
			return figures{}, err
		}
		out := newOutput(h.payments(), events, means)
		if err := format.read(to, out); err != nil {
			return figures{}, err
		}
		return figures{rate: float64(events) / used.seconds, seconds: used.seconds, cpuSeconds: used.cpuSeconds, peakBytes: used.peakBytes}, check(out)
	}}
}

// pythonJob runs a script of bench/python. Its time is the one that it prints,
// which leaves out the start of Python and the imports.
func (h *harness) pythonJob(name, script string, format fileFormat, events int, check func(*output) error) contender {
	return h.fileJob(name, format, events, check, func(from, to string) (usage, error) {
		used, err := h.run(filepath.Join(h.peers, "python", "bin", "python"), "-B", filepath.Join("bench", "python", script), from, to)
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

func backfillRow(h *harness, format fileFormat) (section, error) {
	config, err := h.write(".yaml", plainWorkload)
	if err != nil {
		return section{}, err
	}
	check := (*output).checkMeans
	contenders := []contender{h.fileJob(ours, format, h.events, check, func(from, to string) (usage, error) {
		return h.run(h.current().binary(), "backfill", "-c", config, "-i", from, "-o", to)
	})}
	s := section{Note: describe(h.payments(), h.events) + "."}
	if h.peers != "" {
		contenders = append(contenders,
			h.pythonJob("Polars", "with_polars.py", format, h.events, check),
			h.pythonJob("DuckDB", "with_duckdb.py", format, h.events/5, check))
		s.Note += fmt.Sprintf(" DuckDB runs once, on the first %s.", count(float64(h.events/5)))
	}
	if h.peers != "" && format.name == csvFormat.name {
		contenders = append(contenders,
			h.pythonJob("category_encoders", "with_category_encoders.py", format, h.events/25, checkWholeTablePrior),
			h.pythonJob("River", "with_river.py", format, h.events/25, check))
		s.Note += fmt.Sprintf(" category_encoders and River run once, on the first %s.", count(float64(h.events/25)))
	}
	for i := 2; i < len(contenders); i++ {
		contenders[i].once = true
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	measure := fmt.Sprintf("Backfill, %s to %[1]s, ", format.name)
	if h.peers == "" {
		s.report(measure+"rows/s", rate, all[0])
		s.report(measure+"peak memory", peakMemory, all[0])
		return s, nil
	}
	s.compare(measure+"rows/s", rate, all[0], all[1])
	s.compare(measure+"peak memory", peakMemory, all[0], all[1])
	for _, peer := range all[2:] {
		s.compare(measure+"rows/s", rate, all[0], peer)
		s.Note += fmt.Sprintf(" %s peaks at %s.", peer.name, peakMemory.format(peakMemory.median(peer)))
	}
	return s, nil
}
