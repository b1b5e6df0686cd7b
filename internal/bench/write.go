package bench

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/blaslt/blaslt/internal/chart"
)

// WriteJSON writes the whole report.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func figure(x float64, format byte, digits int) string {
	if x == 0 {
		return ""
	}
	return strconv.FormatFloat(x, format, digits, 64)
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

// WriteCSV writes a row for each result.
func (r *Report) WriteCSV(out io.Writer) error {
	rows := [][]string{{"problem", "backend", "route", "status", "seconds", "gflops", "ratio", "reason"}}
	for _, x := range r.Results {
		rows = append(rows, []string{
			x.Problem, x.Backend, x.Route, string(x.Status),
			figure(x.Seconds, 'g', 5), figure(x.GFLOPS, 'f', 3), figure(x.Ratio, 'f', 3), oneLine(x.Reason),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// WriteTable writes the report for a person to read.
func (r *Report) WriteTable(out io.Writer) error {
	var text strings.Builder
	ratio := func(cell string) string {
		if r.Baseline == "" {
			return ""
		}
		return cell + "\t"
	}
	fmt.Fprintf(&text, "%s\n\nproblem\tbackend\troute\tµs\tGFLOP/s\t%scheck\n", strings.Join(r.Hardware, "\n"), ratio("ratio"))
	for _, x := range r.Results {
		check := strings.TrimSuffix(string(x.Status)+": "+oneLine(x.Reason), ": ")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s%s\n", x.Problem, x.Backend, x.Route,
			figure(x.Seconds*1e6, 'f', 1), figure(x.GFLOPS, 'f', 1), ratio(figure(x.Ratio, 'f', 2)), check)
	}
	if len(r.Summary) > 0 {
		fmt.Fprintf(&text, "\nspeed over %s\tproblems\tgeometric mean\tminimum\tat\n", r.Baseline)
	}
	for _, s := range r.Summary {
		fmt.Fprintf(&text, "%s\t%d\t%.3f\t%.3f\t%s\n", s.Backend, s.Problems, s.GeometricMean, s.Minimum, s.MinimumProblem)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, text.String())
	return cmp.Or(err, table.Flush())
}

// Plot draws the ratios or, when there are none, the speeds.
func (r *Report) Plot(path string) error {
	plot := chart.Plot{Title: strings.Join(r.Hardware, "\n"), Axis: "speed over 1 GFLOP/s"}
	if len(r.Summary) > 0 {
		plot.Axis = "speed over " + r.Baseline
	}
	for _, x := range r.Results {
		value := x.GFLOPS
		if len(r.Summary) > 0 {
			value = x.Ratio
		}
		if value > 0 && (len(r.Summary) == 0 || x.Backend != r.Baseline) {
			plot.Ratios = append(plot.Ratios, chart.Ratio{Label: x.Problem, Series: x.Backend, Value: value})
		}
	}
	return plot.Save(path)
}
