package watch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Row is one problem on one route, over all processes.
type Row struct {
	Problem, Backend, Route string

	Calls, Timed int64
	Time         time.Duration // a call that was not timed counts as much as the last one that was

	Agreed     bool   // some process checked it and found it right
	Difference string // what some process found wrong
	Unchecked  string // why some process could not check it
}

// Read sums up what the processes have written, with the row that took longest first.
func (r Run) Read() ([]*Row, error) {
	journal, err := os.ReadFile(filepath.Join(r.Folder, journalFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rows, files := map[[2]string]*Row{}, map[string][]counter{}
	for line := range strings.Lines(string(journal)) {
		line, whole := strings.CutSuffix(line, "\n")
		fields := append(strings.Split(line, "\t"), make([]string, 4)...)
		if !whole { // a process that is still running is writing it
			break
		}
		key := [2]string(fields[1:3])
		if rows[key] == nil {
			name, route, _ := strings.Cut(key[1], " ")
			rows[key] = &Row{Problem: key[0], Backend: name, Route: route}
		}
		switch row := rows[key]; fields[0] {
		case countedLine:
			if err := r.addCounter(row, files, fields[3], fields[4]); err != nil {
				return nil, fmt.Errorf("the counts of %s are lost: %w", row.Problem, err)
			}
		case agreedLine:
			row.Agreed = true
		case differedLine:
			row.Difference = fields[3]
		case uncheckedLine:
			row.Unchecked = fields[3]
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Problem, b.Problem), cmp.Compare(a.Route, b.Route))
	}), nil
}

func (r Run) addCounter(row *Row, files map[string][]counter, file, position string) error {
	if file == "" {
		return errors.New("the program could not write to " + r.Folder)
	}
	if files[file] == nil {
		bytes, err := os.ReadFile(filepath.Join(r.Folder, file))
		if err != nil {
			return err
		}
		files[file] = asCounters(bytes)
	}
	i, err := strconv.Atoi(position)
	if err != nil || i < 0 || i >= len(files[file]) {
		return fmt.Errorf("%s has no row %q", file, position)
	}
	c := &files[file][i]
	row.Calls += c.calls.Load()
	row.Timed += c.timed.Load()
	row.Time += time.Duration(c.nanoseconds.Load() + (c.calls.Load()-c.timed.Load())*c.latest.Load())
	return nil
}
