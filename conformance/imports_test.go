package conformance

import (
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/warphsm/warphsm/"

// mayImport lists, for each of the library's top folders, the others that its code may import.
// Any may import ck and internal.
var mayImport = map[string][]string{
	"cshim":       {"module", "token", "mechanisms", "scheduler"},
	"light":       {"cshim", "module", "scheduler", "gpu"},
	"module":      {"token", "mechanisms", "scheduler", "gpu", "remote"},
	"remote":      {"token", "keystore", "mechanisms", "scheduler", "server"},
	"token":       {"keystore", "mechanisms", "scheduler"},
	"mechanisms":  {"scheduler", "gpu"},
	"scheduler":   {"gpu"},
	"keystore":    {},
	"gpu":         {},
	"ck":          {},
	"client":      {},
	"conformance": {"client"},
}

func topFolder(path string) (folder string, ours bool) {
	path, ours = strings.CutPrefix(path, modulePath)
	folder, _, _ = strings.Cut(path, "/")
	return folder, ours
}

func TestImportsPointDownwards(t *testing.T) {
	t.Parallel()
	const format = `{{.ImportPath}} {{join .Imports " "}}{{if eq .Name "conformance"}} {{join .TestImports " "}}{{end}}`
	for line := range strings.Lines(goList(t, "-f", format, "./...")) {
		paths := strings.Fields(line)
		from, _ := topFolder(paths[0])
		allowed, ruled := mayImport[from]
		if allowed = append(allowed, from, "ck"); from != "conformance" {
			allowed = append(allowed, "internal")
		}
		if paths[0] == modulePath+"gpu/gputest" {
			allowed = append(allowed, "scheduler")
		}
		if slices.Contains([]string{"cshim", "module", "token", "keystore"}, from) && slices.Contains(paths, "math/rand/v2") {
			t.Errorf("%s imports math/rand, which repeats in forked children; use package fresh", paths[0])
		}
		for _, path := range paths[1:] {
			if to, ours := topFolder(path); ruled && ours && !slices.Contains(allowed, to) {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestTheLibraryLinksNothingOfTheServiceOrTheCommand(t *testing.T) {
	t.Parallel()
	for path := range strings.Lines(goList(t, "-deps", "./cshim")) {
		for _, heavy := range []string{"go.etcd.io/etcd", "prometheus", "cobra", "gonum.org", "gorgonia.org"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the library links %s", path)
			}
		}
	}
}
