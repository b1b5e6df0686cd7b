package hosting

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestHeadersNeedNoToolkit(t *testing.T) {
	expect(t, output(t, nil, onBlaslt(t, "-std=c99", "-pedantic", sources+"product.c")), wantProduct)
	if _, err := exec.LookPath("c++"); err != nil {
		skip(t, "there is no C++ compiler")
	}
	expect(t, output(t, nil, onBlaslt(t, "-std=c++11", "-pedantic", "-xc++", sources+"product.c", "-xnone")), wantProduct)
}

func eachToolkit(t *testing.T, test func(t *testing.T, release, include string)) {
	for _, release := range []string{"12", "13"} {
		t.Run(release, func(t *testing.T) { test(t, release, inToolkit(t, release, "cublasLt.h")) })
	}
}

func TestHeadersWorkBesideAToolkit(t *testing.T) {
	eachToolkit(t, func(t *testing.T, _, include string) {
		program := onBlaslt(t, "-isystem", include, "-include", "cuda_runtime_api.h", sources+"product.c")
		expect(t, output(t, nil, program), wantProduct)
	})
}

func TestProgramBuiltForNVIDIARunsOnOurs(t *testing.T) {
	eachToolkit(t, func(t *testing.T, release, include string) {
		built := program(t, "-isystem", include, sources+"product.c", "-L"+inToolkit(t, release, soname(release)), "-l:"+soname(release))
		expect(t, output(t, []string{"LD_LIBRARY_PATH=" + libDir}, built), wantProduct)
	})
}

var (
	constantName = regexp.MustCompile(`\b(?:CUBLASLT|CUBLAS_(?:STATUS|OP|COMPUTE|FILL_MODE|POINTER_MODE|EMULATION_STRATEGY)|CUDA_[RC]|CUDA_EMULATION)_\w+|\b(?:MAJOR_VERSION|MINOR_VERSION|PATCH_LEVEL)\b`)
	typeName     = regexp.MustCompile(`\bcublasLt\w+_t\b`)
)

// facts maps every constant of the cublasLt.h in include to its value, and every type to its size.
func facts(t *testing.T, include string) map[string]string {
	t.Helper()
	source := "#include <cublasLt.h>\n"
	file := writeFile(t, filepath.Join(t.TempDir(), "facts.c"), source)
	declared := output(t, nil, append(strings.Fields(compiler), "-E", "-dD", "-P", "-isystem", include, file)...)
	expressions := constantName.FindAllString(strings.ReplaceAll(declared, "#define BLASLT_CUBLASLT_H", ""), -1)
	for _, name := range typeName.FindAllString(declared, -1) {
		expressions = append(expressions, "sizeof("+name+")")
	}
	for _, field := range []string{"algo", "workspaceSize", "state", "wavesCount", "reserved"} {
		expressions = append(expressions, "offsetof(cublasLtMatmulHeuristicResult_t,"+field+")")
	}
	slices.Sort(expressions)
	source += "int main(void) {\n"
	for _, expression := range slices.Compact(expressions) {
		source += fmt.Sprintf("printf(\"%s %%lld\\n\", (long long)%[1]s);\n", expression)
	}
	values := map[string]string{}
	for line := range strings.Lines(output(t, nil, program(t, "-w", "-isystem", include, writeFile(t, file, source+"}\n")))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[name] = value
	}
	return values
}

// attributesOf maps the attributes that abi/tables gives a release to their numbers.
func attributesOf(t *testing.T, release string) map[string]string {
	t.Helper()
	numbers, prefix := map[string]string{}, ""
	for line := range strings.Lines(readFile(t, "../../abi/tables/attributes.txt")) {
		switch f := strings.Fields(line); {
		case len(f) == 4 && f[0] == "attributes":
			prefix = f[3]
		case len(f) == 6 && f[0] != "#" && strings.Contains(f[5], release):
			numbers[prefix+f[1]] = f[0]
		}
	}
	return numbers
}

// Our header is release 13's. Release 12 knows some other attributes, has shorter lists and has smaller descriptors.
func TestConstantsAndSizesEqualNVIDIAs(t *testing.T) {
	eachToolkit(t, func(t *testing.T, release, include string) {
		ours, theirs, attributes := facts(t, headers), facts(t, include), attributesOf(t, release)
		required := ours
		if release == "12" {
			required = attributes
			maps.Copy(ours, attributes)
			ours["sizeof(cublasLtMatrixLayoutOpaque_t)"], ours["sizeof(cublasLtMatmulPreferenceOpaque_t)"] = "64", "64"
			maps.DeleteFunc(theirs, func(name, _ string) bool { return strings.HasSuffix(name, "_END") })
		}
		for name, value := range theirs {
			if ours[name] != value {
				t.Errorf("%s is %q here and %s in NVIDIA's header", name, ours[name], value)
			}
		}
		for name := range required {
			if theirs[name] == "" {
				t.Errorf("NVIDIA's header has no %s", name)
			}
		}
		t.Logf("compared %d constants and sizes", len(theirs))
	})
}

// C refuses a second declaration of a function with another type.
func TestPrototypesEqualNVIDIAs(t *testing.T) {
	prototypes := regexp.MustCompile(`(?m)^(?:cublasStatus_t|size_t|unsigned|const char\*) cublasLt[^;]*;`).FindAllString(readFile(t, headers+"/cublasLt.h"), -1)
	if len(prototypes) != 52 {
		t.Fatalf("found %d prototypes", len(prototypes))
	}
	source := "#include <cublasLt.h>\n" + strings.Join(prototypes, "\n") + "\nint main(void) {}\n"
	program(t, "-isystem", inToolkit(t, "13", "cublasLt.h"), "-Wno-array-parameter", writeFile(t, filepath.Join(t.TempDir(), "twice.c"), source))
}
