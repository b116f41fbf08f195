package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's geometry, in pixels.
const (
	panelWidth  = 300
	labelWidth  = 85
	longestBar  = 160
	barHeight   = 16
	groupHeight = 2*barHeight + 14
	chartTop    = 70

	stockColor = "#8c959f"
	batonColor = "#0969da"
)

var charted = []struct {
	measure measure
	title   string
}{
	{updating.cpu(), "CPU seconds for one update"},
	{joining.cpu(), "CPU seconds for 50 joining nodes"},
	{memory, "Peak memory, MiB"},
}

// chart draws a panel for each charted measure, with a pair of bars for each
// cluster size. It has its own background, to be legible on a dark page too.
func chart(rows []row) string {
	var settings []string
	for _, r := range rows {
		if r.measure == cpuPerNode {
			settings = append(settings, r.setting)
		}
	}
	var svg strings.Builder
	text := func(x, y int, style, words string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, html.EscapeString(words))
	}
	bar := func(x, y, length int, color, label string) {
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x, y, length, barHeight-2, color)
		text(x+length+5, y+barHeight-5, "", label)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328" role="img">
<title>The stock DaemonSet controller and Baton, by cluster size. Shorter is better.</title>
<rect width="100%%" height="100%%" fill="white"/>
`, len(charted)*panelWidth+10, chartTop+len(settings)*groupHeight)
	bar(10, 12, barHeight, stockColor, "Stock controller")
	bar(150, 12, barHeight, batonColor, "Baton")

	for i, panel := range charted {
		left := 10 + i*panelWidth
		text(left, chartTop-14, ` font-weight="bold"`, panel.title)
		shown := slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
			// The comparison with the bare program repeats Baton's figure, without the stock one.
			return r.measure != panel.measure || math.IsNaN(r.stock) || !slices.Contains(settings, r.setting)
		})
		var largest float64
		for _, r := range shown {
			largest = max(largest, r.stock, r.baton)
		}
		for j, r := range shown {
			top := chartTop + j*groupHeight
			text(left, top+barHeight+3, "", r.setting)
			bar(left+labelWidth, top, max(1, int(r.stock/largest*longestBar)), stockColor, rounded(r.stock))
			bar(left+labelWidth, top+barHeight, max(1, int(r.baton/largest*longestBar)), batonColor, rounded(r.baton))
		}
	}
	return svg.String() + "</svg>\n"
}
