// Package watch tells `blaslt run` what the library did in the program's processes. They write to a
// folder as they go, so nothing is lost when one of them ends by _exit, exec or a signal.
//
// The folder lives for one run, and holds a journal that all processes append lines to, and a file of
// counters for each process.
package watch

import (
	"os"
	"path/filepath"
	"strings"
)

const (
	folderVariable = "BLASLT_RUN_FOLDER"
	modesVariable  = "BLASLT_RUN_MODES"

	journalFile = "journal"
	reachedFile = "reached"
)

// The first field of a journal line, and the fields that follow it.
const (
	countedLine   = "counted"   // problem, route, counters file, row
	agreedLine    = "agreed"    // problem, route
	differedLine  = "differed"  // problem, route, how
	uncheckedLine = "unchecked" // problem, route, why
)

// Run is what one `blaslt run` asks of the library.
type Run struct {
	Folder                string
	Profile, Check, NoGPU bool
}

func (r *Run) modes() map[string]*bool {
	return map[string]*bool{"profile": &r.Profile, "check": &r.Check, "no-gpu": &r.NoGPU}
}

// Environment is the variables from which FromEnvironment gets the Run back.
func (r Run) Environment() []string {
	var modes []string
	for name, on := range r.modes() {
		if *on {
			modes = append(modes, name)
		}
	}
	return []string{folderVariable + "=" + r.Folder, modesVariable + "=" + strings.Join(modes, ",")}
}

// FromEnvironment is the Run that this process is part of. Outside one, its Folder is empty.
func FromEnvironment(getenv func(string) string) Run {
	r := Run{Folder: getenv(folderVariable)}
	for name, on := range r.modes() {
		*on = r.Folder != "" && strings.Contains(getenv(modesVariable), name)
	}
	return r
}

// MarkReached records that a call has arrived.
func (r Run) MarkReached() {
	if r.Folder != "" {
		r.appendTo(reachedFile, "")
	}
}

// Reached reports whether any process has marked the run.
func (r Run) Reached() bool {
	_, err := os.Stat(filepath.Join(r.Folder, reachedFile))
	return err == nil
}

func (r Run) note(fields ...string) {
	flatten := strings.NewReplacer("\t", " ", "\n", "; ")
	for i, field := range fields {
		fields[i] = flatten.Replace(field)
	}
	r.appendTo(journalFile, strings.Join(fields, "\t")+"\n")
}

// appendTo makes one write, which others cannot split, and keeps no descriptor for the program to close.
// A process that outlives the run finds the folder gone, and must not be troubled by that.
func (r Run) appendTo(name, text string) {
	if file, err := os.OpenFile(filepath.Join(r.Folder, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.WriteString(text)
		_ = file.Close()
	}
}
