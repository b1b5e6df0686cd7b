package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/blaslt/blaslt/cudart/tables"
)

//go:embed header.h.tmpl
var headerTemplate string

// header is release 13's cuda_runtime_api.h, cut down to what the runtime serves.
func header() string {
	var errors, attributes strings.Builder
	for _, row := range tables.Read("errors") {
		fmt.Fprintf(&errors, "  %s = %s,\n", row[1], row[0])
	}
	for _, row := range tables.Read("device") {
		if row.Number(5) != 0 {
			fmt.Fprintf(&attributes, "  cudaDevAttr%s = %s,\n", row[6], row[5])
		}
	}
	return strings.NewReplacer("@ERRORS\n", errors.String(), "@ATTRIBUTES\n", attributes.String(), "@PROPERTIES\n", properties()).
		Replace(headerTemplate)
}

func properties() string {
	const afterName, size = 256, 1008
	var out strings.Builder
	at := afterName
	padTo := func(offset int) {
		if offset > at {
			fmt.Fprintf(&out, "  char unnamed%d[%d];\n", at, offset-at)
		}
	}
	rows := tables.Read("device")
	slices.SortFunc(rows, func(a, b tables.Row) int { return a.Number(3) - b.Number(3) })
	for _, row := range rows {
		offset, bytes := row.Number(3), row.Number(1)
		if offset < at { // absent from this release, or the rest of an array
			continue
		}
		padTo(offset)
		fmt.Fprintf(&out, "  %s %s;\n", map[int]string{4: "int", 8: "size_t"}[bytes], strings.Replace(row[0], "[0]", "[3]", 1))
		if at = offset + bytes; strings.HasSuffix(row[0], "[0]") {
			at += 2 * bytes
		}
	}
	padTo(size)
	return out.String()
}
