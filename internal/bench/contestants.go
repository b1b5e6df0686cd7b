package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu"
	"github.com/blaslt/blaslt/backend/cuda"
	"github.com/blaslt/blaslt/blaslt"
)

// Kinds are the contestants that a machine may have. NVIDIA's library is last, to be the baseline.
var Kinds = []string{"cpu", "ptx", "cuda", "nvidia"}

// A Contestant is one way to run problems.
type Contestant struct {
	Name     string
	Hardware string
	kind     string
	place    *place
	// prepare returns the call to time and a function that names its route, which may change as it warms up.
	prepare func(*backend.Problem, *backend.Args) (run func() error, route func() string, err error)
}

var host, device = sync.OnceValue(newHost), sync.OnceValues(newDevice)

// Contestants opens those with these names or, given none, all that can run here. They belong to the
// calling goroutine.
func Contestants(names []string) (all []*Contestant, err error) {
	chosen := len(names) > 0
	if !chosen {
		names = Kinds
	}
	for _, name := range names {
		switch c, err := Open(strings.ToLower(strings.TrimSpace(name))); {
		case err != nil && (chosen || name == "cpu"):
			return nil, fmt.Errorf("%q cannot run: %w", name, err)
		case err == nil && !slices.ContainsFunc(all, func(other *Contestant) bool { return other.Name == c.Name }):
			all = append(all, c)
		}
	}
	return all, nil
}

// Open opens one of Kinds, or cpu:ISA, with the other settings of the environment.
func Open(name string) (*Contestant, error) {
	settings, err := blaslt.SettingsFrom(os.Getenv)
	if err != nil {
		return nil, err
	}
	kind, isa, _ := strings.Cut(name, ":")
	if !slices.Contains(Kinds, kind) || isa != "" && kind != "cpu" {
		return nil, fmt.Errorf("it is not one of %s and cpu:ISA", strings.Join(Kinds, ", "))
	}
	settings.Backend, settings.ISA = kind, cmp.Or(isa, settings.ISA)
	c := &Contestant{Name: name, kind: kind}
	if kind == "cpu" {
		err = c.openCPU(settings)
	} else {
		err = c.openGPU(settings)
	}
	return c, err
}

func (c *Contestant) openCPU(settings blaslt.Settings) error {
	chosen, err := cpu.New(cpu.Options{ISA: settings.ISA, Threads: settings.Threads})
	if err != nil {
		return err
	}
	c.place, c.Hardware = host(), fmt.Sprintf("CPU: %s, threads: %d", cmp.Or(cpuid.CPU.BrandName, "unnamed"), chosen.Threads())
	return c.useLibrary(settings)
}

func (c *Contestant) openGPU(settings blaslt.Settings) (err error) {
	if c.place, err = device(); err != nil {
		return err
	}
	c.Hardware = "GPU: " + c.place.context.Name
	if c.kind == "ptx" {
		return c.useLibrary(settings)
	}
	vendor, err := NewestVendor(settings.VendorLibrary)
	if err != nil {
		return err
	}
	c.Hardware += ", with cuBLASLt " + vendor.Version
	if settings.Release = vendor.Release; c.kind == "cuda" {
		return c.useLibrary(settings)
	}
	direct := cuda.Direct(c.place.context.Driver, vendor.library)
	c.prepare = func(p *backend.Problem, args *backend.Args) (func() error, func() string, error) {
		plan, err := direct.Plan(*p)
		return func() error { return plan.Run(args) }, func() string { return plan.Route(args) }, err
	}
	return nil
}

// useLibrary times all that a program's call goes through after its descriptors: the checks, the cache and the plan.
func (c *Contestant) useLibrary(settings blaslt.Settings) error {
	library, err := blaslt.New(settings)
	c.prepare = func(p *backend.Problem, args *backend.Args) (func() error, func() string, error) {
		call, err := library.Prepare(p, args)
		return func() error { return library.Run(p, args) }, func() string { return call.Plan.Route(args) }, err
	}
	return err
}
