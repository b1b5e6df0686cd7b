package bench

import (
	"cmp"
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend/cuda"
)

// A Vendor is one release of NVIDIA's library.
type Vendor struct {
	Release       abi.Release
	Path, Version string
	library       *cuda.Vendor
}

// OpenVendor looks for a release where the library would, or only at override.
func OpenVendor(release abi.Release, override string) (Vendor, error) {
	library, err := cuda.OpenVendor(release, override)
	if err != nil {
		return Vendor{}, err
	}
	version, _ := library.Versions()
	major, minor, patch := abi.SplitVersion(version)
	return Vendor{release, library.Path, fmt.Sprintf("%d.%d.%d", major, minor, patch), library}, nil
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
