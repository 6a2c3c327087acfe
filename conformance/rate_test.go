package conformance

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// BenchmarkSingleCalls times C_SignInit with C_Sign, and likewise verification, from C.
func BenchmarkSingleCalls(b *testing.B) {
	for curve, mechanism := range map[string]string{"sm2": "0x80008001", "p256": "0x1040"} {
		h := harness.New(b)
		h.Tool("--keypairgen", "--key-type", "EC:prime256v1", "-m", mechanism, "--usage-sign")
		rate := h.Compile("conformance/testdata/rate.c")
		for threads := 1; threads <= runtime.NumCPU(); threads *= 2 {
			b.Run(fmt.Sprintf("%s/threads=%d", curve, threads), func(b *testing.B) {
				var signs, verifications, starts float64
				_, err := fmt.Sscan(h.Run(rate, h.Library, curve, strconv.Itoa(threads), "2"), &signs, &verifications, &starts)
				h.Check(err)
				b.ReportMetric(signs, "signs/s")
				b.ReportMetric(verifications, "verifications/s")
				b.ReportMetric(starts, "empty-operations/s")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
