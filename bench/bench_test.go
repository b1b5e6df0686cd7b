package main

import (
	"regexp"
	"testing"

	"github.com/blaslt/blaslt/backend"
)

func TestEveryRowIsAValidProblem(t *testing.T) {
	for _, h := range benchmarkSet() {
		for _, typeName := range h.types {
			if p := h.problem(typeName); p.Validate() != nil || p.K() == 0 {
				t.Errorf("%s %s became %v", typeName, h.shape, p)
			}
		}
	}
}

func TestFilterKeepsSingleRows(t *testing.T) {
	kept := selectRows(benchmarkSet(), regexp.MustCompile("decoding fp8 TN 4096x1x"))
	if len(kept) != 1 || len(kept[0].types) != 1 || kept[0].shape != "TN 4096x1x4096" {
		t.Errorf("kept %v", kept)
	}
}

func TestCheckTellsRightFromWrong(t *testing.T) {
	operands, err := newArena()
	if err != nil {
		t.Fatal(err)
	}
	for _, typeName := range []string{"f64", "f32", "f16", "bf16+gelu", "fp8", "nvfp4", "int8"} {
		p := heat{shape: "TN 5x3x48 batch=2"}.problem(typeName)
		offsets, err := operands.place(&p)
		if err != nil {
			t.Fatal(err)
		}
		s := takeSamples(&p, operands.resolve(offsets))
		for _, one := range s.list {
			backend.Store(p.D.Type, s.d, one.index, one.want)
		}
		if err := s.check(); err != nil {
			t.Errorf("%v: a rounded right answer failed: %v", p, err)
		}
		if s.spoil(); s.check() == nil {
			t.Errorf("%v: a spoilt answer passed", p)
		}
	}
}
