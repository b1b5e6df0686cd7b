// Package tables holds the names and numbers that the host-memory runtime shares with NVIDIA's.
package tables

import (
	"embed"
	"strconv"
	"strings"
)

//go:embed *.txt
var files embed.FS

// Row is the words of one line.
type Row []string

// Number is word i, which the table's heading says is a number.
func (r Row) Number(i int) int {
	value, err := strconv.Atoi(r[i])
	if err != nil {
		panic(err)
	}
	return value
}

// Read returns the rows of "device", "errors" or "exports".
func Read(name string) (rows []Row) {
	text, err := files.ReadFile(name + ".txt")
	if err != nil {
		panic(err)
	}
	for line := range strings.Lines(string(text)) {
		if row := strings.Fields(line); len(row) > 0 && row[0][0] != '#' {
			rows = append(rows, row)
		}
	}
	return rows
}
