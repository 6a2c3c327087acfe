package eta

import (
	"bytes"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
)

func pairAll(t *testing.T, p, q [][]byte) (batch.Column, []batch.Status) {
	t.Helper()
	out := batch.Fixed(bytes.Repeat([]byte{0xff}, len(p)*PairingSize), PairingSize)
	status := bytes.Repeat([]byte{0xff}, len(p))
	if err := PairAll(out, batch.Of(p...), batch.Of(q...), status); err != nil {
		t.Fatal(err)
	}
	return out, status
}

func TestGPUAgreesWithGoAndBadPointsFailAlone(t *testing.T) {
	random := seeded()
	good := drawPoint(t, random)
	bad := [][]byte{
		nil, good.encode()[1:], append(good.encode(), 0),
		point{good.x, good.y.add(element{2})}.encode(),
		point{good.x.add(element{words - 1: 1 << topBit}), good.y}.encode(),
		point{good.x, good.y.add(element{words - 1: 1 << topBit})}.encode(),
		point{}.encode(), good.add(point{}).encode(), good.add(point{x: one}).encode(),
	}
	rounds := 1
	if gputest.OnCard() {
		rounds = 60
	}
	var p, q [][]byte
	var want []batch.Status
	for range rounds {
		for _, unfit := range bad {
			a, b := drawPoint(t, random).encode(), drawPoint(t, random).encode()
			p, q = append(p, unfit, a, a), append(q, b, b, unfit)
			want = append(want, batch.Malformed, batch.OK, batch.Malformed)
		}
	}
	onCPU, cpuStatus := pairAll(t, p, q)
	gputest.Use(t, "eta")
	onGPU, gpuStatus := pairAll(t, p, q)
	for i := range want {
		if cpuStatus[i] != want[i] || gpuStatus[i] != want[i] {
			t.Errorf("item %d has status %d on the CPU and %d on the GPU, not %d", i, cpuStatus[i], gpuStatus[i], want[i])
		}
		if !bytes.Equal(onCPU.At(i), onGPU.At(i)) {
			t.Errorf("item %d is %x on the CPU and %x on the GPU", i, onCPU.At(i), onGPU.At(i))
		}
	}
}
