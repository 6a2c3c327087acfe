package ecbatch

import (
	"bytes"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
)

// awaitFill waits for the fill that a signature has begun.
func (p *noncePool) awaitFill() {
	p.mu.Lock()
	filling := p.filling
	p.mu.Unlock()
	if filling != nil {
		<-filling
	}
}

func TestPooledNoncesServeOnceAndAreWiped(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		SetPool(128)
		defer SetPool(0)
		d, digest, signatures := o.scalar(), noise(o.Size()), batch.Blank(400, 2*o.Size())
		secret := o.secret(t, d)
		o.Quick(signatures.At(0), secret, digest)
		o.pool.awaitFill()
		first := o.pool.spare[:2*o.Size()]
		want := make([]byte, 2*o.Size())
		o.Finish(want, secret, digest, first)
		if o.Quick(signatures.At(0), secret, digest); !bytes.Equal(signatures.At(0), want) || !bytes.Equal(first, make([]byte, 2*o.Size())) {
			t.Error("the signature is not from the pool, or its nonce is still there")
		}
		var threads sync.WaitGroup
		for thread := range 4 {
			threads.Go(func() {
				for i := thread; i < 400; i += 4 {
					o.Quick(signatures.At(i), secret, digest)
					o.pool.awaitFill()
				}
			})
		}
		threads.Wait()
		seen := map[string]bool{}
		for i := range 400 {
			if r := string(signatures.At(i)[:o.Size()]); seen[r] || !o.Accepts(o.Base(d), digest, signatures.At(i)) {
				t.Fatalf("signature %d is wrong or repeats an r", i)
			} else {
				seen[r] = true
			}
		}
	}))
}

// A forked child finds zeros where the pool was.
func TestAWipedPoolStillSignsRightly(t *testing.T) {
	onEachCurve(func(t *testing.T, o *oracle) {
		SetPool(16)
		defer SetPool(0)
		d, digest, first, second := o.scalar(), noise(o.Size()), make([]byte, 2*o.Size()), make([]byte, 2*o.Size())
		o.Quick(first, o.secret(t, d), digest)
		o.pool.awaitFill()
		clear(o.pool.memory)
		o.Quick(first, o.secret(t, d), digest)
		o.Quick(second, o.secret(t, d), digest)
		if bytes.Equal(first, second) || !o.Accepts(o.Base(d), digest, first) {
			t.Errorf("the signatures are %x and %x", first, second)
		}
	})(t)
}
