package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// standIn accepts what our GEMM does, and runs it on the generic kernel. So the emulated GPU can test the pipelines
// that only Hopper gets, in which the GEMM keeps most of the epilogue.
type standIn struct{ ownMultiplier }

func (s standIn) Prepare(p *backend.Problem, key *gpu.Key) (staged.Product, error) {
	_, err := s.ownMultiplier.Prepare(p, key)
	return &ownProduct{gemm: kernels.Generic{}, problem: p}, err
}

func openHoppersPipelines(t *testing.T) (backend.Backend, gputest.Device) {
	device := gputest.NeedEmulated(t)
	gputest.Set(t, &device.Capability, 90)
	around := stagedAroundOwn
	around.Propose = func(r *Request) (*Candidate, error) { return proposeStaged(r, standIn{}) }
	return listed{List{around, generic}, device}, device
}

func TestSuiteOnHoppersPipelines(t *testing.T) {
	b, device := openHoppersPipelines(t)
	device.Suite(t, b, backendtest.TensorCores)
}

// The seeds draw a NULL C, a C that is D, and coefficients of 0 and 1.
func TestHoppersPipelinesLeaveTheGEMMEveryCoefficient(t *testing.T) {
	const cases = 300
	b, device := openHoppersPipelines(t)
	c, ran := chooser{rand.New(rand.NewPCG(5, 6))}, 0
	for seed := range uint64(cases) {
		text := fmt.Sprintf(c.oneOf("e4m3 NN %s", "e4m3 NT %s d=f32", "nvfp4 TN %s", "i8 NN %s d=f32 compute=32i scale=f32"), c.oneOf("16x8x32", "18x6x34")) +
			c.oneOf("", " pointers=device", " pointers=device", " pointers=vector_host", " pointers=device beta.per_batch=1 batch=2") +
			c.oneOf("", " epilogue=bias", " epilogue=gelu_aux_bias", " c.scale=scalar", " d.amax=1")
		route := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Seed(seed))
		if strings.HasPrefix(route, "staged") && !strings.Contains(route, "epilogue") {
			ran++
		}
	}
	if ran < cases/3 {
		t.Errorf("only %d of %d products left their epilogue to the GEMM", ran, cases)
	}
}
