package ptx_test

import (
	"os"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/ptx"
)

// eachKernel runs a test with every family of GEMMs that the device can run.
func eachKernel(t *testing.T, test func(t *testing.T, device gputest.Device, b backend.Backend)) {
	device := gputest.Open(t)
	actual := device.Capability
	defer func() { device.Capability = actual }()
	for name, capability := range map[string]int{"fma": 70, "mma": 80, "wgmma": 90} {
		t.Run(name, func(t *testing.T) {
			if capability > actual || capability == 90 && actual != 90 {
				t.Skipf("SKIPPED: %s has no %s", device.Name, name)
			}
			device.Capability = capability
			test(t, device, ptx.New(device.Driver))
		})
	}
}

func TestSuite(t *testing.T) {
	eachKernel(t, func(t *testing.T, device gputest.Device, b backend.Backend) {
		device.Suite(t, b, backendtest.TensorCores)
	})
}

func TestLargeProducts(t *testing.T) {
	gputest.NeedReal(t)
	eachKernel(t, func(t *testing.T, device gputest.Device, b backend.Backend) {
		for _, text := range []string{
			"bf16 TN 4352x2304x1024", "bf16 TN 8191x2301x200 epilogue=bias", "f16 TN 2043x1021x64 d.ld=2045", "f16 NT 1001x777x1333 epilogue=bias", "bf16 TN 513x130x72 batch=70 d=f32", "i8 NN 1500x700x2049",
			"i8 TN 1024x512x1024", "f32 TN 1500x900x1030", "f64 NN 700x600x500", "e4m3 TN 1024x512x1024 a.scale=vec32 b.scale=vec32",
		} {
			backendtest.Check(t, b, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Plain)
		}
	})
}

func TestNVIDIAsLibraryIsNeverMapped(t *testing.T) {
	device := gputest.NeedReal(t)
	backendtest.Check(t, ptx.New(device.Driver), device, backend.MustParse("bf16 TN 256x256x256"), backendtest.TensorCores)
	if maps, err := os.ReadFile("/proc/self/maps"); err != nil || strings.Contains(string(maps), "libcublas") {
		t.Errorf("libcublas is mapped, or the map is unreadable: %v", err)
	}
}
