package kernels

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// Pack queues the writing of any factor as real rows of depth, with its block scales applied and
// zeros past its edges. A complex factor has twice the depth, and a complex A twice the rows.
func Pack(q *driver.Queue, p *backend.Problem, args *backend.Args, role backend.Role, batches, rows Range, depth int64, to Buffer) {
	from, isA := viewOf(p, args, role), role == backend.RoleA
	if isA && from.isComplex == 0 {
		from, isA = transposed(from), false
	}
	*driver.Begin[pack](q) = pack{from, flag(isA), batches, rows, depth, to.Data, int64(to.Type), to.LD, to.Stride}
	q.Launch(passesIn(to.Type, q.Context).pack, driver.Grid{X: backend.CeilDiv(rows.Count, packBlockRows) * backend.CeilDiv(depth, passTileRows), Y: batches.Count})
}
