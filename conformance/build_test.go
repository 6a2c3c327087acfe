package conformance

import (
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestOnlyMakeBuildsWhatHoldsKeys(t *testing.T) {
	t.Parallel()
	h := &harness.Home{T: t, Work: harness.Repository("")}
	const refusal = "BUILD_WITH_make"
	output := t.TempDir() + "/output"
	// With the experiment these share their objects with make's builds, and lack only the linker's flags.
	h.Env = []string{"GOEXPERIMENT=runtimesecret"}
	for _, target := range []string{"./cmd/warphsm", "-buildmode=c-shared ./cshim"} {
		if printed, err := h.Try("go", words("build -o %s %s", output, target)...); err == nil || !strings.Contains(printed, refusal) {
			t.Errorf("go build %s: %v\n%s", target, err, printed)
		}
	}

	// These compile Go's library anew, which takes half as long unoptimised.
	h.Env = []string{"GOEXPERIMENT=", "GOFLAGS=-buildvcs=false '-gcflags=all=-N -l -dwarf=false'"}
	h.Run("go", words("build -o %s ./conformance/testdata/plain/client", output)...)
	if printed, err := h.Try("go", words("build -tags erasing -o %s ./conformance/testdata/plain/holder", output)...); err == nil || !strings.Contains(printed, refusal) {
		t.Errorf("the tag without the experiment: %v\n%s", err, printed)
	}
}
