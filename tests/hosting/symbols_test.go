package hosting

import (
	"debug/elf"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// exports lists a library's symbols as name@version, in order.
func exports(t *testing.T, path string) (names []string) {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	symbols, err := file.DynamicSymbols()
	must(t, err)
	must(t, file.Close())
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF && symbol.Section != elf.SHN_ABS && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			names = append(names, symbol.Name+"@"+symbol.Version)
		}
	}
	slices.Sort(names)
	return names
}

func TestFrontsExportTheirRowsOfTheTables(t *testing.T) {
	tables := readFile(t, "../../abi/tables/functions.txt") + readFile(t, "../../abi/tables/private.txt")
	rows := regexp.MustCompile(`(?m)^(?:\w.* )?(cublasLt\w+) ([\d,]+)`).FindAllStringSubmatch(tables, -1)
	for _, release := range releases {
		var want []string
		for _, row := range rows {
			if strings.Contains(row[2], release) {
				want = append(want, row[1]+"@"+soname(release))
			}
		}
		slices.Sort(want)
		expect(t, strings.Join(exports(t, front(release)), "\n"), strings.Join(want, "\n"))
	}
}

func TestFrontsExportAllThatNVIDIADoes(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			ours := exports(t, front(release))
			for _, name := range exports(t, filepath.Join(inToolkit(t, release, soname(release)), soname(release))) {
				if !slices.Contains(ours, name) {
					t.Errorf("%s is missing", name)
				}
			}
		})
	}
}
