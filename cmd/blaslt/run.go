package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/blaslt/blaslt/internal/launch"
	"github.com/blaslt/blaslt/internal/watch"
)

type runCommand struct {
	Backend *string  `enum:"auto,cpu,cuda,ptx" placeholder:"NAME" help:"Force a backend: ${enum}."`
	NoGPU   bool     `name:"no-gpu" help:"Replace the CUDA runtime with one that is backed by host memory."`
	Profile bool     `help:"End with a table by problem: calls, time, backend and route."`
	Save    string   `type:"path" placeholder:"FILE" help:"Profile, and also write the table as input for bench."`
	Check   bool     `help:"Recompute each distinct problem on the CPU, and report those that differ beyond rounding."`
	Command []string `arg:"" passthrough:"partial" help:"The program and its arguments."`
}

// The statuses for a program that never ran are those of env(1).
const (
	failedCheck   = 1
	toolFailed    = 125
	notExecutable = 126
	notFound      = 127
)

func exited(code int) syscall.WaitStatus { return syscall.WaitStatus(code << 8) }

func (c *runCommand) Validate() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	switch {
	case len(c.Command) == 0:
		return errors.New("name a program, as in: blaslt run -- python train.py")
	case c.NoGPU && c.Backend != nil && *c.Backend != "cpu" && *c.Backend != "auto":
		return fmt.Errorf("--no-gpu keeps operands in host memory, which backend %s cannot use", *c.Backend)
	}
	return nil
}

func (c *runCommand) Run() error {
	status, err := c.run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "blaslt:", err)
		status = cmp.Or(status, exited(toolFailed))
	}
	launch.Exit(status)
	return nil
}

func (c *runCommand) run() (syscall.WaitStatus, error) {
	if err := checkWritable(c.Save); err != nil {
		return 0, err
	}
	folder, err := os.MkdirTemp("", "blaslt-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if folder, err = filepath.Abs(folder); err != nil {
		return 0, err
	}
	variables, err := launch.Environment(folder, c.NoGPU)
	if err != nil {
		return 0, err
	}
	if c.NoGPU {
		c.Backend = new("cpu")
	}
	if c.Backend != nil {
		variables = append(variables, "BLASLT_BACKEND="+*c.Backend)
	}
	watched := watch.Run{Folder: folder, Profile: c.Profile || c.Save != "", Check: c.Check, NoGPU: c.NoGPU}
	status, err := launch.Run(c.Command, append(variables, watched.Environment()...))
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return exited(notFound), err
	case err != nil:
		return exited(notExecutable), err
	}
	differs, err := c.report(watched)
	if differs {
		status = cmp.Or(status, exited(failedCheck))
	}
	return status, err
}

func (c *runCommand) report(watched watch.Run) (differs bool, err error) {
	if !watched.Reached() {
		fmt.Fprintf(os.Stderr, "blaslt: no call ever reached the library; `blaslt doctor %s` may tell why\n", shellWord(c.Command[0]))
		watched.Profile, watched.Check = false, false
	}
	rows, err := watched.Read()
	if err != nil {
		return false, err
	}
	if watched.Profile {
		fmt.Fprint(os.Stderr, profileTable(rows))
	}
	if watched.Check {
		var text string
		text, differs = checkReport(rows)
		fmt.Fprint(os.Stderr, text)
	}
	if c.Save != "" {
		err = os.WriteFile(c.Save, []byte(savedProfile(rows)), 0o666)
	}
	return differs, err
}

// checkWritable finds a bad output path before the long work and not after. It leaves the file as it is.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	_, missing := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if missing != nil {
		err = os.Remove(path)
	}
	return errors.Join(err, file.Close())
}

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
