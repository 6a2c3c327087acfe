package tokens

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var objects = flag.Int("objects", 10_000, "the size of the tokens in BenchmarkLargeToken")

const softHSM = "/usr/lib/softhsm/libsofthsm2.so"

// fillSoftHSM copies the files of one pair, because SoftHSM would take hours to generate so many.
func fillSoftHSM(h *harness.Home, scale string) {
	h.Check(os.Mkdir(h.Path("softhsm"), 0o700))
	h.Env = append(h.Env, "SOFTHSM2_CONF="+h.Write("softhsm.conf", []byte("directories.tokendir = "+h.Path("softhsm")+"\n")))
	h.Run("softhsm2-util", "--init-token", "--free", "--label", harness.Label, "--pin", harness.PIN, "--so-pin", harness.SOPIN)
	h.Run(scale, softHSM, "fill", "1", "1")
	pair, _ := filepath.Glob(h.Path("softhsm/*/*-*.object"))
	h.Run(scale, softHSM, "fill", "0", "0")
	for _, path := range pair {
		content := h.Read(path)
		for range *objects/2 - 2 {
			name := filepath.Join(filepath.Dir(path), rand.Text())
			h.Check(os.WriteFile(name+".object", content, 0o600))
			h.Check(os.WriteFile(name+".lock", nil, 0o600))
		}
	}
}

// BenchmarkLargeToken reports the medians of three processes, each of which opens a token, finds a
// private key by its label, and generates P-256 pairs.
func BenchmarkLargeToken(b *testing.B) {
	h := newHome(b)
	scale := compile(h, "scale")
	h.Run(scale, h.Library, "fill", "0", strconv.Itoa(*objects/2-1))
	fillSoftHSM(h, scale)
	h.Run("sync")
	for _, library := range []string{h.Library, softHSM} {
		b.Run(filepath.Base(library), func(b *testing.B) {
			var times [3][3]float64
			for run := range 3 {
				h.Check(failure(fmt.Sscan(h.Run(scale, library, "time"), &times[0][run], &times[1][run], &times[2][run])))
			}
			for i, unit := range []string{"ms/open", "ms/find", "ms/pair"} {
				b.ReportMetric(1000*harness.Median(times[i][:]), unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
