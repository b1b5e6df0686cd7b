// Command emulator builds the emulated GPU's libraries into the folder that its argument names.
package main

import (
	"cmp"
	"log"
	"os"

	"github.com/blaslt/blaslt/backend/gpu/gputest"
)

func main() {
	folder := os.Args[len(os.Args)-1]
	if err := cmp.Or(os.MkdirAll(folder, 0o750), gputest.BuildEmulator(folder)); err != nil {
		log.Fatal(err)
	}
}
