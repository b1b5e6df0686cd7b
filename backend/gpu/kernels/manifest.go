package kernels

import (
	"embed"
	"slices"
	"strconv"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

var (
	//go:embed ptx
	texts embed.FS
	//go:embed manifest.txt
	manifestText string

	manifest = readManifest()
)

// A variant is a line of the manifest: a source, compiled with some macros.
type variant struct {
	*driver.Module
	name, source, target string
	macros               []string
}

func readManifest() (variants []variant) {
	for line := range strings.Lines(manifestText) {
		if f := strings.Fields(line); len(f) > 0 && line[0] != '#' {
			variants = append(variants, variant{&driver.Module{Files: texts, Path: "ptx/" + f[0] + ".ptx"}, f[0], f[1], f[2], f[3:]})
		}
	}
	return variants
}

func variantsOf(source string) (variants []variant) {
	for _, v := range manifest {
		if v.source == source {
			variants = append(variants, v)
		}
	}
	return variants
}

// variantFor returns a source's only build for a target.
func variantFor(source, target string) variant {
	return manifest[slices.IndexFunc(manifest, func(v variant) bool { return v.source == source && v.target == target })]
}

func (v variant) macro(name string) string {
	for _, macro := range v.macros {
		if key, value, _ := strings.Cut(macro, "="); key == name {
			return value
		}
	}
	return ""
}

// number is 0 for a macro that the variant lacks.
func (v variant) number(name string) int64 {
	n, _ := strconv.ParseInt(v.macro(name), 10, 64)
	return n
}

func (v variant) dataType() abi.DataType {
	return map[string]abi.DataType{"bf16": abi.BF16, "f16": abi.F16, "i8": abi.I8, "f32": abi.F32, "c32": abi.C32}[v.macro("TYPE")]
}

func (v variant) kernel(name string, threads int) driver.Kernel {
	return driver.Kernel{Module: v.Module, Name: name, Threads: threads, SharedMemory: int(v.number("SHARED"))}
}
