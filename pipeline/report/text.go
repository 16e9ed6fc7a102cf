package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/streamenc/streamenc/encoder"
)

// undefined stands for a figure that does not apply, or that the data cannot give.
const undefined = "-"

// WriteSummary writes the scores for a terminal, as a table for each target. Those after the first have a heading.
func (r *Report) WriteSummary(w io.Writer) error {
	if err := r.writeTable(w); err != nil {
		return err
	}
	for _, other := range r.Others {
		if _, err := fmt.Fprintf(w, "\nAgainst %s:\n", shown(other.Target.Name)); err != nil {
			return err
		}
		if err := other.writeTable(w); err != nil {
			return err
		}
	}
	return nil
}

// AllWarnings returns the report's own, and then those of the other targets, each with its name.
func (r *Report) AllWarnings() []string {
	all := slices.Clone(r.Warnings)
	for _, other := range r.Others {
		for _, warning := range other.Warnings {
			all = append(all, fmt.Sprintf("Against %s: %s", shown(other.Target.Name), warning))
		}
	}
	return all
}

func (r *Report) writeTable(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "FEATURE\t%s\tNAIVE\t%s\tNAIVE\tBEST SMOOTHING\n", strings.ToUpper(r.RankName()), strings.ToUpper(r.LossName()))
	for _, f := range r.Features {
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", shown(f.Name), fixed(f.Prior.Rank), fixed(f.Naive.Rank), number(f.Prior.Loss), number(f.Naive.Loss), f.BestSmoothing())
	}
	fmt.Fprintf(&text, "(running mean)\t-\t-\t%s\t-\t-\n", number(r.Baseline))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// RankName says what [Score.Rank] is.
func (r *Report) RankName() string {
	if r.Target.Type == encoder.Continuous {
		return "Spearman"
	}
	return "AUC"
}

// LossName says what [Score.Loss] is.
func (r *Report) LossName() string {
	if r.Target.Type == encoder.Continuous {
		return "RMSE"
	}
	return "log loss"
}

// Smoothing names the one in the config.
func (f Feature) Smoothing() string {
	switch {
	case !f.Predicts:
		return undefined
	case f.Spec.Auto:
		return "auto"
	}
	return format("%g", f.Spec.Smoothing)
}

// BestSmoothing names the smoothing with the lowest loss. The config's wins a tie.
func (f Feature) BestSmoothing() string {
	if !f.Predicts || f.isAtBest() {
		return f.Smoothing()
	}
	return format("%g", f.Best.X)
}

// isAtBest allows for rounding, as the two losses are added up in different orders.
func (f Feature) isAtBest() bool { return f.Prior.Loss <= f.Best.Y*(1+1e-9) }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func format(layout string, v float64) string {
	if !finite(v) {
		return undefined
	}
	return fmt.Sprintf(layout, v)
}

func fixed(v float64) string { return format("%.3f", v) }

// number gives four digits, or all those before the point.
func number(v float64) string {
	if size := math.Abs(v); size >= 1000 && size < 1e12 {
		return format("%.0f", v)
	}
	return format("%#.4g", v)
}

func percent(v float64) string {
	if v > 0 && v < 0.01 {
		return format("%.2g%%", 100*v)
	}
	return format("%.1f%%", 100*v)
}

// compact labels a tick.
func compact(v float64) string {
	switch size := math.Abs(v); {
	case size == 0:
		return "0"
	case size >= 1e6 && size < 1e10:
		return format("%.6gM", v/1e6)
	case size >= 1e4 && size < 1e6:
		return format("%.6gk", v/1e3)
	}
	return format("%.6g", v)
}

func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// duration spells a duration as a config would.
func duration(d time.Duration) (text string) {
	names := []string{"d", "h", "m", "s", "ms", "us"}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond} {
		if d >= unit {
			text += fmt.Sprint(int64(d/unit), names[i])
			d %= unit
		}
	}
	return text
}

// shown cuts the user's text to a readable length, and replaces what cannot be printed.
func shown(text string) string {
	const most = 80
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text))
	if len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return string(runes)
}
