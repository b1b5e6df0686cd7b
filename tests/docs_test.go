package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return found
}

func TestTheTableOfFunctionsIsWhole(t *testing.T) {
	exported := matches(`(?m)^\S.* cublasLt(\w+) 1\d`, read(t, "../abi/tables/functions.txt"))
	section, _, _ := strings.Cut(read(t, "../docs/api.md"), "## Types")
	listed := matches("`(\\w+)`", strings.Join(matches(`(?m)^\| (.*?) \|`, section), " "))
	if len(exported) != 52 || !slices.Equal(exported, listed) {
		t.Errorf("exported: %v\nlisted: %v", exported, listed)
	}
}

// The rows are those of the table of types in docs/api.md.
func TestTheTableOfTypesIsTrue(t *testing.T) {
	const reals, complexes = "f32 f16 bf16 e4m3 e5m2 e2m1 i8", "c32 c16 cbf16 ci8"
	every := strings.Fields(reals + " f64 i32 c64 " + complexes)
	for _, row := range [][3]string{
		{"compute=32f scale=f32", reals, reals + " i32"}, {"compute=16f scale=f16", reals, reals + " i32"},
		{"compute=64f scale=f64", reals + " f64", reals + " i32 f64"},
		{"compute=32i scale=f32", "i8", reals + " i32"}, {"compute=32i scale=i32", "i8", reals + " i32"},
		{"compute=32f scale=c32", complexes, complexes}, {"compute=16f scale=c16", complexes, complexes},
		{"compute=64f scale=c64", complexes + " c64", complexes + " c64"},
	} {
		inputs, outputs := strings.Fields(row[1]), strings.Fields(row[2])
		for _, in := range every {
			for _, out := range every {
				text := fmt.Sprintf("%s NN 2x2x2 b=%s c=%s d=%s %s", in, inputs[0], outputs[0], out, row[0])
				if _, err := backend.Parse(text); (err == nil) != (slices.Contains(inputs, in) && slices.Contains(outputs, out)) {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		for _, link := range matches(`\]\(([^):#, ]+)[)#]`, read(t, page)) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
