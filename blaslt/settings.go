package blaslt

import (
	"strconv"
	"strings"

	"github.com/blaslt/blaslt/abi"
)

// Settings configure a Library. The zero value is the default of each.
type Settings struct {
	// Backend is "auto", "cpu", "cuda" or "ptx".
	Backend string
	// ISA is one of cpu.ISAs.
	ISA     string
	Threads int
	// DisabledInstructions is the mask of cublasLtDisableCpuInstructionsSetMask.
	DisabledInstructions uint32
	// VendorLibrary is the path of NVIDIA's libcublasLt, and Release says which to look for without one.
	VendorLibrary string
	Release       abi.Release
}

// SettingsFrom reads the BLASLT_ variables through a function such as os.Getenv.
func SettingsFrom(getenv func(string) string) (Settings, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv(name))) }
	settings := Settings{Backend: word("BLASLT_BACKEND"), ISA: word("BLASLT_CPU_ISA"), VendorLibrary: getenv("BLASLT_VENDOR_LIBRARY")}
	if text := word("BLASLT_THREADS"); text != "" {
		threads, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return Settings{}, abi.InvalidValue.Errorf("BLASLT_THREADS is %q, which is not a number of threads", text)
		}
		settings.Threads = int(threads)
	}
	return settings, nil
}
