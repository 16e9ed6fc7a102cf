package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"fixed": fixed, "number": number, "percent": percent, "count": count, "shown": shown, "compact": compact, "finite": finite,
		"signed": func(v float64) string { return strings.Replace(format("%+.3f", v), "-0.000", "+0.000", 1) },
		"some": func(pages []*page, continuous bool) bool {
			return slices.ContainsFunc(pages, func(p *page) bool { return p.Continuous() == continuous })
		},
		"style": func() template.CSS { return template.CSS(pageCSS) },
	}).Parse(pageHTML))
)

const (
	// notableLeak is the gap in rank that gets pointed out.
	notableLeak = 0.02
	// notableGain is the share of the loss that makes another smoothing worth having.
	notableGain = 0.001
)

// page is one target's report, laid out. The file has them one after another.
type page struct {
	*Report
	// Anchor starts the ids of its parts.
	Anchor string
	// Ranks is the scale that the overview's rows share, and Chance the rank of a useless feature.
	Ranks  axis
	Chance float64
	// Cards are in order of strictly prior rank. Leakiest is nil if no leak is notable.
	Cards    []card
	Leakiest *Feature
}

type card struct {
	Feature
	Leaks                                 bool
	CalibrationPlot, UnseenPlot, LossPlot *plot
	// Bars is the scale of the riskiest categories.
	Bars   axis
	Advice string
}

func (r *Report) writePage(w io.Writer) error {
	pages := []*page{r.layOut("")}
	for i, other := range r.Others {
		pages = append(pages, other.layOut(fmt.Sprintf("target-%d-", i+1)))
	}
	return pageTemplate.Execute(w, pages)
}

func (r *Report) layOut(anchor string) *page {
	p := page{Report: r, Anchor: anchor, Ranks: axis{from: 14, to: 246}, Chance: 0.5}
	if r.Continuous() {
		p.Chance = 0
	}
	ranks := []float64{p.Chance, p.Chance + 0.1}
	for _, f := range r.Features {
		ranks = append(ranks, f.Prior.Rank, f.Naive.Rank)
		p.Cards = append(p.Cards, r.card(f))
		if f.Leak() >= notableLeak && (p.Leakiest == nil || f.Leak() > p.Leakiest.Leak()) {
			p.Leakiest = &f
		}
	}
	p.Ranks.cover(compact, ranks...)
	slices.SortStableFunc(p.Cards, func(a, b card) int { return cmp.Compare(b.merit(), a.merit()) })
	return &p
}

// merit orders the cards. A flat feature's rank is chance, so it goes last.
func (c card) merit() float64 {
	if c.Flat != "" {
		return math.NaN()
	}
	return c.Prior.Rank
}

// Continuous says whether the outcome is an amount, not a share.
func (r *Report) Continuous() bool { return r.Target.Type == encoder.Continuous }

// Outcome spells a mean of the outcome.
func (p *page) Outcome(v float64) string {
	if p.Continuous() {
		return number(v)
	}
	return percent(v)
}

// Span says which times the rows cover.
func (p *page) Span() string {
	layout := time.DateOnly
	if p.To-p.From < (48 * time.Hour).Microseconds() {
		layout = "2006-01-02 15:04 UTC"
	}
	return time.UnixMicro(p.From).UTC().Format(layout) + " to " + time.UnixMicro(p.To).UTC().Format(layout)
}

// Known says when a label becomes known.
func (p *page) Known() string {
	switch t := p.Target; {
	case t.Stream != nil:
		return "as they arrive, up to " + duration(t.Stream.Horizon) + " later"
	case t.KnownAt != "":
		return "at " + t.KnownAt
	case t.Delay > 0:
		return duration(t.Delay) + " after their event"
	}
	return "at once"
}

// Gain is the share of the baseline's loss that a loss saves.
func (p *page) Gain(loss float64) string { return format("%+.1f%%", 100*(1-loss/p.Baseline)) }

// Recipe describes the feature in a config's words.
func (c card) Recipe() string {
	f := c.Spec
	if f.Expr != "" {
		return f.Expr
	}
	text := string(f.Kind.OrDefault())
	if of := cmp.Or(f.Of, f.Field); of != "" {
		text += " of " + of
	}
	if f.Q > 0 {
		text += format(" at %g", f.Q)
	}
	if f.Label != nil {
		text += format(" = %g", *f.Label)
	}
	parts := []string{text + " by " + cmp.Or(strings.Join(f.By, ", "), "nothing")}
	for _, option := range [][2]string{
		{"read by", strings.Join(f.ReadBy, ", ")}, {"where", f.Where},
		{"window", duration(f.Window)}, {"half-life", duration(f.HalfLife)}, {"forget after", duration(f.ForgetAfter)},
		{"offset", duration(f.Offset)}, {"prior", f.Parent},
	} {
		if option[1] != "" {
			parts = append(parts, option[0]+" "+option[1])
		}
	}
	return strings.Join(parts, " · ")
}

func (r *Report) card(f Feature) card {
	c := card{Feature: f, Leaks: f.Leak() >= notableLeak, CalibrationPlot: r.calibrationPlot(f), UnseenPlot: r.unseenPlot(f)}
	c.Bars = axis{low: min(0, r.Mean), high: r.Mean, to: 100}
	for _, category := range f.Riskiest {
		c.Bars.low = min(c.Bars.low, category.Shrunk)
		c.Bars.high = max(c.Bars.high, category.Shrunk)
	}
	if c.Bars.low == c.Bars.high {
		c.Bars.high += max(1, math.Abs(c.Bars.high))
	}
	if !f.Predicts {
		return c
	}
	c.LossPlot = r.lossPlot(f)
	switch gain := 1 - f.Best.Y/f.Prior.Loss; {
	case f.Flat != "":
		return c
	case f.Best.X == slices.Max(smoothings) && gain >= notableGain:
		c.Advice = "The most smoothing does best: the categories add little to the prior."
	case gain >= notableGain:
		c.Advice = fmt.Sprintf("Smoothing %s would lower the loss by %s.", f.BestSmoothing(), percent(gain))
	default:
		c.Advice = fmt.Sprintf("Keep it: no other smoothing lowers the loss by %s.", percent(notableGain))
	}
	if f.Best.Y > r.Baseline && f.Spec.Window > 0 && f.Spec.Prior == nil && f.Spec.Parent == "" {
		c.Advice += " The window applies to the running prior too; try a steadier prior."
	}
	return c
}

func (r *Report) calibrationPlot(f Feature) *plot {
	outcomeTick := percentTick
	if r.Continuous() {
		outcomeTick = compact
	}
	// Other features are on another scale when naive: a count over the whole table is larger.
	if !f.Predicts {
		p := newPlot("Outcome by value", "feature", "observed")
		xs, ys := split(f.Prior.Calibration...)
		p.X.cover(compact, xs...)
		p.Y.cover(outcomeTick, append(ys, r.Mean)...)
		p.line("guide", Point{p.X.low, r.Mean}, Point{p.X.high, r.Mean})
		p.line("prior", f.Prior.Calibration...)
		p.dots("prior", f.Prior.Calibration...)
		return p
	}
	p := newPlot("Calibration", "predicted", "observed")
	values := slices.Concat(split(slices.Concat(f.Prior.Calibration, f.Naive.Calibration)...))
	p.X.cover(outcomeTick, values...)
	p.Y.cover(outcomeTick, values...)
	p.line("guide", Point{p.X.low, p.X.low}, Point{p.X.high, p.X.high})
	p.line("naive", f.Naive.Calibration...)
	p.dots("naive", f.Naive.Calibration...)
	p.line("prior", f.Prior.Calibration...)
	p.dots("prior", f.Prior.Calibration...)
	return p
}

func (r *Report) unseenPlot(f Feature) *plot {
	p := newPlot("Unseen categories", "row", "share of rows")
	if f.Spec.Expr != "" {
		p.Title = "Null values"
	}
	if r.Timed {
		p.X.Title = "event time"
		p.X.coverTimes(r.From, r.To)
	} else {
		p.X.cover(compact, float64(r.From), float64(r.To))
	}
	points := f.UnseenOverTime
	_, ys := split(points...)
	p.Y.cover(percentTick, append(ys, 0, 0.01)...)
	p.line("area", slices.Concat([]Point{{points[0].X, 0}}, points, []Point{{points[len(points)-1].X, 0}})...)
	p.line("prior", points...)
	return p
}

func (r *Report) lossPlot(f Feature) *plot {
	p := newPlot("Loss by smoothing", "smoothing", r.LossName())
	p.X.low = slices.Min(smoothings)
	p.X.high = slices.Max(smoothings)
	p.X.logarithmic = true
	for i := 0; i < len(smoothings); i += 3 { // the powers of ten
		p.X.mark(smoothings[i], compact(smoothings[i]))
	}
	_, ys := split(f.Smoothings...)
	p.Y.cover(compact, append(ys, f.Prior.Loss, r.Baseline)...)
	p.line("guide", Point{p.X.low, r.Baseline}, Point{p.X.high, r.Baseline})
	p.line("prior", f.Smoothings...)
	// A smoothing beyond the axis, such as 0, is drawn at its end. Auto has no place.
	if !f.Spec.Auto {
		set := Point{f.Spec.Smoothing, f.Prior.Loss}
		p.dots("set", set)
		if f.isAtBest() {
			p.dots("best", set)
		}
	}
	if !f.isAtBest() {
		p.dots("best", f.Best)
	}
	return p
}
