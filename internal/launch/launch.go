// Package launch runs a program on blaslt's libraries, and stands in for it until it ends.
package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Libraries is the folder of the libraries that go with this executable, in an installation or a build folder.
func Libraries() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	lib := filepath.Join(filepath.Dir(filepath.Dir(self)), "lib")
	for _, folder := range []string{filepath.Join(lib, "blaslt"), lib} {
		if _, err := os.Stat(filepath.Join(folder, "libblaslt-core.so")); err == nil {
			return folder, nil
		}
	}
	return "", fmt.Errorf("the libraries are in neither %s/blaslt nor %[1]s: keep bin and lib side by side, or link to the tool", lib)
}

// Environment returns the variables that put a program on the libraries. It may leave a link in scratch,
// which must outlast the program.
func Environment(scratch string, noGPU bool) ([]string, error) {
	folder, err := Libraries()
	if err == nil {
		folder, err = preloadable(folder, scratch)
	}
	if err != nil {
		return nil, err
	}
	// A lookup with no version finds the first, so the newest release leads.
	files := []string{"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11"}
	if noGPU {
		files = append(files, "no-gpu/libcudart.so.13", "no-gpu/libcudart.so.12", "no-gpu/libcudart.so.11.0", "no-gpu/libblaslt-redirect.so")
	} else {
		files = append(files, "libblaslt-redirect.so")
	}
	preload := os.Getenv("LD_PRELOAD")
	for _, file := range files {
		path := filepath.Join(folder, file)
		if _, err := os.Stat(path); err != nil { // the loader would only warn, and go on with NVIDIA's
			return nil, err
		}
		preload = joinList(preload, path)
	}
	variables := []string{
		"LD_PRELOAD=" + preload,
		// AddressSanitizer refuses to start behind any preloaded library. Ours replace no allocator.
		"ASAN_OPTIONS=" + joinList("verify_asan_link_order=0", os.Getenv("ASAN_OPTIONS")),
	}
	if _, set := os.LookupEnv("TORCH_BLAS_PREFER_CUBLASLT"); !set {
		variables = append(variables, "TORCH_BLAS_PREFER_CUBLASLT=1")
	}
	return variables, nil
}

func joinList(first, second string) string { return strings.Trim(first+":"+second, ":") }

// preloadable names a folder in a way that LD_PRELOAD can hold: it splits at spaces and colons, expands
// dollars, and has no quoting.
func preloadable(folder, scratch string) (string, error) {
	const special = " :$"
	if !strings.ContainsAny(folder, special) {
		return folder, nil
	}
	link := filepath.Join(scratch, "lib")
	if strings.ContainsAny(link, special) {
		return "", fmt.Errorf("LD_PRELOAD can hold neither %q nor a link to it in %q: set TMPDIR to a path with no space, colon or dollar", folder, scratch)
	}
	return link, os.Symlink(folder, link)
}

// Run runs a command with more variables in its environment. The signals that this process is sent go on to it.
func Run(command, variables []string) (syscall.WaitStatus, error) {
	child := exec.Command(command[0], command[1:]...)
	if errors.Is(child.Err, exec.ErrDot) { // the user's PATH decides, as in a shell
		child.Err = nil
	}
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = append(os.Environ(), variables...)

	// SIGKILL cannot be passed on, so the kernel sends its own when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	holdSignals()
	defer releaseSignals()
	if err := child.Start(); err != nil {
		return 0, err
	}
	relaySignals(child.Process.Pid)
	if err := child.Wait(); child.ProcessState == nil {
		return 0, err
	}
	return child.ProcessState.Sys().(syscall.WaitStatus), nil
}

// Exit ends this process the way that status says another ended.
func Exit(status syscall.WaitStatus) {
	if status.Signaled() {
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // ours would replace the program's core file
		dieBy(status.Signal())
		os.Exit(128 + int(status.Signal())) // process 1 cannot be killed
	}
	os.Exit(status.ExitStatus())
}
