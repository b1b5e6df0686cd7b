// Command bench times blaslt's CPU backend beside OpenBLAS, MKL and oneDNN, through their C
// interfaces. docs/cpu-speed.md has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/blaslt/blaslt/bench/libs"
	"github.com/blaslt/blaslt/bench/machine"
)

var (
	libraryPath = flag.String("library", "build/lib/libcublasLt.so.13", "our library")
	peersFolder = flag.String("peers", "", "the `folder` of the peers' libraries, or its parent (default: where dlopen looks)")
	rowFilter   = flag.String("rows", "", "run the rows whose \"GROUP TYPE SHAPE\" matches this `regexp`")
	threads     = flag.Int("threads", runtime.GOMAXPROCS(0), "threads for each library")
	rounds      = flag.Int("rounds", 9, "turns for each library on each row; slow rows get fewer")
	pagePath    = flag.String("page", "", "put the tables into this Markdown `file`")
	plotPath    = flag.String("plot", "", "draw the ratios into this SVG or PNG `file`")
)

// OpenMP keeps a team for each thread that calls it, and a child's death signal follows the thread
// that started it.
func init() { runtime.LockOSThread() }

func main() {
	var err error
	if len(os.Args) == 4 && os.Args[1] == serveCommand {
		err = serve(os.Args[2], os.Args[3])
	} else {
		flag.Usage = func() {
			fmt.Fprintln(os.Stderr, `usage: bench [flags] ["bf16 TN 512x8x512" ...]   (rows given here replace the set)`)
			flag.PrintDefaults()
		}
		flag.Parse()
		err = benchmark()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark() error {
	heats, err := chooseHeats()
	if err != nil {
		return err
	}
	t, err := openTrack()
	if err != nil {
		return err
	}
	all := results{limits: machine.Measure(*threads)}
	fmt.Printf("%v\n\n", all.limits)
	printCells(columns)
	for _, h := range heats {
		rows, err := t.race(h)
		if err != nil {
			return err
		}
		for _, r := range rows {
			printCells(r.cells(all.limits))
		}
		all.rows = append(all.rows, rows...)
	}
	all.inexact = slices.Sorted(maps.Keys(t.inexact))
	fmt.Println()
	for _, f := range all.summary() {
		fmt.Printf("%-52s %s  [goal: %s]\n", f.name, f.measured, f.goal)
	}
	if *pagePath != "" {
		err = all.updatePage(*pagePath)
	}
	if *plotPath != "" {
		err = errors.Join(err, all.savePlot(*plotPath))
	}
	return err
}

func chooseHeats() ([]heat, error) {
	filter, err := regexp.Compile(*rowFilter)
	if err != nil {
		return nil, err
	}
	var heats []heat
	for _, text := range flag.Args() {
		h, err := parseRow(text)
		if err != nil {
			return nil, err
		}
		heats = append(heats, h)
	}
	if heats == nil {
		heats = benchmarkSet()
	}
	if heats = selectRows(heats, filter); len(heats) == 0 {
		return nil, fmt.Errorf(`no row matches %q; a row reads "decoding bf16 TN 4096x1x4096"`, *rowFilter)
	}
	return heats, nil
}

func openTrack() (*track, error) {
	if *threads < 1 || *rounds < 1 {
		return nil, errors.New("-threads and -rounds must be at least 1")
	}
	err := os.Setenv("BLASLT_BACKEND", "cpu")
	for _, name := range []string{"BLASLT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"} {
		err = errors.Join(err, os.Setenv(name, strconv.Itoa(*threads)))
	}
	if err != nil {
		return nil, err
	}
	t := &track{rounds: *rounds, inexact: map[string]bool{}}
	if t.operands, err = newArena(); err != nil {
		return nil, err
	}
	if t.ours, err = startContestant(libs.Blaslt, *libraryPath, t.operands); err != nil {
		return nil, err
	}
	for _, library := range libs.Peers {
		if peer, err := startContestant(library, peerPath(library), t.operands); err != nil {
			fmt.Printf("%s is left out: %v\n", library.Name, err)
		} else {
			t.peers = append(t.peers, peer)
		}
	}
	return t, nil
}

func peerPath(library *libs.Library) string {
	if *peersFolder == "" {
		return library.File
	}
	inPrefix := filepath.Join(*peersFolder, "lib", library.File)
	if _, err := os.Stat(inPrefix); err == nil {
		return inPrefix
	}
	return *peersFolder + "/" + library.File
}
