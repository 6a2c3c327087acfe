package token

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

func TestALogoutOrADestroyedKeySpoilsNoJoinedCall(t *testing.T) {
	steady, fickle := newToken(t), newToken(t)
	_, lasting := steady.generate(ck.RSAPKCSKeyPairGen, ck.Template{ck.Ulong(ck.ModulusBits, 2048)}, exposed)
	want := steady.got(steady.run(mechanisms.Sign, ck.RSAPKCS, lasting, digest))
	twin := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyRSA)}
	for _, a := range []ck.Attribute{ck.Modulus, ck.PublicExponent, ck.PrivateExponent, ck.Prime1, ck.Prime2, ck.Exponent1, ck.Exponent2, ck.Coefficient} {
		twin = append(twin, steady.get(lasting, a).Attr)
	}
	for range 3 * runtime.NumCPU() {
		scheduler.Enter()
		defer scheduler.Leave()
	}

	var fleeting, served atomic.Uint64
	var done atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer done.Store(true)
	for i := range 8 * runtime.NumCPU() {
		callers.Go(func() {
			for !done.Load() {
				c, key := steady, lasting
				if i%2 == 1 {
					c, key = fickle, ck.Handle(fleeting.Load())
				}
				got, err := c.run(mechanisms.Sign, ck.RSAPKCS, key, digest)
				if err == nil && string(got) != string(want) || err != nil && i%2 == 0 {
					t.Errorf("caller %d got %x and %v", i, got, err)
				} else if err == nil && i%2 == 1 {
					served.Add(1)
				}
				runtime.Gosched()
			}
		})
	}
	before := scheduler.Counters()["joined_calls"]
	for round := 0; round < 10 || scheduler.Counters()["joined_calls"] < before+100; round++ {
		key := fickle.made(fickle.Create(rw, twin))
		fleeting.Store(uint64(key))
		for first := served.Load(); served.Load() < first+3; {
			runtime.Gosched()
		}
		if round%2 == 0 {
			fickle.ok(fickle.Destroy(rw, key))
		} else {
			fickle.ok(fickle.Logout())
			fickle.user()
		}
	}
}
