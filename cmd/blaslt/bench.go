package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/internal/bench"
)

type benchCommand struct {
	Problems []string      `arg:"" optional:"" name:"problem" help:"A problem, as in: bf16 TN 4096x16x4096. A line of the log or the name of a file will do too."`
	File     []string      `short:"f" sep:"none" placeholder:"FILE" help:"Read problems from a list, a saved profile or a log; - is standard input."`
	Backend  []string      `short:"b" placeholder:"NAME" help:"Compare these, with the last as the baseline: cpu, cpu:ISA, cuda, ptx, nvidia. The default is all that can run."`
	Format   string        `enum:"table,csv,json" default:"table" help:"One of ${enum}."`
	Plot     string        `type:"path" placeholder:"FILE" help:"Also draw a plot, as .svg, .png or .pdf."`
	Time     time.Duration `placeholder:"200ms" help:"How long to time each problem on each backend. The default is 200ms on a CPU and 20ms on a GPU."`
}

func (c *benchCommand) Validate() error {
	switch {
	case c.Time < 0:
		return errors.New("--time cannot be negative")
	case c.Plot != "" && !slices.Contains([]string{".svg", ".png", ".pdf"}, strings.ToLower(filepath.Ext(c.Plot))):
		return errors.New("--plot needs a name that ends in .svg, .png or .pdf")
	}
	return checkWritable(c.Plot)
}

func (c *benchCommand) Run() error {
	problems, err := c.problems()
	if err != nil {
		return err
	}
	contestants, err := bench.Contestants(c.Backend)
	if err != nil {
		return err
	}
	report := bench.NewReport(contestants)
	progress := progressbar.NewOptions(len(problems), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(20), progressbar.OptionThrottle(time.Second/2),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))
	for _, p := range problems {
		report.Add(bench.Measure(p, contestants, c.Time))
		_ = progress.Add(1) // the results matter more than a closed stderr
	}

	write := map[string]func(io.Writer) error{"table": report.WriteTable, "csv": report.WriteCSV, "json": report.WriteJSON}[c.Format]
	if err = write(os.Stdout); err == nil && c.Plot != "" {
		err = report.Plot(c.Plot)
	}
	return errors.Join(err, verdict(report))
}

func verdict(report *bench.Report) error {
	count := map[bench.Status]int{}
	for _, result := range report.Results {
		count[result.Status]++
	}
	switch {
	case count[bench.Wrong]+count[bench.Failed] > 0:
		return fmt.Errorf("of the results, %d wrong and %d failed", count[bench.Wrong], count[bench.Failed])
	case count[bench.OK] == 0:
		return errors.New("every problem was refused")
	}
	return nil
}

func (c *benchCommand) problems() ([]backend.Problem, error) {
	var all bench.Set
	files, words := slices.Clone(c.File), []string(nil)
	for _, argument := range c.Problems {
		if namesFile(argument) {
			files = append(files, argument)
		} else {
			words = append(words, argument)
		}
	}
	for _, text := range joinWords(words) {
		p, found, err := bench.ParseLine(text)
		if !found {
			return nil, errors.Join(fmt.Errorf("%q is neither a problem nor a file", text), err)
		}
		all.Add(p)
	}
	for _, name := range files {
		if err := readProblems(&all, name); err != nil {
			return nil, err
		}
	}
	if len(all.Problems) == 0 {
		return nil, errors.New("there is no problem to time; try: blaslt bench bf16 TN 4096x16x4096")
	}
	return all.Problems, nil
}

func namesFile(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir()
}

func readProblems(into *bench.Set, name string) error {
	if name == "-" {
		return into.Read("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return into.Read(name, file)
}

var problemSize = regexp.MustCompile(`(?i)\d[x×]\d`)

// joinWords puts together the problems that the shell has split. One ends after its size and its settings.
func joinWords(words []string) (texts []string) {
	for _, word := range words {
		last := len(texts) - 1
		first, _, _ := strings.Cut(word, " ")
		if last >= 0 && (strings.Contains(first, "=") || !problemSize.MatchString(texts[last])) {
			texts[last] += " " + word
		} else {
			texts = append(texts, word)
		}
	}
	return texts
}
