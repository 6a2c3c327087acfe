package ecbatch

import (
	"math/big"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
)

func TestOnlyNoncesChooseAddresses(t *testing.T) {
	gputest.Trace(t, "sm2", "p256", "planted")
	gputest.Program(t, programs...) // each curve's own fills its table
	nonce := append([]byte{1}, noise(47)...)
	withNonce := func(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
		job, right := signing(t, o, d, items)
		job.Kernel, job.In, job.Expect = &gpu.Kernel{Program: planted, Name: o.program.Name}, append(job.In, batch.Shared(nonce[:o.Size()])), gputest.Anything
		return job, right
	}
	for name, c := range map[string]struct {
		trial
		o    *oracle
		same bool
	}{
		"generate under SM4": {generating(SM4CBC, 16), oracles[0], true}, "generate under AES": {generating(AESKWP, 16), oracles[0], true},
		"decrypt":            {decrypting, oracles[0], true},
		"SM2 with one nonce": {withNonce, oracles[0], true}, "P-256 with one nonce": {withNonce, oracles[1], true},
		"P-384 with one nonce": {withNonce, oracles[2], true}, "secp256k1 with one nonce": {withNonce, oracles[3], true},
		"fresh nonces": {signing, oracles[0], false},
	} {
		traces := map[uint64]bool{}
		for range 8 {
			job, right := c.trial(t, c.o, c.o.scalar(), 1)
			if traces[gputest.Addresses(t, job)] = true; !right(0) {
				t.Errorf("%s gave a wrong result", name)
			}
		}
		if (len(traces) == 1) != c.same {
			t.Errorf("%s: eight keys gave %d sequences of addresses", name, len(traces))
		}
	}
}
