// Package bench checks and times problems on several contestants: blaslt's backends and NVIDIA's library.
package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/blaslt/blaslt/backend"
)

// logHead is the bracketed start of a line of the library's log. Its last two fields are the level and the function.
var logHead = regexp.MustCompile(`^(?:\[[^\]]*\])*\[([^\]]*)\]\[[^\]]*\]`)

// ParseLine reads a problem that is written short, as a profile saves it or as the log prints it. It reports
// false for a line that holds none: a blank one, a comment, or another kind of log line.
func ParseLine(line string) (p backend.Problem, found bool, err error) {
	line = strings.TrimSpace(line)
	if head := logHead.FindStringSubmatch(line); head != nil {
		if !strings.EqualFold(head[1], "Trace") || !strings.Contains(line, "->") {
			return p, false, nil
		}
		line = line[len(head[0]):]
	}
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(line, "->")
	if strings.TrimSpace(line) == "" {
		return p, false, nil
	}
	p, err = backend.Parse(line)
	return p, err == nil, err
}

// A Set is problems in the order of their first mention. A log repeats them for every call.
type Set struct {
	Problems []backend.Problem
	seen     map[backend.Problem]bool
}

// Add enters a problem, unless it is there already.
func (s *Set) Add(p backend.Problem) {
	if s.seen == nil {
		s.seen = map[backend.Problem]bool{}
	}
	if !s.seen[p] {
		s.seen[p], s.Problems = true, append(s.Problems, p)
	}
}

// Read adds one problem a line, and names the first few bad lines by their numbers.
func (s *Set) Read(name string, file io.Reader) error {
	const enoughErrors = 10
	var failures []error
	number := 1
	fail := func(err error) {
		if err != nil && len(failures) < enoughErrors {
			failures = append(failures, fmt.Errorf("%s, line %d: %w", name, number, err))
		}
	}
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	for len(failures) < enoughErrors && lines.Scan() {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			p, found, err := ParseLine(line)
			if fail(err); found {
				s.Add(p)
			}
			number++
		}
	}
	fail(lines.Err())
	return errors.Join(failures...)
}
