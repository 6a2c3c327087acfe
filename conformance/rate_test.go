package conformance

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func TestSigningAllocatesNothing(t *testing.T) {
	if *harness.Remote {
		t.Skip("the network allocates")
	}
	c := newCaller(t)
	allocations := func() uint64 {
		counters, err := c.Session.Library.Counters()
		c.Check(err)
		return counters["heap_allocations"]
	}
	for _, row := range []struct {
		sign, generate ck.Mechanism
		public         ck.Template
		id             []byte
	}{
		{ck.SM2, ck.SM2KeyPairGen, nil, nil},
		{ck.SM2SM3DER, ck.SM2KeyPairGen, nil, []byte("alice")},
		{ck.ECDSA, ck.ECKeyPairGen, ck.Template{p256Params}, nil},
		{ck.ECDSASHA256, ck.ECKeyPairGen, ck.Template{p256Params}, nil},
	} {
		_, key, err := c.GenerateKeyPair(row.generate, row.public, ck.Template{ck.Token.Bool(true)})
		c.Check(err)
		// The runtime counts in steps of a few hundred, and the first signature builds tables.
		const signatures = 5000
		before, out := allocations(), make([]byte, 80)
		for range signatures {
			_, err := c.Sign(ck.Call{Mechanism: row.sign, Param: row.id}, key, out, aDigest)
			c.Check(err)
		}
		if n := allocations() - before; n > signatures/2 {
			t.Errorf("%v: %d allocations in %d signatures", row.sign, n, signatures)
		}
	}
}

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

// Each thread verifies its last signature, and the program ends at any wrong code.
func TestACrowdOfThreadsIsServed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	crowd := h.Compile("conformance/testdata/crowd.c")
	for _, key := range []string{"rsa2048", "sm9"} {
		if printed := h.Run(crowd, h.Library, key, "0.2", strconv.Itoa(20*runtime.NumCPU())); len(strings.Fields(printed)) != 4 {
			t.Errorf("with %s it printed %q", key, printed)
		}
	}
}

func TestNewThreadsEnterAFewAtATime(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	h.Run(h.Compile("conformance/testdata/doors.c"))
}

// BenchmarkCrowds times plain calls from many C threads. A first run with as many lets a GPU worker start.
func BenchmarkCrowds(b *testing.B) {
	h := harness.New(b)
	h.Env = append(h.Env, "WARPHSM_BACKEND=auto")
	crowd := h.Compile("conformance/testdata/crowd.c")
	for _, key := range []string{"rsa2048", "rsa3072", "rsa4096", "sm9", "sm2", "p256", "p384"} {
		for _, threads := range []string{"1", strconv.Itoa(runtime.NumCPU()), "64", "256", "512", "1024"} {
			b.Run(key+"/threads="+threads, func(b *testing.B) {
				fields := strings.Fields(h.Run(crowd, h.Library, key, "2", threads, threads))
				for i, unit := range []string{"signs/s", "slowest-sign-ms", "verifications/s", "slowest-verification-ms"} {
					value, err := strconv.ParseFloat(fields[4+i], 64)
					h.Check(err)
					b.ReportMetric(value, unit)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
