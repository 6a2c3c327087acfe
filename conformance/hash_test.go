package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestCksumAcceptsTheHashesOfATree(t *testing.T) {
	h := harness.Empty(t)
	names := []string{"back\\slash", "new\nline", "carriage\rreturn", ") = odd", "文件", "-", "deep/er/file"}
	for i := range 300 {
		names = append(names, fmt.Sprint("deep/", i))
	}
	for i, name := range names {
		h.Write("tree/"+name, seededBytes(i*i))
	}
	h.Write("tree/large", seededBytes(9<<20))
	h.Check(os.Symlink("nowhere", h.Path("tree/dangling")))
	h.Check(os.Symlink("tree", h.Path("link")))

	for _, root := range []string{"tree", "link", "tree/"} {
		h.Write("sums", []byte(h.Warphsm("hash", root, "/proc/version")))
		if verdicts := h.Run("cksum", "-a", "sm3", "--check", "--strict", "sums"); strings.Count(verdicts, ": OK\n") != len(names)+2 {
			t.Errorf("cksum checked other files under %s:\n%s", root, verdicts)
		}
	}
	output, err := h.Try(harness.Built(t, "warphsm"), "hash", "missing", "tree/large")
	if err == nil || !strings.Contains(output, "missing: no such file") || !strings.Contains(output, "SM3 (tree/large)") {
		t.Errorf("a missing path gave %v:\n%s", err, output)
	}
}
