package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/blaslt/blaslt/internal/bench"
)

type benchCommand struct {
	Problems []string       `arg:"" optional:"" name:"problem" help:"A problem, as in: bf16 TN 4096x16x4096. A line of the log or the name of a file will do too."`
	File     []string       `short:"f" sep:"none" placeholder:"FILE" help:"Read problems from a list, a saved profile or a log; - is standard input."`
	Rows     *regexp.Regexp `placeholder:"REGEXP" help:"Keep the problems whose GROUP TYPE SHAPE matches."`
	Seed     uint64         `default:"1" help:"Choose the problems of each family, such as: {f32|bf16} TN {64..4096}x8x512."`
	Draws    int            `default:"1" help:"How many problems each family stands for."`

	Backend []string `short:"b" placeholder:"NAME" help:"Compare these, with the last as the baseline: cpu, cpu:ISA, cuda, ptx, nvidia, limit for the best that a Hopper card could do, openblas, mkl, onednn, or peers for the best of those three. The default is all of blaslt's and NVIDIA's that can run."`
	Peers   []string `type:"existingdir" sep:":" placeholder:"DIR" help:"Look for the peers in these folders: a prefix, a lib folder or Python's site-packages. The default is where dlopen looks."`
	Library string   `type:"existingfile" placeholder:"FILE" help:"Time whole calls through the C ABI, of this libcublasLt of ours and of NVIDIA's."`
	Threads int      `placeholder:"N" help:"The threads of every CPU library. The default is blaslt's own."`
	AVX2    bool     `name:"avx2" help:"Hold every CPU library to AVX2."`

	Time   time.Duration `placeholder:"200ms" help:"How long to time each problem on each backend. The default is 200ms on a CPU and 20ms on a GPU."`
	Rounds int           `default:"5" help:"Into how many turns that time is cut."`
	Paired bool          `help:"Take a ratio within each round, and report their median."`
	Graph  bool          `help:"Time a GPU's calls in a CUDA graph, which leaves out the host."`
	Cold   bool          `help:"Rotate the operands through twice what the caches hold."`

	Format string  `enum:"table,csv,json,markdown" default:"table" help:"One of ${enum}."`
	Under  float64 `default:"0.9" placeholder:"RATIO" help:"Count the problems under this ratio in the summary. The default is ${default}."`
	Plot   string  `type:"path" placeholder:"FILE" help:"Also draw a plot, as .svg, .png or .pdf."`
	Open   string  `type:"existingfile" placeholder:"FILE" help:"Time nothing, and show a report that was saved as JSON."`

	Worker bool `hidden:""`
}

func (c *benchCommand) Validate() error {
	const most = 10000
	switch {
	case c.Time < 0:
		return errors.New("--time cannot be negative")
	case min(c.Rounds, c.Draws) < 1 || max(c.Rounds, c.Draws) > most:
		return fmt.Errorf("--rounds and --draws go from 1 to %d", most)
	case c.Open != "" && len(c.Problems)+len(c.File) > 0:
		return errors.New("--open takes no problems")
	case c.Plot != "" && !slices.Contains([]string{".svg", ".png", ".pdf"}, strings.ToLower(filepath.Ext(c.Plot))):
		return errors.New("--plot needs a name that ends in .svg, .png or .pdf")
	}
	return checkWritable(c.Plot)
}

func (c *benchCommand) Run() error {
	if c.Worker {
		return bench.Serve()
	}
	obtain := c.measure
	if c.Open != "" {
		obtain = c.open
	}
	report, err := obtain()
	if report == nil {
		return err
	}
	return errors.Join(err, c.write(report))
}

func (c *benchCommand) open() (report *bench.Report, err error) {
	err = readFile(c.Open, func(name string, file io.Reader) error {
		if report, err = bench.ReadReport(file); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	return report, err
}

// measure returns what it has measured even when it is interrupted.
func (c *benchCommand) measure() (*bench.Report, error) {
	set, err := c.problems()
	if err != nil {
		return nil, err
	}
	contestants, err := bench.Setup{Library: c.Library, Peers: c.Peers, Threads: c.Threads, AVX2: c.AVX2}.Contestants(c.Backend)
	if err != nil {
		return nil, err
	}
	defer bench.Close(contestants)
	for _, contestant := range contestants {
		for _, why := range contestant.Absent {
			fmt.Fprintln(os.Stderr, "blaslt: left out:", why)
		}
	}
	report := bench.NewReport(contestants)
	report.Conditions = c.conditions(set)
	progress := progressbar.NewOptions(len(set.Rows), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(20), progressbar.OptionThrottle(time.Second/2),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, func() { time.AfterFunc(time.Second/10, stop) }) // a second signal ends a long problem; timeout(1) sends two at once
	timing := bench.Timing{Budget: c.Time, Rounds: c.Rounds, Cold: c.Cold, Graph: c.Graph, Paired: c.Paired}
	for done, row := range set.Rows {
		if interrupted.Err() != nil {
			_ = progress.Clear()
			return report, fmt.Errorf("interrupted after %d of %d problems", done, len(set.Rows))
		}
		report.Add(row.Group, timing.Measure(row.Problem, contestants))
		_ = progress.Add(1) // the results matter more than a closed stderr
	}
	return report, verdict(report)
}

// conditions are the options without which the figures would be misread.
func (c *benchCommand) conditions(set *bench.Set) (all []string) {
	note := func(holds bool, text string) {
		if holds {
			all = append(all, text)
		}
	}
	note(c.Library != "", "calls: through the C ABI")
	note(c.AVX2, "instructions: held to AVX2")
	note(c.Cold, "operands: cold")
	note(c.Graph, "calls: in a graph")
	note(c.Paired, "ratios: paired")
	note(set.Drawn, fmt.Sprint("seed: ", c.Seed))
	return all
}

func (c *benchCommand) write(report *bench.Report) (err error) {
	switch c.Format {
	case "csv":
		err = report.WriteCSV(os.Stdout)
	case "json":
		err = report.WriteJSON(os.Stdout)
	case "markdown":
		err = report.WriteMarkdown(os.Stdout, c.Under)
	default:
		err = report.WriteTable(os.Stdout, c.Under)
	}
	if err == nil && c.Plot != "" {
		err = report.Plot(c.Plot)
	}
	return err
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

func (c *benchCommand) problems() (*bench.Set, error) {
	all := &bench.Set{Seed: c.Seed, Draws: c.Draws}
	files, words := slices.Clone(c.File), []string(nil)
	for _, argument := range c.Problems {
		if namesFile(argument) {
			files = append(files, argument)
		} else {
			words = append(words, argument)
		}
	}
	for _, text := range joinWords(words) {
		if found, err := all.Add(text, ""); !found {
			return nil, errors.Join(fmt.Errorf("%q is neither a problem nor a file", text), err)
		}
	}
	for _, name := range files {
		if err := readFile(name, all.Read); err != nil {
			return nil, err
		}
	}
	if len(all.Rows) == 0 {
		return nil, errors.New("there is no problem to time; try: blaslt bench bf16 TN 4096x16x4096")
	}
	if first := all.Rows[0]; c.Rows != nil {
		if all.Rows = slices.DeleteFunc(all.Rows, func(row bench.Row) bool { return !row.Matches(c.Rows) }); len(all.Rows) == 0 {
			return nil, fmt.Errorf("no problem matches %q; the first reads %q", c.Rows, first.Label())
		}
	}
	return all, nil
}

func namesFile(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir()
}

func readFile(name string, read func(name string, file io.Reader) error) error {
	if name == "-" {
		return read("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return read(name, file)
}

var problemSize = regexp.MustCompile(`(?i)[\d}][x×][\d{]`)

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
