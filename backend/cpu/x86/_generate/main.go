// This program writes the assembly of package x86, with avo. `make generate` runs it.
//
// Registers are assigned by hand, because most kernels use all of them and some instructions are encoded here.
// RDI always points at the kernel's argument. Its fields are named as go_asm.h names them, so the assembler finds the offsets.
package main

import (
	"flag"
	"os"
	"path/filepath"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

var dir = flag.String("dir", "..", "where to write")

// files says what goes into each gen_NAME_amd64.s.
var files = []struct {
	name    string
	kernels []func()
}{
	{"avx2_gemm", []func(){avx2GEMMs}},
	{"avx2_gemv", []func(){avx2Axpys, avx2Dots, avx2Broadcasts, avx2InOrders}},
	{"avx2_pack", []func(){avx2Packs, avx2Transposes}},
	{"avx512_gemm", []func(){avx512GEMMs}},
	{"avx512_gemv", []func(){avx512Dots, avx512InOrderF64, avx512Axpys, avx512Shorts}},
	{"avx512_pack", []func(){avx512Packs, avx512Transposes, avx512Permutes}},
	{"amx", []func(){amxGEMMs, amxGEMVs, amxColumns, amxImitations}},
	{"small", []func(){smallKernels, thinKernels, batchedDots, batchedBF16Dots}},
	{"epilogue", []func(){epilogues, axpbys}},
}

// functions counts the calls of text.
var functions int

func main() {
	var ends []int
	for _, file := range files {
		for _, write := range file.kernels {
			write()
		}
		ends = append(ends, functions)
	}
	// avo would allocate registers, and print all the functions to one file.
	pass.Compile = pass.Concat(pass.Verify, pass.FunctionPass(pass.PruneDanglingLabels), pass.Func(func(all *ir.File) error {
		start := 0
		for i, end := range ends {
			if err := save(files[i].name, all.Sections[start:end]); err != nil {
				return err
			}
			start = end
		}
		return nil
	}))
	flag.Parse()
	if err := flag.Set("out", os.DevNull); err != nil {
		panic(err)
	}
	build.Generate()
}

func save(name string, sections []ir.Section) error {
	file := &ir.File{Includes: []string{"go_asm.h", "textflag.h"}, Sections: sections}
	source, err := printer.NewGoAsm(printer.Config{Name: "_generate"}).Print(file)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*dir, "gen_"+name+"_amd64.s"), source, 0o644)
}
