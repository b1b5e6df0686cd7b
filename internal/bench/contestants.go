package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu"
	"github.com/blaslt/blaslt/backend/cuda"
	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/blaslt"
	"github.com/blaslt/blaslt/internal/bench/capi"
	"github.com/blaslt/blaslt/internal/watch"
)

// Kinds are the contestants that are tried when none is named. NVIDIA's library is last, to be the baseline.
var Kinds = []string{"cpu", "ptx", "cuda", "nvidia"}

// Setup says how contestants are opened. The environment has the other settings.
type Setup struct {
	// Library is the path of our libcublasLt. With it, our backends and NVIDIA's library are called through the C ABI.
	Library string
	// Peers are the folders in which to look for the CPU peers.
	Peers   []string
	Threads int
	// AVX2 holds every CPU library to that instruction set.
	AVX2 bool
	// isolated gives each CPU library a worker.
	isolated bool
}

// A Contestant is one name in the results. Where it has several ways to run a problem, the fastest counts.
type Contestant struct {
	Name     string
	Hardware []string
	// Absent says why each of its libraries that is left out could not be opened.
	Absent []error

	place     *place
	tolerance reference.Tolerance
	libraries []library
}

type library struct {
	runner
	peer *capi.Peer // nil for one that takes the problem as it is
}

var host, sharedHost, device = sync.OnceValue(newHost), sync.OnceValues(newSharedHost), sync.OnceValues(newDevice)

// Contestants opens those with these names or, given none, those that can run here. They belong to the
// calling goroutine, which closes them.
func (s Setup) Contestants(names []string) (all []*Contestant, err error) {
	chosen := len(names) > 0
	switch {
	case chosen:
	case len(s.Peers) > 0:
		names, chosen = []string{"cpu", allPeers}, true
	case s.Library != "":
		names = []string{"cpu", "cuda", "nvidia"}
	default:
		names = Kinds
	}
	var unique []string
	for _, name := range names {
		if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
		s.isolated = s.isolated || s.Library != "" || len(peersNamed(name)) > 0
	}
	if s.Library != "" && slices.Contains(unique, "ptx") && slices.Contains(unique, "cuda") {
		return nil, errors.New("a library has one GPU backend in a process: compare ptx and cuda with nvidia in two runs")
	}
	for _, name := range unique {
		switch c, err := s.Open(name); {
		case err == nil:
			all = append(all, c)
		case chosen || name == "cpu":
			Close(all)
			return nil, fmt.Errorf("%q cannot run: %w", name, err)
		}
	}
	return all, nil
}

// Close ends the contestants' workers.
func Close(contestants []*Contestant) {
	for _, c := range contestants {
		for _, l := range c.libraries {
			l.close()
		}
	}
}

// Open opens one of Kinds or cpu:ISA. The peers come through Contestants.
func (s Setup) Open(name string) (*Contestant, error) {
	settings, err := s.settings(name)
	if err != nil {
		return nil, err
	}
	c := &Contestant{Name: name}
	switch kind := settings.Backend; {
	case kind == "cpu" || len(peersNamed(name)) > 0:
		return c, s.openCPU(c, settings)
	case name == cardLimit:
		c.place, err = device()
		return c, err
	case slices.Contains(Kinds, name):
		c.tolerance = watch.Tolerance(kind)
		return c, s.openGPU(c, settings)
	default:
		return nil, fmt.Errorf("it is not one of %s, cpu:ISA, limit, openblas, mkl, onednn and %s", strings.Join(Kinds, ", "), allPeers)
	}
}

func (s Setup) settings(name string) (blaslt.Settings, error) {
	settings, err := blaslt.SettingsFrom(os.Getenv)
	if s.AVX2 {
		settings.ISA = "avx2"
	}
	kind, isa, _ := strings.Cut(name, ":")
	settings.Backend, settings.ISA, settings.Threads = kind, cmp.Or(isa, settings.ISA), cmp.Or(s.Threads, settings.Threads)
	return settings, err
}

func (s Setup) openCPU(c *Contestant, settings blaslt.Settings) error {
	ours, err := cpu.New(cpu.Options{ISA: settings.ISA, Threads: settings.Threads})
	if err != nil {
		return err
	}
	c.Hardware = []string{fmt.Sprintf("CPU: %s, threads: %d", cmp.Or(cpuid.CPU.BrandName, "unnamed"), ours.Threads())}
	if !s.isolated {
		prepare, _, err := s.openOnHost(c.Name)
		c.place, c.libraries = host(), []library{{runner: newLocal(host(), prepare)}}
		return err
	}
	if c.place, err = sharedHost(); err != nil {
		return err
	}
	s.Threads = ours.Threads()
	start := func(name string, peer *capi.Peer) (*worker, error) {
		w := &worker{assignment: assignment{name, s}, place: c.place}
		err := w.start()
		if err == nil {
			c.libraries = append(c.libraries, library{w, peer})
		}
		return w, err
	}
	if settings.Backend == "cpu" {
		_, err = start(c.Name, nil)
		return err
	}
	for _, peer := range peersNamed(c.Name) {
		if w, err := start(peer.Name, peer); err != nil {
			c.Absent = append(c.Absent, fmt.Errorf("%s: %w", peer.Name, err))
		} else {
			c.Hardware = append(c.Hardware, peerLine+w.version)
		}
	}
	if len(c.libraries) == 0 && (c.Name != allPeers || len(s.Peers) > 0) {
		return errors.Join(c.Absent...)
	}
	return nil
}

// openOnHost opens one CPU library in this process. A peer also tells its version.
func (s Setup) openOnHost(name string) (prepare prepareFunc, version string, err error) {
	if peers := peersNamed(name); len(peers) > 0 {
		library, err := peers[0].Open(s.Peers)
		if err != nil {
			return nil, "", err
		}
		return throughC(library), library.Version(), nil
	}
	settings, err := s.settings(name)
	if err == nil {
		prepare, err = s.openOurs(settings)
	}
	return prepare, "", err
}

func (s Setup) openGPU(c *Contestant, settings blaslt.Settings) (err error) {
	if c.place, err = device(); err != nil {
		return err
	}
	c.Hardware = []string{"GPU: " + c.place.context.Name}
	var vendor Vendor
	if c.Name != "ptx" {
		if vendor, err = NewestVendor(settings.VendorLibrary); err != nil {
			return err
		}
		c.Hardware[0] += ", with cuBLASLt " + vendor.Version
		settings.Release = vendor.Release
	}
	var prepare prepareFunc
	if c.Name == "nvidia" {
		prepare, err = s.openNVIDIA(c.place, vendor)
	} else {
		prepare, err = s.openOurs(settings)
	}
	c.libraries = []library{{runner: newLocal(c.place, prepare)}}
	return err
}

func (s Setup) openNVIDIA(place *place, vendor Vendor) (prepareFunc, error) {
	if s.Library != "" {
		library, err := capi.OpenNVIDIA(vendor.Path)
		return throughC(library), err
	}
	direct := cuda.Direct(place.context.Driver, vendor.library)
	return func(_ string, p *backend.Problem, copies []backend.Args) (call, error) {
		plan, err := direct.Plan(*p)
		if err != nil {
			return nil, err
		}
		return &goCall{copies, plan.Run, plan.Route}, nil
	}, nil
}

// openOurs times a whole call through the C ABI or else all that follows its descriptors: the checks, the cache
// and the plan.
func (s Setup) openOurs(settings blaslt.Settings) (prepareFunc, error) {
	if s.Library != "" {
		err := errors.Join(os.Setenv("BLASLT_BACKEND", settings.Backend), os.Setenv("BLASLT_CPU_ISA", settings.ISA),
			os.Setenv("BLASLT_THREADS", strconv.Itoa(settings.Threads)))
		library, openErr := capi.OpenBlaslt(s.Library)
		return throughC(library), cmp.Or(err, openErr)
	}
	library, err := blaslt.New(settings)
	return func(_ string, p *backend.Problem, copies []backend.Args) (call, error) {
		prepared, err := library.Prepare(p, &copies[0])
		if err != nil {
			return nil, err
		}
		return &goCall{copies, func(args *backend.Args) error { return library.Run(p, args) }, prepared.Plan.Route}, nil
	}, err
}
