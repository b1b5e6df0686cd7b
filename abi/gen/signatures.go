package main

import (
	"log"
	"slices"
	"strings"
)

// Kind says how a C type crosses into Go.
type Kind struct {
	Wire        string // the type in the cgo export; an address is an integer, which the collector ignores
	Go          string // the type that the hand-written function takes, if it is another
	WithoutCore string // what a function of this result type returns when the core cannot be loaded
}

var address = Kind{Wire: "uintptr", Go: "backend.Addr", WithoutCore: `"blaslt cannot load its core"`}

var kinds = map[string]Kind{
	"int":                      {Wire: "int32"},
	"unsigned":                 {Wire: "uint32", WithoutCore: "0"},
	"int64_t":                  {Wire: "int64"},
	"uint64_t":                 {Wire: "uint64"},
	"size_t":                   {Wire: "uint64", WithoutCore: "0"},
	"libraryPropertyType_t":    {Wire: "int32"},
	"cudaDataType_t":           {Wire: "int32", Go: "abi.DataType"},
	"cublasComputeType_t":      {Wire: "int32", Go: "abi.ComputeType"},
	"cublasStatus_t":           {Wire: "int32", Go: "abi.Status", WithoutCore: "CUBLAS_STATUS_NOT_INITIALIZED"},
	"cudaStream_t":             address,
	"cublasLtHandle_t":         address,
	"cublasLtLoggerCallback_t": address,
}

// Descriptor is a kind of descriptor, with the size of its caller-owned form in 64-bit words.
type Descriptor struct {
	Name  string
	Words int
}

var descriptors = []Descriptor{
	{"cublasLtMatrixLayout", 14},
	{"cublasLtMatmulDesc", 32},
	{"cublasLtMatmulPreference", 12},
	{"cublasLtMatrixTransformDesc", 8},
	{"cublasLtEmulationDesc", 8},
}

// Descriptors lists the kinds of descriptor.
func (Tables) Descriptors() []Descriptor { return descriptors }

func isDescriptor(cType string) bool {
	return slices.ContainsFunc(descriptors, func(d Descriptor) bool { return d.Name+"_t" == cType })
}

func kindOf(cType string) Kind {
	switch {
	case isDescriptor(cType) || strings.HasSuffix(cType, "*"):
		return address
	case strings.Contains(cType, "Attribute"):
		return kinds["int"]
	}
	kind, known := kinds[cType]
	if !known {
		log.Fatalf("functions.txt: no Go type is known for %s", cType)
	}
	return kind
}

// Kind is how the parameter crosses into Go.
func (p Param) Kind() Kind { return kindOf(p.CType) }

// ResultKind is how the result crosses out of Go.
func (f Function) ResultKind() Kind { return kindOf(f.Result) }

// ReturnsStatus reports whether the function can fail.
func (f Function) ReturnsStatus() bool { return f.Result == "cublasStatus_t" }

// Declare spells params as a C parameter list, in lines of a readable length.
func (f Function) Declare(params []Param) string {
	const lineLength = 110
	if len(params) == 0 {
		return "void"
	}
	lines := []string{""}
	for _, p := range params {
		text := " " + p.CType + " " + p.Name + ","
		if len(lines[len(lines)-1])+len(text) > lineLength {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += text
	}
	list := strings.Trim(strings.Join(lines, "\n   "), " ,")
	if len(f.Result)+len(f.Name)+len(list) > lineLength {
		return "\n    " + list
	}
	return list
}

// Arguments spells the parameters' names as a C argument list.
func (f Function) Arguments() string {
	var names []string
	for _, p := range f.Params {
		names = append(names, p.Name)
	}
	return strings.Join(names, ", ")
}

// InitHelper names the inline function that calls this one with the size of its descriptor, if one does.
func (f Function) InitHelper() string {
	if name, ok := strings.CutSuffix(f.Name, "_internal"); ok {
		return name
	}
	return ""
}

// HelperParams are the parameters of InitHelper: all but the size.
func (f Function) HelperParams() []Param { return slices.Concat(f.Params[:1], f.Params[2:]) }

// Creates reports whether the function returns a new descriptor or handle through its first parameter.
func (f Function) Creates() bool { return strings.HasSuffix(f.Name, "Create") }

// Destroys reports whether the function ends the life of its first parameter.
func (f Function) Destroys() bool { return strings.HasSuffix(f.Name, "Destroy") }

// Subject names the parameter that shows whose call this is, if there is one. A handle shows that only to
// cublasLtDestroy, because any library's handle is good for our products.
func (f Function) Subject() string {
	for _, p := range f.Params {
		if f.Destroys() || isDescriptor(p.CType) {
			return p.Name
		}
	}
	return ""
}

// Condition is the preprocessor's test for these releases. It is empty when they are all there are.
func (r Releases) Condition() string {
	if r == allReleases {
		return ""
	}
	return "RELEASE == " + strings.ReplaceAll(string(r), ",", " || RELEASE == ")
}
