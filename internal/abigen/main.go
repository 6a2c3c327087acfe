// Abigen writes everything that follows from the constants in ck and the function list in cshim:
// the names of the constants, the C header, the manual's page, and both sides of each export.
// It runs in the module's root.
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

// outputs are the files to write, each from the template of its name.
var outputs = []string{
	"ck/names_gen.go", "include/warphsm.h", "docs/abi.md",
	"cshim/exports_gen.go", "cshim/functions_gen.h", "cshim/calls/entries_gen.go",
	"light/functions_gen.go", "light/client/entries_gen.c", "light/client/tables_gen.h",
}

// An abi is what the templates see.
type abi struct {
	Constants constants
	Functions functions
	Pointers  []pointer
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() (err error) {
	var source abi
	if source.Constants, err = readConstants("ck"); err != nil {
		return err
	}
	if source.Functions, err = readFunctions("cshim/functions.txt"); err != nil {
		return err
	}
	if source.Pointers, err = readPointers("cshim/calls/cryptoki.h"); err != nil {
		return err
	}
	for _, path := range outputs {
		text, err := render(filepath.Base(path)+".tmpl", source)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func render(name string, source abi) ([]byte, error) {
	t, err := template.New(name).Funcs(template.FuncMap{"join": strings.Join}).ParseFS(templates, "templates/"+name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := t.Execute(&text, source); err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".go.tmpl") {
		return format.Source(text.Bytes())
	}
	return text.Bytes(), nil
}
