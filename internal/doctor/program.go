// Package doctor finds out what stands between a program and blaslt.
package doctor

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/blaslt/blaslt/cudart"
)

// A Finding is one fact about a program, and what to do about it.
type Finding struct {
	Topic, Fact, Advice string
	Blocks              bool // blaslt run cannot put the program on the library
}

// Examine reads a program or a shared library, and the libraries that it needs. It does not run them.
func Examine(program string) ([]Finding, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		path = program // a library or a script need not be executable
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	if line := interpreterLine(path); line != "" {
		return []Finding{{Topic: "script", Fact: fmt.Sprintf("it is run by %q", line), Advice: "blaslt run covers every program that it starts; examine those"}}, nil
	}
	main, err := readObject(path)
	if err != nil {
		return nil, fmt.Errorf("%s is neither an ELF program nor a script with a #! line: %w", path, err)
	}

	var findings []Finding
	if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		findings = append(findings, Finding{"setuid", "the loader ignores LD_PRELOAD for other users of this program", "run a copy without the setuid and setgid bits", true})
	}
	if len(main.needed) == 0 {
		return append(findings, Finding{"soname", "it is statically linked, so no library can be replaced", "link it dynamically, with -lcublasLt", true}), nil
	}
	findings = append(findings, main.findings()...)
	for _, library := range dependencies(path) {
		// NVIDIA's own libraries hold kernels and a static runtime as a matter of course.
		if o, err := readObject(library); err == nil && o.needs("libcublasLt.so") != "" && !strings.HasPrefix(o.name, "libcublas.") {
			findings = append(findings, o.findings()...)
		}
	}
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Topic == "soname" }) {
		findings = append(findings, loadedLater(path))
	}
	return findings, nil
}

func interpreterLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	line, _, _ := bufio.NewReader(file).ReadLine()
	if rest, found := bytes.CutPrefix(line, []byte("#!")); found {
		return string(bytes.TrimSpace(rest))
	}
	return ""
}

var lddLine = regexp.MustCompile(`(?m)=> (.+) \(0x[0-9a-f]+\)$`)

// dependencies asks the loader which files it would load.
func dependencies(path string) (paths []string) {
	absolute, _ := filepath.Abs(path)
	listing, _ := exec.Command("ldd", absolute).Output() // it lists what it can, even when it fails
	for _, match := range lddLine.FindAllStringSubmatch(string(listing), -1) {
		paths = append(paths, match[1])
	}
	return paths
}

// loadedLater covers interpreters. For Python, the wheels beside it tell the soname.
func loadedLater(path string) Finding {
	prefix := os.DirFS(filepath.Dir(filepath.Dir(path)))
	wheels, _ := fs.Glob(prefix, "lib/python3*/site-packages/nvidia/*/lib/libcublasLt.so.*") // the pattern is valid
	if len(wheels) > 0 && strings.HasPrefix(filepath.Base(path), "python") {
		return Finding{Topic: "soname", Fact: "its packages bring " + filepath.Base(wheels[0]) + ", and find it by an RPATH or by its path",
			Advice: "use blaslt run; LD_LIBRARY_PATH would be ignored"}
	}
	return Finding{Topic: "soname", Fact: "it is not linked against libcublasLt, though it may load it later with dlopen",
		Advice: "blaslt run covers dlopen, and says so if no call arrives"}
}

// An object is what matters here of one ELF file.
type object struct {
	name                        string
	needed, imports             []string
	rpath, runpath              string
	hasOwnLibrary, hasOwnCudart bool
}

func readObject(path string) (*object, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// Each of these fails only by the absence of what it reads.
	needed, _ := file.ImportedLibraries()
	rpath, _ := file.DynString(elf.DT_RPATH)
	runpath, _ := file.DynString(elf.DT_RUNPATH)
	symbols, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()

	o := &object{name: filepath.Base(path), needed: needed, rpath: strings.Join(rpath, ":"), runpath: strings.Join(runpath, ":")}
	for _, symbol := range dynamic {
		if symbol.Section == elf.SHN_UNDEF {
			o.imports = append(o.imports, symbol.Name)
		}
	}
	defines := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(symbols, dynamic), func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	}
	o.hasOwnLibrary = defines("cublasLtMatmul")
	// A stripped file still has the runtime's error names, and the name of the driver that it loads.
	o.hasOwnCudart = o.needs("libcudart.so") == "" && (defines("cudaMalloc") || holdsTexts(file, "cudaErrorInvalidValue\x00", "libcuda.so.1\x00"))
	return o, nil
}

func holdsTexts(file *elf.File, texts ...string) bool {
	section := file.Section(".rodata")
	if section == nil {
		return false
	}
	data, _ := section.Data()
	return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(data, []byte(text)) })
}

// needs is the soname that starts with this stem among those that the object is linked against, or "".
func (o *object) needs(stem string) string {
	if i := slices.IndexFunc(o.needed, func(soname string) bool { return strings.HasPrefix(soname, stem) }); i >= 0 {
		return o.needed[i]
	}
	return ""
}

func (o *object) findings() (all []Finding) {
	add := func(topic, fact, advice string, blocks bool) {
		all = append(all, Finding{topic, o.name + " " + fact, advice, blocks})
	}
	soname := o.needs("libcublasLt.so")
	switch {
	case o.hasOwnLibrary:
		add("soname", "has cuBLASLt statically linked in", "link it with -lcublasLt instead of -lcublasLt_static", true)
	case slices.Contains([]string{"libcublasLt.so.11", "libcublasLt.so.12", "libcublasLt.so.13"}, soname):
		add("soname", "needs "+soname, "", false)
	case soname != "":
		add("soname", "needs "+soname+", which blaslt does not have", "build it with CUDA 11, 12 or 13", true)
	}
	switch needsEither := cmp.Or(soname, o.needs("libcudart.so")) != ""; {
	case needsEither && o.runpath != "":
		add("search path", fmt.Sprintf("has the RUNPATH %q, which is not in the way", o.runpath), "", false)
	case needsEither && o.rpath != "":
		add("search path", fmt.Sprintf("has the RPATH %q, which comes before LD_LIBRARY_PATH", o.rpath), "use blaslt run, which comes before both", false)
	case needsEither:
		add("search path", "has no RPATH, so LD_LIBRARY_PATH works as well as blaslt run", "", false)
	}
	if o.hasOwnCudart {
		add("runtime", "has a statically linked CUDA runtime, which --no-gpu cannot replace", "to run with no GPU, rebuild with nvcc --cudart shared, or link with -lcudart", false)
	} else if runtime := o.needs("libcudart.so"); runtime != "" {
		add("runtime", "needs "+runtime+", which --no-gpu replaces", "", false)
	}
	if lacking := o.unserved(); len(lacking) > 0 {
		add("needs a GPU", "uses "+strings.Join(lacking, ", "), "under --no-gpu, those calls fail", false)
	}
	return all
}

// unserved lists what the object uses that the host-memory runtime has no answer to.
func (o *object) unserved() (names []string) {
	if slices.Contains(o.imports, "__cudaRegisterFunction") {
		names = append(names, "kernels of its own")
	}
	for _, stem := range []string{"libcuda.so", "libcublas.so"} {
		if soname := o.needs(stem); soname != "" {
			names = append(names, soname)
		}
	}
	for _, name := range o.imports {
		if strings.HasPrefix(name, "cuda") && cudart.Lacks(name) {
			names = append(names, name)
		}
	}
	return names
}
