package main

import (
	"fmt"
	"html"
	"strings"
)

// The plot's layout, in pixels.
const (
	plotWidth  = 860
	margin     = 16
	longestBar = 460
	barHeight  = 14
	pairHeight = 62
)

// svg draws a pair of bars for each comparison of rates, each pair to its own scale.
func (r *results) svg() string {
	var body strings.Builder
	y := margin
	for _, s := range r.inOrder {
		for _, l := range s.Lines {
			if l.Against == nil || l.Metric != rate.name {
				continue
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s: %s</text>`+"\n", margin, y+12, html.EscapeString(l.Measure), l.Ratio)
			for i, bar := range []side{l.Ours, *l.Against} {
				top, width := y+18+i*(barHeight+2), longestBar*bar.Median/max(l.Ours.Median, l.Against.Median)
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", margin, top, width, barHeight, [...]string{"#1f6feb", "#9aa4af"}[i])
				fmt.Fprintf(&body, `<text x="%.1f" y="%d" font-size="12">%s, %s</text>`+"\n", margin+width+6, top+11, bar.Text, html.EscapeString(bar.Name))
			}
			y += pairHeight
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>streamenc against its peers</title>
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, plotWidth, y+margin/2, &body)
}
