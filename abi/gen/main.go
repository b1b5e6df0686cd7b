// Command gen writes everything that follows from abi/tables. Its argument is the project's root.
package main

import (
	"bytes"
	"embed"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed templates
var templates embed.FS

var root string

// Tables is what the templates see.
type Tables struct {
	Enums      []Enum
	Attributes []AttributeSet
	Functions  []Function
	Private    []Function
	Release    string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gen ROOT")
	}
	root = os.Args[1]
	tables := Tables{Enums: readEnums(), Attributes: readAttributes(), Functions: readFunctions(), Private: readPrivate()}
	tables.write("constants.go", "abi/constants_gen.go")
	tables.write("descriptors.go", "descriptors/attributes_gen.go")
}

func (t Tables) write(name, path string) {
	var out bytes.Buffer
	parsed := template.Must(template.ParseFS(templates, "templates/"+name+".tmpl"))
	if err := parsed.Execute(&out, t); err != nil {
		log.Fatal(err)
	}
	text, err := out.Bytes(), error(nil)
	if strings.HasSuffix(path, ".go") {
		text, err = format.Source(text)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(root, path), text, 0o644)
	}
	if err != nil {
		log.Fatalf("%s: %v", path, err)
	}
}
