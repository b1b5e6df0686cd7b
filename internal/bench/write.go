package bench

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/blaslt/blaslt/backend"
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

// plain keeps a report's text, which may come from a file, from steering the terminal or the columns.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, oneLine(text))
}

func (r *Report) heading() (lines []string) {
	for _, line := range slices.Concat(r.Hardware, r.Conditions) {
		lines = append(lines, plain(line))
	}
	return lines
}

// WriteTable writes the report for a person to read. Its summary counts the ratios under a bar.
func (r *Report) WriteTable(out io.Writer, bar float64) error {
	rows := [][]string{{"problem", "backend", "route", "µs", "GFLOP/s", "ratio", "check"}}
	for _, x := range r.Results {
		rows = append(rows, []string{
			x.Problem, x.Backend, x.Route, figure(x.Seconds*1e6, 'f', 1), figure(x.GFLOPS, 'f', 1), figure(x.Ratio, 'f', 2),
			strings.TrimSuffix(string(x.Status)+": "+x.Reason, ": "),
		})
	}
	for i := 0; i < len(rows) && r.Baseline == ""; i++ {
		rows[i] = slices.Delete(rows[i], 5, 6)
	}
	if summary := r.summaryRows(bar); summary != nil {
		rows = append(append(rows, nil), summary...)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, strings.Join(r.heading(), "\n")+"\n\n"+joinCells(rows, plain, "", "\t", ""))
	return cmp.Or(err, table.Flush())
}

// WriteMarkdown writes the summary, for a page of figures.
func (r *Report) WriteMarkdown(out io.Writer, bar float64) error {
	rows := r.summaryRows(bar)
	if rows == nil {
		return errors.New("there is no ratio to sum up")
	}
	rows = slices.Insert(rows, 1, []string{"---", "--:", "--:", "--:", "--:", "---"})
	escaper := strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`")
	cell := func(text string) string { return escaper.Replace(strings.TrimSpace(plain(text))) }
	_, err := io.WriteString(out, cell(strings.Join(r.heading(), "; "))+".\n\n"+joinCells(rows, cell, "| ", " | ", " |"))
	return err
}

func joinCells(rows [][]string, escape func(string) string, before, between, after string) string {
	var text strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		text.WriteString(before + strings.Join(cells, between) + after + "\n")
	}
	return text.String()
}

// Plot draws the ratios or, when there are none, the speeds. Each group has a row. One contestant's ratios get a mark
// for each type, and a row for each shape where there are no groups.
func (r *Report) Plot(path string) error {
	machines := slices.DeleteFunc(slices.Clone(r.Hardware), func(line string) bool { return strings.HasPrefix(line, peerLine) })
	plot := chart.Plot{Title: strings.TrimSpace(strings.Join(machines, "\n") + "\n" + strings.Join(r.Conditions, "; ")), Axis: "speed over 1 GFLOP/s"}
	if len(r.Summary) > 0 {
		plot.Axis = "speed over " + r.Baseline
	}
	for _, x := range r.Results {
		mark := chart.Ratio{Series: x.Backend, Value: x.GFLOPS}
		if len(r.Summary) > 0 {
			mark.Value = x.Ratio
		}
		if p, err := backend.Parse(x.Problem); err == nil && len(r.Summary) == 1 {
			mark.Label, mark.Series = cmp.Or(x.Group, shapeName(&p)), typeName(&p)
		} else {
			mark.Label = cmp.Or(x.Group, x.Problem)
		}
		if mark.Value > 0 && (len(r.Summary) == 0 || x.Backend != r.Baseline) {
			plot.Ratios = append(plot.Ratios, mark)
		}
	}
	return plot.Save(path)
}
