package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

const pointSize = 306

var pairings = flag.Int("pairings", 64, "the size of BenchmarkPairing's batch")

// pairingCommand runs warphsm pairing on the processor, and returns the numbers that it prints.
func pairingCommand(h *harness.Home, arguments ...string) []byte {
	h.T.Helper()
	printed := h.Run("env", append([]string{"WARPHSM_BACKEND=cpu", harness.Built(h.T, "warphsm"), "pairing"}, arguments...)...)
	return unhex(strings.Join(strings.Fields(printed), ""))
}

// checkPairings holds some items of a finished batch to what the command computes.
func checkPairings(h *harness.Home, b *client.Batch, items ...int) {
	h.T.Helper()
	var lines, got []byte
	for _, i := range items {
		p, q := b.In[0].At(i), b.In[1].At(i)
		lines = fmt.Appendf(lines, "%x %x %x %x\n", p[:pointSize/2], p[pointSize/2:], q[:pointSize/2], q[pointSize/2:])
		got = append(got, b.Out[0].At(i)...)
	}
	if !bytes.Equal(got, pairingCommand(h, h.Write("points.txt", lines))) {
		h.T.Errorf("the library and the command disagree on items %v", items)
	}
}

func TestPairingBatchFailsBadPointsAlone(t *testing.T) {
	h := harness.Cheap(t)
	points := pairingCommand(h, "--random", "1")
	p, q := points[:pointSize], points[pointSize:]
	offCurve := bytes.Clone(p)
	offCurve[pointSize-1] ^= 2
	b := &client.Batch{Operation: "eta-pairing", Items: 4, In: []client.Column{client.Of(p, p[1:], offCurve, q), client.Shared(q)}}
	h.Check(h.Client().Run(b))
	if want := []byte{client.OK, client.Malformed, client.Malformed, client.OK}; !bytes.Equal(b.Status, want) {
		t.Fatalf("the statuses are %v, not %v", b.Status, want)
	}
	checkPairings(h, b, 0, 3)
}

// BenchmarkPairing times the vendor interface, from the caller's memory to the caller's memory.
func BenchmarkPairing(b *testing.B) {
	const pool = 2048
	h, random := harness.New(b), rand.New(rand.NewPCG(1, 2))
	points := client.Fixed(pairingCommand(h, "--random", fmt.Sprint(pool/2)), pointSize)
	call := &client.Batch{Operation: "eta-pairing", Items: *pairings}
	for range 2 {
		var column []byte
		for range call.Items {
			column = append(column, points.At(random.IntN(pool))...)
		}
		call.In = append(call.In, client.Fixed(column, pointSize))
	}
	session := h.Client()
	h.Check(session.Run(call))
	clear(call.Out[0].Data)
	for b.Loop() {
		h.Check(session.Run(call))
	}
	b.ReportMetric(float64(b.N*call.Items)/b.Elapsed().Seconds(), "pairings/s")
	if i := call.Failed(); i >= 0 {
		b.Fatalf("item %d failed", i)
	}
	checkPairings(h, call, append(random.Perm(call.Items)[:min(call.Items, 50)], call.Items-1)...)
}
