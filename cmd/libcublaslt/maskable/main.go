// Command maskable copies a Go shared library, changing it so that its threads can block every
// asynchronous signal.
//
// Each thread of the Go runtime unblocks the signals that runtime.sigtable flags _SigUnblock, whatever
// mask it inherits. It would then swallow a SIGCHLD that the host waits for with sigwait, and run the host's
// SIGPROF handler on a goroutine's small stack. Go has no setting for this, and its first threads start
// before any code of ours, so the flags are cleared in the file.
package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
)

const (
	entryBytes  = 24     // runtime.sigTabT: int32 flags, then a string
	entries     = 65     // one for each signal number
	unblockFlag = 1 << 7 // runtime._SigUnblock
)

// SIGSTKFLT, SIGCHLD, SIGPROF and SIGRTMIN. Faults stay unblocked, and so do glibc's own two signals.
var signals = []int{16, 17, 27, 34}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: maskable FROM TO")
	}
	if err := copyMaskable(os.Args[1], os.Args[2]); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
}

func copyMaskable(from, to string) error {
	library, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	table, err := signalTable(library)
	if err != nil {
		return err
	}
	for _, signal := range signals {
		entry := table[signal*entryBytes:]
		flags := binary.LittleEndian.Uint32(entry)
		if flags&unblockFlag == 0 {
			return fmt.Errorf("signal %d has flags %#x: this Go's runtime.sigtable is not the one we know", signal, flags)
		}
		binary.LittleEndian.PutUint32(entry, flags&^unblockFlag)
	}
	return replace(to, library)
}

// signalTable is the part of library that holds runtime.sigtable.
func signalTable(library []byte) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(library))
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.sigtable" })
	if i < 0 || symbols[i].Size != entries*entryBytes {
		return nil, errors.New("no runtime.sigtable of the expected size")
	}
	section := file.Sections[symbols[i].Section]
	return library[section.Offset+symbols[i].Value-section.Addr:][:symbols[i].Size], nil
}

// replace leaves an equal file alone, for make's sake, and never writes into one that a process has mapped.
func replace(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.WriteFile(path+".new", content, 0o755); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
