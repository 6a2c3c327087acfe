package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestForkedWorkersSpreadOverTheServers(t *testing.T) {
	t.Parallel()
	const workers = 20 // all on one of three servers by chance: once in a billion runs
	var servers []string
	for _, label := range []string{"a", "b", "c"} {
		h := harness.Cheap(t)
		h.Env = append(h.Env, "WARPHSM_SERVER=")
		h.Run("pkcs11-tool", "--module", h.Library, "--init-token", "--label", label, "--so-pin", harness.SOPIN)
		servers = append(servers, h.ServeClients().Address)
	}
	h := harness.Empty(t)
	h.Env = append(h.Env, "WARPHSM_SERVER="+strings.Join(servers, ","))
	program := h.Compile("conformance/testdata/workers.c")
	for _, moment := range []string{"before", "after"} {
		labels, handles := map[string]bool{}, map[string]bool{}
		for line := range strings.Lines(h.Run(program, h.Library, moment, fmt.Sprint(workers))) {
			fields := strings.Fields(line)
			labels[fields[0]], handles[fields[1]] = true, true
		}
		if len(labels) < 2 || len(handles) < workers-1 {
			t.Errorf("forked %s loading, %d workers reach the tokens %v and get %d handles", moment, workers, labels, len(handles))
		}
	}
}
