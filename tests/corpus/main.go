// Command corpus plays the conformance corpus against any libcublasLt, through the C ABI alone. The corpus
// is built in, so the one binary can be copied to another machine. README.md describes the cases.
package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/tests/capi"
)

//go:embed corpus.jsonl.gz
var corpus []byte

type options struct {
	Library string         `arg:"" help:"The libcublasLt to test."`
	Only    *regexp.Regexp `placeholder:"REGEX" help:"Play only the cases whose names match."`
	Skip    *regexp.Regexp `placeholder:"REGEX" help:"Leave out the cases whose names match."`
	Cudart  string         `placeholder:"LIB" help:"Take memory from this CUDA runtime instead of the host."`
	Show    int            `default:"30" help:"How many failures to print."`
}

func main() {
	runtime.LockOSThread() // a CUDA context is current on one thread
	var o options
	command := kong.Parse(&o, kong.Description("Play the conformance corpus against a libcublasLt."))
	cases, err := o.load()
	command.FatalIfErrorf(err)
	p, err := o.open()
	command.FatalIfErrorf(err)
	if !o.play(p, cases) {
		os.Exit(1)
	}
}

func (o *options) load() ([]testCase, error) {
	lines, err := gzip.NewReader(bytes.NewReader(corpus))
	if err != nil {
		return nil, err
	}
	var cases []testCase
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var c testCase
		if err := decoder.Decode(&c); err != nil {
			return nil, err
		}
		if (o.Only == nil || o.Only.MatchString(c.Name)) && (o.Skip == nil || !o.Skip.MatchString(c.Name)) {
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("--only and --skip leave no case")
	}
	return cases, nil
}

func (o *options) open() (*player, error) {
	library, err := capi.Open(o.Library)
	if err != nil {
		return nil, err
	}
	memory := reference.Host
	if o.Cudart != "" {
		cudart, err := capi.Open(o.Cudart)
		if err != nil {
			return nil, err
		}
		memory = capi.DeviceMemory{Runtime: cudart}
	}
	return newPlayer(library, memory), nil
}

func (o *options) play(p *player, cases []testCase) (ok bool) {
	var groups []string
	total, passed, failures := map[string]int{}, map[string]int{}, 0
	for i := range cases {
		group, _, _ := strings.Cut(cases[i].Name, "/")
		if total[group]++; total[group] == 1 {
			groups = append(groups, group)
		}
		if err := p.play(&cases[i]); err == nil {
			passed[group]++
		} else if failures++; failures <= o.Show {
			fmt.Printf("FAIL %s: %v\n", cases[i].Name, err)
		}
	}
	for i, group := range groups {
		groups[i] = fmt.Sprintf("%s %d/%d", group, passed[group], total[group])
	}
	fmt.Printf("%s\n%d passed, %d failed\n", strings.Join(groups, ", "), len(cases)-failures, failures)
	return failures == 0
}
