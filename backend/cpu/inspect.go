package cpu

// A kernel that would flush subnormals is told the least exponent of what it multiplies. Finding that costs a
// pass over the block, unless the format or the movers give it for nothing.

// leastNarrow is at most what kernel.inspect could find in FP8 or FP4 without block scales.
const leastNarrow = 127 - 16 - 1

// findings are what the movers have seen of the block that is being packed.
type findings struct {
	least   uint8
	partial bool // some of it went another way
}

func (w *worker) inspect(f *factor, b block) uint8 {
	if f.matrix.Type.IsNarrow() && f.scales.Mode.Depth() == 0 {
		return leastNarrow
	}
	return w.plan.kernel.inspect(b)
}

// inspectLeft takes a block that has just been packed.
func (w *worker) inspectLeft(packed block) uint8 {
	if !w.found.partial {
		return w.found.least
	}
	return w.inspect(&w.left, packed)
}

func (w *worker) inspectRight(b block) {
	if w.plan.kernel.inspect != nil {
		w.product.leastB = min(w.product.leastB, w.inspect(&w.right, b))
	}
}
