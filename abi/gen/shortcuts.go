package main

import "strings"

var shortcutKinds = map[string]string{"layouts": "LAYOUT", "matmuls": "MATMUL", "preferences": "PREFERENCE"}

var shortcutCreates = map[string]string{
	"createLayout": "LAYOUT, layout, INITIAL({CUBLASLT_MATRIX_LAYOUT_TYPE, dataType}, {CUBLASLT_MATRIX_LAYOUT_ROWS, rows}, " +
		"{CUBLASLT_MATRIX_LAYOUT_COLS, cols}, {CUBLASLT_MATRIX_LAYOUT_LD, ld})",
	"createMatmul":     "MATMUL, desc, INITIAL({CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute}, {CUBLASLT_MATMUL_DESC_SCALE_TYPE, scaleType})",
	"createPreference": "PREFERENCE, preference, NULL, 0",
}

// Shortcut is the call by which the front may serve the function without the core, if there is one.
func (f Function) Shortcut() string {
	if arguments, ok := shortcutCreates[f.GoFunction]; ok {
		return "shortcut_create(" + arguments + ")"
	}
	switch f.GoFunction {
	case "heuristic":
		return "replay_heuristic(" + f.Arguments() + ")"
	case "matmul":
		return "replay_matmul(" + f.Arguments() + ", &status)"
	}
	family, verb, _ := strings.Cut(f.GoFunction, ".")
	if kind, ok := shortcutKinds[family]; ok && verb != "get" {
		return "shortcut_" + verb + "(" + kind + ", " + f.Arguments() + ")"
	}
	return ""
}
