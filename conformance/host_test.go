package conformance

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var forks = flag.Int("forks", 3, "children to fork from a parent whose threads are signing")

// newHost returns a token with an SM2 key, and the path of testdata/host.c, compiled.
func newHost(t *testing.T) (*harness.Home, string) {
	t.Helper()
	t.Parallel()
	h := harness.New(t)
	h.Tool("--keypairgen", "--key-type", "EC:prime256v1", "-m", "0x80008001", "--usage-sign")
	return h, h.Compile("conformance/testdata/host.c")
}

func TestChildrenAndGrandchildrenOfABusyParentSign(t *testing.T) {
	h, host := newHost(t)
	// Every process signs the same digest, so a nonce that a fork repeats would repeat r.
	r := strings.Fields(h.Run(host, h.Library, "busy_fork", strconv.Itoa(*forks)))
	slices.Sort(r)
	if want := 2*(*forks+2) + 1; len(slices.Compact(r)) != want {
		t.Errorf("want %d different signatures, got %q", want, r)
	}
}

func TestAChildNeedsNeitherTheEnvironmentNorTheFile(t *testing.T) {
	h, host := newHost(t)
	h.Run(host, h.Write("doomed.so", h.Read(h.Library)), "bare_fork")
}

func TestAChildThatCannotMakeAMemfdIsToldWhy(t *testing.T) {
	h, host := newHost(t)
	h.Env = append(h.Env, "WARPHSM_LOG=stderr")
	wantText(t, h.Run(host, h.Library, "strict_fork"), "memfd_create: Permission denied")
}

func TestTheLibraryIsAGoodGuest(t *testing.T) {
	h, host := newHost(t)
	for _, scene := range []string{"early_fork", "reload", "signals"} {
		h.Run(host, h.Library, scene)
	}
}

func TestTheHostKeepsItsLimitOfFiles(t *testing.T) {
	h, host := newHost(t)
	h.Run("prlimit", "--nofile=200:1000", host, h.Library, "file_limit", "200")
}

func TestTheHostOutlivesItsLog(t *testing.T) {
	h, host := newHost(t)
	h.Env = append(h.Env, "WARPHSM_LOG=stderr")
	h.Run(host, h.Library, "broken_log")
}

func TestForkedChildrenShareTheCodeOfTheLibrary(t *testing.T) {
	h, host := newHost(t)
	h.Run(host, h.Library, "light_fork")
}

func TestAnIdleHostStaysSmallAndAsleep(t *testing.T) {
	h, host := newHost(t)
	var kilobytes, wakeUps int
	_, err := fmt.Sscan(h.Run(host, h.Library, "idle"), &kilobytes, &wakeUps)
	h.Check(err)
	t.Logf("%d kB resident, %d wake-ups in half a second", kilobytes, wakeUps)
	if kilobytes > 30_000 || wakeUps > 200 {
		t.Error("want at most 30 MB, and no polling")
	}
}
