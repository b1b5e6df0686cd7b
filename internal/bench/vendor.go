package bench

import (
	"cmp"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// A Vendor is one release of NVIDIA's library.
type Vendor struct {
	Release       abi.Release
	Path, Version string
	direct        func(*gpu.Driver) backend.Backend
}

// OpenVendor looks for a release where the library would, or only at override.
func OpenVendor(abi.Release, string) (Vendor, error) {
	return Vendor{}, abi.NotSupported.Errorf("there is no GPU backend")
}

// NewestVendor opens the newest release that is to be found.
func NewestVendor(override string) (_ Vendor, newestErr error) {
	for release := abi.Latest; release >= 11; release-- {
		vendor, err := OpenVendor(release, override)
		if err == nil {
			return vendor, nil
		}
		newestErr = cmp.Or(newestErr, err)
	}
	return Vendor{}, newestErr
}
