package sm9

import (
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
)

// Each job has one nonce, and a key that need not suit its master key.
func TestOnlyNoncesChooseAddresses(t *testing.T) {
	gputest.Trace(t, "sm9")
	w := newWorld(t, 0, OnThisThread)
	for round := range 4 {
		w.eager = round%2 == 1
		for _, c := range append(w.everyOperation(1), w.deliveries(nil, []byte("Alice"))...) {
			if c.job.alone = round >= 2; c.job.alone && teams[c.op] == nil {
				continue
			}
			own, traces := c.job.Keys[0], map[uint64]bool{}
			c.job.nonce = number("0123")
			for i := range 4 {
				if len(own.Secret) > 0 {
					other := map[int][]byte{
						MasterSecretSize:      append([]byte{1}, w.bytes(31)...),
						SigningKeySize - 1:    w.signer([]byte{byte(i)}).Secret,
						DecryptionKeySize - 1: w.recipient([]byte{byte(i)}).Secret,
					}[len(own.Secret)]
					c.job.Keys = only(&Key{Domain: own.Domain, Secret: other, Identity: own.Identity})
				}
				if d := c.job.Delivery; d != nil {
					copy(d.key[:], w.bytes(len(d.key)))
				}
				traces[gputest.Addresses(t, c.op.launch(c.job))] = true
			}
			if len(traces) != 1 {
				t.Errorf("%s: four keys gave %d sequences of addresses", c.op.kernel.Name, len(traces))
			}
			if c.op == Sign {
				if c.job.nonce = nil; traces[gputest.Addresses(t, c.op.launch(c.job))] {
					t.Error("the trace does not show the nonce")
				}
			}
		}
	}
}
