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
	for _, row := range []struct {
		sign, generate ck.Mechanism
		id             []byte
	}{
		{ck.SM2, ck.SM2KeyPairGen, nil},
		{ck.SM2SM3DER, ck.SM2KeyPairGen, []byte("alice")},
		{ck.ECDSA, ck.ECKeyPairGen, nil},
		{ck.ECDSASHA256, ck.ECKeyPairGen, nil},
	} {
		_, key := c.pair(row.generate, stored)
		// The runtime counts in steps of a few hundred, and the first signature builds tables.
		const signatures = 5000
		before, out := c.counter("heap_allocations"), make([]byte, 80)
		for range signatures {
			c.got(c.Sign(ck.Call{Mechanism: row.sign, Param: row.id}, key, out, aDigest))
		}
		if n := c.counter("heap_allocations") - before; n > signatures/2 {
			t.Errorf("%v: %d allocations in %d signatures", row.sign, n, signatures)
		}
	}
}

// report takes a benchmark's results from the last numbers that a program has printed.
func report(b *testing.B, printed string, units ...string) {
	numbers := strings.Fields(printed)
	for i, number := range numbers[len(numbers)-len(units):] {
		b.ReportMetric(harness.Must(strconv.ParseFloat(number, 64)), units[i])
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSingleCalls times C_SignInit with C_Sign, and likewise verification, from C.
func BenchmarkSingleCalls(b *testing.B) {
	for curve, mechanism := range map[string]string{"sm2": "0x80008001", "p256": "0x1040"} {
		h := harness.New(b)
		h.Tool("--keypairgen", "--key-type", "EC:prime256v1", "-m", mechanism, "--usage-sign")
		rate := h.Compile("conformance/testdata/rate.c")
		for threads := 1; threads <= runtime.NumCPU(); threads *= 2 {
			b.Run(fmt.Sprintf("%s/threads=%d", curve, threads), func(b *testing.B) {
				report(b, h.Run(rate, h.Library, curve, strconv.Itoa(threads), "2"), "signs/s", "verifications/s", "empty-operations/s")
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
				report(b, h.Run(crowd, h.Library, key, "2", threads, threads), "signs/s", "slowest-sign-ms", "verifications/s", "slowest-verification-ms")
			})
		}
	}
}
