package chart

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSaveKeepsLabelsAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.svg")
	plot := Plot{Title: "speed", Ratios: []Ratio{{"64x64x64", "f32", 0.7}, {"<b>&", "bf16", 3}}}
	if err := plot.Save(path); err != nil {
		t.Fatal(err)
	}
	svg, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"64x64x64", "&lt;b&gt;&amp;", "bf16", ">1×<"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the plot lacks %q", want)
		}
	}
}

func TestSaveRefusesWhatALogarithmicAxisCannotShow(t *testing.T) {
	for _, ratios := range [][]Ratio{nil, {{Value: 0}}, {{Value: math.NaN()}}, {{Value: math.Inf(1)}}} {
		if (Plot{Ratios: ratios}).Save(filepath.Join(t.TempDir(), "plot.svg")) == nil {
			t.Errorf("%v was plotted", ratios)
		}
	}
}
