package blaslt_test

import (
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/blaslt"
)

func ExampleMatmul() {
	a := blaslt.NewMatrix[float32](2, 3, 1, 2, 3, 4, 5, 6)
	d := blaslt.NewMatrix[float32](2, 2)
	if err := blaslt.Matmul(d, a, a.T()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Data)
	// Output: [14 32 32 77]
}

// A layer with bf16 weights and inputs, one input a column.
func ExampleMatmul_layer() {
	bf16 := blaslt.ToBFloat16
	weights := blaslt.NewMatrix(2, 2, bf16(0.5), bf16(-1), bf16(2), bf16(0.25))
	inputs := blaslt.NewMatrix(2, 1, bf16(4), bf16(8))
	outputs := blaslt.NewMatrix[float32](2, 1)
	if err := blaslt.Matmul(outputs, weights, inputs, blaslt.Bias([]float32{1, 1}), blaslt.ReLU()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs.At(0, 0), outputs.At(1, 0))
	// Output: 0 11
}

func ExamplePlus() {
	a := blaslt.NewMatrix[int8](1, 2, 127, -128)
	sum := blaslt.NewMatrix[int32](1, 1, 1000)
	if err := blaslt.Matmul(sum, a, a.T(), blaslt.Alpha(2), blaslt.Plus(-1, sum)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum.Data)
	// Output: [64026]
}

// A Library takes any problem, here FP8 with a scale, and plain addresses.
func ExampleLibrary_Run() {
	library, err := blaslt.New(blaslt.Settings{Backend: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	memory := &struct {
		alpha, beta, scale, d float32
		a, b                  [2]byte
	}{alpha: 1, scale: 0.5, a: [2]byte{0x38, 0x40}, b: [2]byte{0x44, 0x48}} // (1, 2) and (3, 4) in E4M3
	var pinner runtime.Pinner
	pinner.Pin(memory)
	defer pinner.Unpin()

	problem := backend.MustParse("e4m3 TN 1x1x2 d=f32 a.scale=scalar")
	args := backend.Args{
		A:     backend.Operand{Data: backend.Addr(unsafe.Pointer(&memory.a)), Scale: backend.Addr(unsafe.Pointer(&memory.scale))},
		B:     backend.Operand{Data: backend.Addr(unsafe.Pointer(&memory.b))},
		D:     backend.Operand{Data: backend.Addr(unsafe.Pointer(&memory.d))},
		Alpha: backend.Addr(unsafe.Pointer(&memory.alpha)),
		Beta:  backend.Addr(unsafe.Pointer(&memory.beta)),
	}
	if err := library.Run(&problem, &args); err != nil {
		log.Fatal(err)
	}
	fmt.Println(memory.d)
	// Output: 5.5
}
