package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestBenchTimesEveryWorkloadBesideSoftHSM(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	h.Check(os.Mkdir(h.Path("softhsm"), 0o700))
	h.Env = append(h.Env, "WARPHSM_BACKEND=cpu", "WARPHSM_PIN="+harness.PIN,
		"SOFTHSM2_CONF="+h.Write("softhsm.conf", []byte("directories.tokendir = "+h.Path("softhsm"))))
	h.Run("softhsm2-util", "--init-token", "--free", "--label", "peer", "--pin", harness.PIN, "--so-pin", harness.SOPIN)
	bench := func(arguments string) map[string]bool {
		var rows []struct{ Library, Workload, Way string }
		output := h.Warphsm(strings.Fields("bench --json --duration 1ms " + arguments)...)
		h.Check(json.Unmarshal([]byte(output), &rows))
		measured := map[string]bool{}
		for _, r := range rows {
			measured[r.Library+" "+r.Workload+" "+r.Way] = true
		}
		return measured
	}
	measured := bench("all --sizes 1,40 --module /usr/lib/softhsm/libsofthsm2.so --token peer --plot plot.svg")
	for _, row := range []string{"libsofthsm2.so p256-sign calls", "libwarphsm.so p256-sign calls", "libwarphsm.so sm3 twin", "libwarphsm.so sm2-verify-keys vendor"} {
		if !measured[row] {
			t.Errorf("there is no row %q in %v", row, measured)
		}
	}
	if !bytes.Contains(h.Read("plot.svg"), []byte("p256-sign, libsofthsm2.so")) {
		t.Error("the plot does not show SoftHSM")
	}
	for _, way := range []string{"stream", "shared"} {
		if measured := bench("sm2-verify sm3-files --sizes 300 --threads 2 --via " + way); len(measured) != 2 {
			t.Errorf("through %s it measured %v", way, measured)
		}
	}
}

func TestBenchTimesEachBackendInOneRun(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	h.UseBackend("gpu")
	var rows []struct {
		Library string
		Share   float64 `json:"gpu_share"`
	}
	h.Check(json.Unmarshal([]byte(h.Warphsm(strings.Fields("bench sm3 --each-backend --sizes 3 --duration 25ms --json")...)), &rows))
	if len(rows) != 3 || rows[0].Library != "cpu" || rows[0].Share != 0 || rows[1].Library != "gpu" || rows[1].Share != 1 || rows[2].Library != "auto" {
		t.Errorf("the rows are %+v", rows)
	}
}
