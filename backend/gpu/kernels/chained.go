package kernels

import (
	"fmt"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

var chainedVariants = func() (all []decodingVariant) {
	const copiers = 128
	for _, v := range variantsOf("gemm_chained") {
		d, kernel := decodingVariant{decodingFormats: v.decodingFormats()}, v.kernel("chained", copiers+threads)
		kernel.Overlaps = true
		d.sizes.fill(func(_, _ int64) driver.Kernel { return kernel })
		all = append(all, d)
	}
	return all
}()

// ChainedTiles is DecodingTiles for the kernel that sums each element in one chain.
func ChainedTiles(p *backend.Problem, weights backend.Role) *DecodingSizes {
	return findSizes(chainedVariants, decodingFormatsOf(p, weights))
}

// Chained is a way to run that kernel, with one split.
type Chained struct{ Decoding }

func (c Chained) String() string {
	return fmt.Sprintf("%d rows of weights by %d, in one chain", c.Rows, c.Cols)
}

// Launch asks what Decoding's does.
func (c Chained) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	*driver.Begin[chainedGemm](q) = chainedGemm{c.argument(p, args), c.Rows, c.Cols}
	q.Launch(&c.kernel, c.Grid(p))
}
