package main

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/bench/machine"
	"github.com/blaslt/blaslt/internal/chart"
)

var columns = []string{"group", "type", "shape", "GFLOP/s", "share", "best peer", "its GFLOP/s", "ratio"}

func printCells(cells []string) {
	fmt.Printf("%-11s %-9s %-24s %8s %9s  %-32s %11s %6s\n",
		cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6], cells[7])
}

func (r *row) multiplyAdds() float64 {
	p := &r.ours.Problem
	return float64(p.M()) * float64(p.N()) * float64(p.K()) * float64(p.Batch)
}

func (r *row) cells(limits machine.Limits) []string {
	speed := func(e *entry) string { return fmt.Sprintf("%.1f", 2e-9*r.multiplyAdds()/e.seconds) }
	cells := []string{r.group, r.typeName, r.shape, speed(r.ours), r.share(limits), "-", "-", "-"}
	if best := r.best(anyPeer); best != nil {
		copy(cells[5:], []string{best.String(), speed(best), fmt.Sprintf("%.2f", r.ratio(anyPeer))})
	}
	return cells
}

// share compares our time with the longer of the times that arithmetic and memory traffic must take.
func (r *row) share(limits machine.Limits) string {
	if limits.FLOPS == 0 {
		return "-"
	}
	p := &r.ours.Problem
	least, limit := 2*r.multiplyAdds()/limits.FLOPS, "FMA"
	if p.A.Type == abi.F64 {
		least *= 2
	}
	bytes := p.Batch * (p.A.Type.Bytes(p.A.Extent()) + p.B.Type.Bytes(p.B.Extent()) + p.D.Type.Bytes(p.D.Extent()))
	const staysInCache = 4 << 20
	if traffic := float64(bytes) / limits.Bandwidth; bytes > staysInCache && traffic > least {
		least, limit = traffic, "mem"
	}
	return fmt.Sprintf("%.0f%% %s", 100*least/r.ours.seconds, limit)
}

// results is everything that a run found.
type results struct {
	limits  machine.Limits
	rows    []*row
	inexact []string
}

const tableStart, tableEnd = "<!-- make bench: start -->\n", "<!-- make bench: end -->\n"

// updatePage replaces the part of a Markdown page between the two marks, or adds it at the end.
func (all *results) updatePage(path string) error {
	page, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	before, rest, _ := strings.Cut(string(page), tableStart)
	_, after, _ := strings.Cut(rest, tableEnd)
	var text strings.Builder
	line := func(cells ...string) { text.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	text.WriteString(before + tableStart + "\n" + all.limits.String() + ".\n\n")
	line("figure", "measured", "goal")
	line("---", "---", "---")
	for _, f := range all.summary() {
		line(f.name, f.measured, f.goal)
	}
	text.WriteString("\n")
	line(columns...)
	line("---", "---", "---", "--:", "--:", "---", "--:", "--:")
	for _, r := range all.rows {
		line(r.cells(all.limits)...)
	}
	text.WriteString("\n" + tableEnd + after)
	return os.WriteFile(path, []byte(text.String()), 0o666)
}

func (all *results) savePlot(path string) error {
	plot := chart.Plot{Title: "blaslt on " + all.limits.Processor, Axis: "speed over the best peer"}
	for _, r := range all.rows {
		if ratio := r.ratio(anyPeer); !math.IsNaN(ratio) && r.ours.Problem.Epilogue == abi.EpilogueNone {
			plot.Ratios = append(plot.Ratios, chart.Ratio{Label: r.shape, Series: r.typeName, Value: ratio})
		}
	}
	return plot.Save(path)
}
