package conformance

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var providerBatch = flag.String("provider-batch", "30000", "the size of BenchmarkProviders' batches")

// BenchmarkProviders reports the cost of a call through each provider, beside that of a direct call
// from C and that of the peer: OpenSSL's own code, or BouncyCastle. The targets for a signature over
// a direct call are 1.3, and 1.25 in a batch.
func BenchmarkProviders(b *testing.B) {
	o := newOpenSSL(b)
	evp := o.evp()
	b.Run("OpenSSL", func(b *testing.B) { reportCosts(b, "openssl", func() string { return evp("", *providerBatch) }) })
	b.Run("Java", func(b *testing.B) {
		reportCosts(b, "java", func() string {
			return evp("direct", *providerBatch) + jdk{o.Home}.program("Timing", "-Dbatch="+*providerBatch)
		})
	})
}

// reportCosts reads lines such as "java-batch 2100.5", and compares the medians.
func reportCosts(b *testing.B, provider string, run func() string) {
	b.Helper()
	samples := map[string][]float64{}
	for b.Loop() {
		for line := range strings.Lines(run()) {
			way, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			samples[way] = append(samples[way], harness.Must(strconv.ParseFloat(text, 64)))
		}
	}
	median := func(way string) float64 { return harness.Median(samples[way]) }
	b.ReportMetric(0, "ns/op")
	for way := range samples {
		if form, ours := strings.CutPrefix(way, provider+"-"); ours {
			b.ReportMetric(median(way), form+"-ns")
			for _, other := range []string{"direct", "peer"} {
				if samples[other+"-"+form] != nil {
					b.ReportMetric(median(way)/median(other+"-"+form), form+"/"+other)
				}
			}
		}
	}
}
