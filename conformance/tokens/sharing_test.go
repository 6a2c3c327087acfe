package tokens

import (
	"flag"
	"strconv"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var rounds = flag.Int("rounds", 3, "the pairs that each thread makes in TestEightProcessesOfEightThreads")

func TestEightProcessesOfEightThreads(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	before := readStore(h, []byte(harness.PIN))
	// The race detector prints its findings.
	if output := h.Run(compile(h, "share"), h.Library, strconv.Itoa(*rounds)); output != "" {
		t.Fatal(output)
	}
	after, signatures := readStore(h, []byte(harness.PIN)), 0
	for _, e := range after.trail()[len(before.trail()):] {
		signatures += e.Signatures
	}
	if want := 2 * 64 * *rounds; signatures != want || len(after.keys()) != len(before.keys()) {
		t.Errorf("the trail counts %d of %d signatures, and %d keys became %d", signatures, want, len(before.keys()), len(after.keys()))
	}
}

func TestUsesAreLoggedWithoutFinalize(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.Run(compile(h, "brief"), h.Library)
	trail := readStore(h, []byte(harness.PIN)).trail()
	if end := [2]event(trail[len(trail)-2:]); end != [2]event{{Action: "login"}, {"use", "sm2", 3}} {
		t.Errorf("the trail ends in %+v", end)
	}
}
