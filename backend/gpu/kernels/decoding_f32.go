package kernels

import (
	"fmt"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

var decodingF32 = func() (byDepthMajor [2]DecodingSizes) {
	for _, v := range variantsOf("gemm_decoding_f32") {
		byDepthMajor[v.number("DEPTH_MAJOR")].fill(func(rows, cols int64) driver.Kernel {
			kernel := decodingVariants[0].sizes[cols/16][rows/32].kernel
			kernel.Module, kernel.Name = v.Module, fmt.Sprintf("decoding_%d_%d", rows, cols)
			return kernel
		})
	}
	return byDepthMajor
}()

// DecodingF32Tiles is DecodingTiles for a problem whose factors are f32.
func DecodingF32Tiles(p *backend.Problem, weights backend.Role) *DecodingSizes {
	return &decodingF32[flag(p.DepthMajor(weights))]
}
