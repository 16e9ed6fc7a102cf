package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// metric is one of a turn's figures.
type metric struct {
	name   string
	of     func(figures) float64
	format func(float64) string
}

var (
	rate        = metric{"rate", func(f figures) float64 { return f.rate }, func(v float64) string { return count(v) + "/s" }}
	seconds     = metric{"time", func(f figures) float64 { return f.seconds }, func(v float64) string { return digits(v) + " s" }}
	cpu         = metric{"CPU", func(f figures) float64 { return f.cpuSeconds }, seconds.format}
	peakMemory  = metric{"peak", func(f figures) float64 { return f.peakBytes }, func(v float64) string { return digits(v/(1<<20)) + " MiB" }}
	stateSize   = metric{"state", func(f figures) float64 { return f.stateBytes }, peakMemory.format}
	redisSize   = metric{"Redis", func(f figures) float64 { return f.redisBytes }, peakMemory.format}
	share       = metric{"share", func(f figures) float64 { return f.share }, func(v float64) string { return digits(100*v) + "%" }}
	bytesEach   = metric{"bytes", peakMemory.of, func(v float64) string { return digits(v) + " bytes" }}
	p50         = metric{"p50", func(f figures) float64 { return f.p50 }, milliseconds}
	p99         = metric{"p99", func(f figures) float64 { return f.p99 }, milliseconds}
	failed      = metric{"failed", func(f figures) float64 { return f.failed }, digits}
	allocations = metric{"allocations", func(f figures) float64 { return f.allocations }, digits}
)

// digits rounds to three significant digits, and writes no exponent.
func digits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func milliseconds(seconds float64) string { return digits(seconds*1000) + " ms" }

func times(ratio float64) string { return digits(ratio) + "×" }

func count(v float64) string {
	switch {
	case v >= 999_500:
		return digits(v/1e6) + "M"
	case v >= 1000:
		return digits(v/1e3) + "k"
	}
	return digits(v)
}

func (m metric) samples(s series) (samples []float64) {
	for _, f := range s.rounds {
		samples = append(samples, m.of(f))
	}
	return samples
}

func (m metric) median(s series) float64 {
	sorted := slices.Sorted(slices.Values(m.samples(s)))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// side is a contender's part of a line.
type side struct {
	Name, Text string
	Median     float64
	Rounds     []float64
}

// line is a line of the table.
type line struct {
	Measure, Metric string
	Ours            side
	Against         *side `json:",omitempty"`
	Ratio           string
}

// section is what one row of the benchmark found, and under what conditions.
type section struct {
	Lines []line
	Note  string
	// Machine and Rounds are kept for each section, since sections may come from different runs.
	Machine string
	Rounds  int
}

func (m metric) side(s series) side {
	return side{s.name, m.format(m.median(s)), m.median(s), m.samples(s)}
}

// report adds a line with a figure of the product's alone.
func (s *section) report(measure string, m metric, ours series) {
	s.Lines = append(s.Lines, line{Measure: measure, Metric: m.name, Ours: m.side(ours)})
}

// compare adds a line with the ratio of two medians.
func (s *section) compare(measure string, m metric, ours, against series) {
	ratio := times(m.median(ours) / m.median(against))
	s.Lines = append(s.Lines, line{Measure: measure, Metric: m.name, Ours: m.side(ours), Against: new(m.side(against)), Ratio: ratio})
}

const resultsFormat = 1

// results gathers the newest section of each row.
type results struct {
	Format   int
	Sections map[string]section
}

func loadResults(path string) (*results, error) {
	r := &results{resultsFormat, map[string]section{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, r); err != nil || r.Format != resultsFormat {
		return nil, fmt.Errorf("%s has no results of format %d; delete it, or choose another -out", path, resultsFormat)
	}
	return r, nil
}

// save writes the figures, the table and the plot to a folder.
func (r *results) save(folder string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "results.json"), text, 0o644),
		os.WriteFile(filepath.Join(folder, "results.md"), []byte(r.markdown()), 0o644),
		os.WriteFile(filepath.Join(folder, "performance.svg"), []byte(r.svg()), 0o644))
}

// inOrder visits the sections in the order of the rows.
func (r *results) inOrder(yield func(string, section) bool) {
	for _, row := range allRows {
		if s, ok := r.Sections[row.name]; ok && !yield(row.name, s) {
			return
		}
	}
}

// log tells a section as soon as it is measured, since the table comes only after the last row.
func (s section) log(log *slog.Logger) {
	for _, l := range s.Lines {
		args := []any{ours, l.Ours.Text}
		if l.Against != nil {
			args = append(args, "against", l.Against.Name+": "+l.Against.Text, "ratio", l.Ratio)
		}
		log.Info(l.Measure, args...)
	}
}

// markdown is the text under "Results" in docs/performance.md.
func (r *results) markdown() string {
	table := []string{"| Measure | streamenc | Against | Ratio |", "|---|---|---|---|"}
	var notes, settings []string
	measuredWith := map[string][]string{}
	for name, s := range r.inOrder {
		for _, l := range s.Lines {
			var against string
			if l.Against != nil {
				against = l.Against.Name + ": " + l.Against.Text
			}
			table = append(table, "| "+strings.Join([]string{l.Measure, l.Ours.Text, against, l.Ratio}, " | ")+" |")
		}
		notes = append(notes, fmt.Sprintf("- `%s`: %s", name, s.Note))
		setting := fmt.Sprintf("%s, as the median of %d rounds", s.Machine, s.Rounds)
		if s.Rounds == 1 {
			setting = s.Machine + ", in one round"
		}
		if measuredWith[setting] == nil {
			settings = append(settings, setting)
		}
		measuredWith[setting] = append(measuredWith[setting], "`"+name+"`")
	}
	if len(settings) > 1 {
		for i, setting := range settings {
			settings[i] += " (" + strings.Join(measuredWith[setting], ", ") + ")"
		}
	}
	return fmt.Sprintf("Measured on %s.\n\n![Each comparison of rates](performance.svg)\n\n%s\n\n%s\n",
		strings.Join(settings, "; and on "), strings.Join(table, "\n"), strings.Join(notes, "\n"))
}
