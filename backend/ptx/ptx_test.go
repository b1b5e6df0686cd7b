package ptx_test

import (
	"testing"

	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/ptx"
)

func TestSuite(t *testing.T) {
	device := gputest.Open(t)
	backendtest.Run(t, ptx.New(device.Driver), device, backendtest.TensorCores)
}
