package tables

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestNumbersAreNVIDIAs has the C compiler hold the tables against a toolkit's header.
func TestNumbersAreNVIDIAs(t *testing.T) {
	for release, offsetColumn := range map[string]int{"12": 2, "13": 3} {
		t.Run(release, func(t *testing.T) {
			home := os.Getenv("CUDA" + release + "_HOME")
			headers, _ := filepath.Glob(filepath.Join(home, "targets/*/include/driver_types.h"))
			if home == "" || len(headers) == 0 {
				t.Skipf("SKIP: CUDA%s_HOME names no toolkit", release)
			}
			header, err := os.ReadFile(headers[0])
			if err != nil {
				t.Fatal(err)
			}
			compiler := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), "-fsyntax-only", "-I"+filepath.Dir(headers[0]), "-xc", "-")
			compiler.Stdin = strings.NewReader(assertions(string(header), offsetColumn))
			if complaints, err := compiler.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, complaints)
			}
		})
	}
}

func assertions(header string, offsetColumn int) string {
	source := "#include <stddef.h>\n#include <driver_types.h>\n"
	assert := func(format string, args ...any) {
		source += fmt.Sprintf("_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	for _, row := range Read("errors") {
		if strings.Contains(header, " "+row[1]+" ") { // the table has those of all releases
			assert("%s == %s", row[1], row[0])
		}
	}
	for _, row := range Read("device") {
		if row.Number(offsetColumn) != 0 {
			assert("offsetof(struct cudaDeviceProp, %s) == %s", row[0], row[offsetColumn])
			assert("sizeof ((struct cudaDeviceProp*)0)->%s == %s", row[0], row[1])
		}
		if row.Number(5) != 0 {
			assert("cudaDevAttr%s == %s", row[6], row[5])
		}
	}
	return source
}
