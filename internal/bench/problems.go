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

// ReadProblems reads one problem a line, and names the first few bad lines by their numbers.
func ReadProblems(name string, file io.Reader) (problems []backend.Problem, err error) {
	const enoughErrors = 10
	var failures []error
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	number := 1
	for ; len(failures) < enoughErrors && lines.Scan(); number++ {
		switch p, found, err := ParseLine(lines.Text()); {
		case err != nil:
			failures = append(failures, fmt.Errorf("%s, line %d: %w", name, number, err))
		case found:
			problems = append(problems, p)
		}
	}
	if err := lines.Err(); err != nil {
		failures = append(failures, fmt.Errorf("%s, line %d: %w", name, number, err))
	}
	return problems, errors.Join(failures...)
}

// Distinct keeps the first of each problem, since a log has a line for every call.
func Distinct(problems []backend.Problem) (kept []backend.Problem) {
	seen := map[backend.Problem]bool{}
	for _, p := range problems {
		if !seen[p] {
			seen[p], kept = true, append(kept, p)
		}
	}
	return kept
}
