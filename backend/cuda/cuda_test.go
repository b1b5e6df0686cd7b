package cuda

import (
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
)

func open(t testing.TB) (*Backend, gputest.Device) {
	device := gputest.Open(t)
	vendor, err := OpenVendor(abi.Latest, device.VendorLibrary)
	if err != nil {
		t.Fatal(err)
	}
	return New(device.Driver, vendor), device
}

func TestSuite(t *testing.T) {
	b, device := open(t)
	backendtest.Run(t, b, device, backendtest.Vendor)
}
