package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A figure is one of the project's speed goals beside what was measured.
type figure struct{ name, measured, goal string }

// summary returns the figures whose rows were run.
func (all *results) summary() []figure {
	var figures []figure
	ratios := func(name, goal string, rivals func(*entry) bool, chosen func(*row) bool) {
		if measured := all.describeRatios(rivals, chosen); measured != "" {
			figures = append(figures, figure{name, measured, goal})
		}
	}
	ratios("all rows, over the best peer", "mean 1.0", anyPeer, func(*row) bool { return true })
	ratios("rows of 128³ multiply-adds or more", "least 0.8", anyPeer, func(r *row) bool { return r.multiplyAdds() >= 1<<21 })
	for _, goal := range [][2]string{{"f32", "0.85"}, {"f64", "0.85"}, {"bf16", "0.8"}} {
		typeName, theirs := goal[0], strings.Replace(goal[0], "bf16", "f32", 1)
		ratios(typeName+" at 2048³, over OpenBLAS's "+theirs, goal[1],
			func(e *entry) bool { return byOpenBLAS(e) && e.Problem.A.Type.String() == theirs },
			func(r *row) bool { return r.typeName == typeName && r.shape == "NN 2048x2048x2048" })
	}
	for _, goal := range [][2]string{{"bf16", "1.7"}, {"fp8", "2"}} {
		ratios("decoding in "+goal[0]+", over the best f32", goal[1], inF32,
			func(r *row) bool { return r.group == decoding && r.typeName == goal[0] })
	}
	ratios("int8, over the best f32", "1.3", inF32, func(r *row) bool { return r.typeName == "int8" })
	for _, typeName := range []string{"f32", "bf16"} {
		if bare, fused := all.find(typeName, fusedShape), all.find(typeName+"+gelu", fusedShape); bare != nil && fused != nil {
			figures = append(figures, figure{
				"time added by bias and GELU, " + typeName + " " + fusedShape,
				fmt.Sprintf("%.1f%%", 100*(fused.ours.seconds/bare.ours.seconds-1)), "at most 8%",
			})
		}
	}
	if tiny := all.find("f32", tinyShape); tiny != nil {
		figures = append(figures, figure{"a 16³ product", fmt.Sprintf("%.2f µs", 1e6*tiny.ours.seconds), "under 2 µs"})
	}
	if len(all.inexact) > 0 {
		figures = append(figures, figure{"peers left out as inexact", strings.Join(all.inexact, ", "), "-"})
	}
	return figures
}

// describeRatios gives the geometric mean and the least of the chosen rows' ratios.
func (all *results) describeRatios(rivals func(*entry) bool, chosen func(*row) bool) string {
	var worst *row
	var logs, count float64
	for _, r := range all.rows {
		if ratio := r.ratio(rivals); chosen(r) && !math.IsNaN(ratio) {
			logs, count = logs+math.Log(ratio), count+1
			if worst == nil || ratio < worst.ratio(rivals) {
				worst = r
			}
		}
	}
	switch count {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.2f", worst.ratio(rivals))
	default:
		return fmt.Sprintf("mean %.2f of %.0f rows; least %.2f (%s %s)",
			math.Exp(logs/count), count, worst.ratio(rivals), worst.typeName, worst.shape)
	}
}

func (all *results) find(typeName, shape string) *row {
	if i := slices.IndexFunc(all.rows, func(r *row) bool { return r.typeName == typeName && r.shape == shape }); i >= 0 {
		return all.rows[i]
	}
	return nil
}
