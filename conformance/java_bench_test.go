package conformance

import (
	"flag"
	"fmt"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// BenchmarkJavaService runs a signing service of 200 threads on this library and on SoftHSM, in turns.
// The target is twice SoftHSM's rate, with IFMA.
func BenchmarkJavaService(b *testing.B) {
	j := jdk{programHome(b)}
	j.SoftHSM()
	var rates, slowest [2][]float64
	for b.Loop() {
		for side, library := range []string{j.Library, flag.Lookup("softhsm").Value.String()} {
			var rate, milliseconds float64
			_, err := fmt.Sscan(j.program("Service", "-Dlibrary="+library), &rate, &milliseconds)
			j.Check(err)
			rates[side], slowest[side] = append(rates[side], rate), append(slowest[side], milliseconds)
		}
	}
	b.ReportMetric(0, "ns/op")
	for side, name := range []string{"ours", "peer"} {
		b.ReportMetric(harness.Median(rates[side]), name+"/s")
		b.ReportMetric(harness.Median(slowest[side]), name+"-slowest-ms")
	}
	b.ReportMetric(harness.Median(rates[0])/harness.Median(rates[1]), "times-peer")
}
