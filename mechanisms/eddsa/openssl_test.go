package eddsa

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edtest"
	"github.com/warphsm/warphsm/scheduler"
)

var judged = flag.Int("items", 200, "the `number` of the card's signatures that OpenSSL judges")

// Then every seventh signature is altered, and the card must give OpenSSL's verdicts.
func TestOpenSSLAcceptsWhatTheCardSigns(t *testing.T) {
	gputest.Use(t, "ed25519")
	source, messages := rand.New(random), make([][]byte, *judged)
	for i := range messages {
		messages[i] = noise(source.IntN(300))
	}
	signed := toSign(newKeys(1+*judged/100), batch.Of(messages...), *judged)
	succeed(t, run(signing(signed)))
	want := make([]batch.Status, *judged)
	judge := func(step int) {
		var judges sync.WaitGroup // the scheduler's cores may not call C
		for core := range scheduler.Cores() {
			judges.Go(func() {
				for i := core * step; i < *judged; i += scheduler.Cores() * step {
					if !edtest.OpenSSLAccepts(publicOf(signed.Key(i)), messages[i], signed.Out[0].At(i)) {
						want[i] = batch.Rejected
					}
				}
			})
		}
		judges.Wait()
	}
	if judge(1); scheduler.Failures(want) > 0 {
		t.Fatalf("OpenSSL refuses %d of %d signatures", scheduler.Failures(want), *judged)
	}
	for i := 0; i < *judged; i += 7 {
		signed.Out[0].At(i)[source.IntN(64)] ^= 1 << source.IntN(8)
	}
	judge(7)
	verified := toVerify(signed)
	if succeed(t, run(verifying(verified))); !bytes.Equal(verified.Status, want) || scheduler.Failures(want) != (*judged+6)/7 {
		t.Errorf("the card refuses %d signatures, and OpenSSL %d", scheduler.Failures(verified.Status), scheduler.Failures(want))
	}
}
