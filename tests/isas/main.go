// Command isas prints this machine's values of BLASLT_CPU_ISA, so that `make test` can try each.
package main

import (
	"fmt"
	"strings"

	"github.com/blaslt/blaslt/backend/cpu"
)

func main() { fmt.Println(strings.Join(cpu.ISAs(), " ")) }
