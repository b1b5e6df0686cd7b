// Package tests holds the checks on the project as a whole.
package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/blaslt/blaslt/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-buildvcs=false"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsRunOneWay(t *testing.T) {
	// A package may import its own layer and those before it. What is not named here ranks with cmd.
	layers := []string{"abi", "backend", "descriptors", "blaslt"}
	rank := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		if at := slices.Index(layers, top); at >= 0 {
			return at
		}
		return len(layers)
	}
	edges := 0
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			if edges++; rank(imported) > rank(paths[0]) {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
	if edges == 0 {
		t.Error("go list shows no imports")
	}
}

func TestTheSharedLibraryCarriesNothingOfTheToolsOrTests(t *testing.T) {
	allowed := []string{
		"github.com/google/btree", "github.com/hashicorp/golang-lru/v2", "github.com/klauspost/cpuid/v2", "golang.org/x/sys", "gonum.org/v1/gonum",
	}
	for _, line := range goList(t, "-deps", "-f", `{{.ImportPath}} {{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}`, module+"cmd/libcublaslt") {
		path, from, _ := strings.Cut(line, " ")
		if path == "testing" || from != "" && !slices.Contains(allowed, from) {
			t.Errorf("the core depends on %s", path)
		}
	}
}
