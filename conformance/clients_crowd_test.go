package conformance

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha512"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var crowdTime = flag.Duration("crowd-time", 2*time.Second, "how long BenchmarkSignerCrowd runs each case")

// A signing is a way to call a crypto.Signer.
type signing struct {
	key  crypto.Signer
	opts crypto.SignerOpts
	size int
	// id is set where SM2 signs a message.
	id string
}

func (s signing) valid(data, signature []byte) bool {
	switch public := s.key.Public().(type) {
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(public, s.opts.HashFunc(), data, signature) == nil
	case ed25519.PublicKey:
		return ed25519.Verify(public, data, signature)
	case *ecdsa.PublicKey:
		if s.id != "" {
			return sm2.VerifyASN1WithSM2(public, []byte(s.id), data, signature)
		} else if sm2.IsSM2PublicKey(public) {
			return sm2.VerifyASN1(public, data, signature)
		}
		return ecdsa.VerifyASN1(public, data, signature)
	}
	return false
}

// A member is a goroutine of a crowd, with its latest call.
type member struct {
	signing
	data, signature []byte
	err             error
	calls, failures int
	_               [64]byte // against false sharing
}

// signInCrowd has goroutines sign in these ways, each other data in every call, until meanwhile returns.
func signInCrowd(goroutines int, ways []signing, meanwhile func()) []member {
	callers := make([]member, goroutines)
	var group sync.WaitGroup
	var stop atomic.Bool
	begin := make(chan struct{})
	for i := range callers {
		c, seed := &callers[i], sha512.Sum512(fmt.Append(nil, i))
		c.signing = ways[i%len(ways)]
		c.data = append(seed[:], sample...)[:c.size:c.size]
		group.Go(func() {
			<-begin
			for last := false; !last; c.calls++ {
				last = stop.Load()
				c.data[0]++
				if c.signature, c.err = c.key.Sign(nil, c.data, c.opts); c.err != nil {
					c.failures++
				}
			}
		})
	}
	defer group.Wait()
	defer stop.Store(true)
	close(begin)
	meanwhile()
	return callers
}

// awaitJoined returns when so many more calls have run in the batch of another.
func (s *caller) awaitJoined(calls int) {
	joined := func() int { return int(s.counter("vendor_items")) - int(s.counter("vendor_batches")) }
	before := joined()
	s.Await("calls that share batches", func() bool { return joined() > before+calls })
}

func (s *caller) checkCallers(callers []member, want func(*member) ck.Error) {
	s.T.Helper()
	for i := range callers {
		c := &callers[i]
		if code := want(c); code != 0 && !errors.Is(c.err, code) {
			s.T.Fatalf("caller %d got %v, not %v", i, c.err, code)
		} else if code == 0 && (c.failures > 0 || !c.valid(c.data, c.signature)) {
			s.T.Fatalf("caller %d had %d failures (%v), and the signature %x", i, c.failures, c.err, c.signature)
		}
	}
}

func noError(*member) ck.Error { return 0 }

var crowdSize = max(120, 40*runtime.GOMAXPROCS(0))

func TestSignersJoinTheCallsOfACrowd(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	first, second := s.key(ck.SM2KeyPairGen), s.key(ck.SM2KeyPairGen)
	// Just after a crowd, its calls may still be batches of one.
	s.Await("plain calls from a lone caller", func() bool {
		before := s.counter("vendor_batches")
		for range 100 {
			s.got(first.Sign(nil, sample[:32], crypto.SHA256))
		}
		return s.counter("vendor_batches") == before
	})

	const id = "1234567812345678"
	rsaKey := s.key(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048))
	for _, ways := range [][]signing{
		{{first, crypto.SHA256, 32, ""}, {second, crypto.SHA256, 32, ""}},
		{{first, nil, 1, id}, {second, sm2.DefaultSM2SignerOpts, 1000, id}, {first, sm2.NewSM2SignerOption(true, []byte("alice")), 32, "alice"}},
		{{s.key(ck.ECKeyPairGen, onCurve(1, 2, 840, 10045, 3, 1, 7)...), crypto.SHA256, 32, ""}},
		{{s.key(ck.ECKeyPairGen, onCurve(1, 3, 132, 0, 34)...), crypto.SHA384, 48, ""}},
		{{s.key(ck.ECEdwardsKeyPairGen, onCurve(1, 3, 101, 112)...), crypto.Hash(0), 100, ""}},
		{{rsaKey, crypto.SHA256, 32, ""}, {rsaKey, crypto.SHA512, 64, ""}},
	} {
		s.checkCallers(signInCrowd(crowdSize, ways, func() { s.awaitJoined(crowdSize) }), noError)
	}
	// So many fill batches that start while another runs.
	s.checkCallers(signInCrowd(20*crowdSize, []signing{{first, crypto.SHA256, 32, ""}}, func() { s.awaitJoined(100 * crowdSize) }), noError)
}

func TestASignersFailureIsItsOwn(t *testing.T) {
	s := callerAt(harness.Cheap(t))
	newKey := func(attributes ...ck.Attr) (ck.Handle, client.PrivateKey) {
		_, handle := s.pair(ck.SM2KeyPairGen, attributes...)
		key, err := s.PrivateKey(handle)
		s.Check(err)
		return handle, key
	}
	handle, destroyed := newKey()
	_, unfit := newKey(ck.Sign.Bool(false))
	_, listed := newKey(ck.Ulong(ck.AllowedMechanisms, ck.SM2))
	good, closed, rsaKey := s.key(ck.SM2KeyPairGen), s.key(ck.SM2KeyPairGen), s.key(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048))
	var ways []signing
	for _, key := range []crypto.Signer{good, destroyed, unfit, listed, closed} {
		ways = append(ways, signing{key, crypto.SHA256, 32, ""})
	}
	const tooShort, tooLong = 31, 250
	ways = append(ways, signing{good, crypto.SHA256, tooShort, ""}, signing{rsaKey, crypto.Hash(0), 32, ""}, signing{rsaKey, crypto.Hash(0), tooLong, ""})
	callers := signInCrowd(crowdSize, ways, func() {
		s.awaitJoined(crowdSize)
		s.Check(errors.Join(s.Destroy(handle), closed.Close()))
		s.awaitJoined(crowdSize)
	})
	s.checkCallers(callers, func(c *member) ck.Error {
		if c.size == tooShort || c.size == tooLong {
			return ck.DataLenRange
		}
		return map[crypto.Signer]ck.Error{
			destroyed: ck.KeyHandleInvalid, unfit: ck.KeyFunctionNotPermitted, listed: ck.MechanismInvalid, closed: ck.SessionClosed,
		}[c.key]
	})
}

// BenchmarkSignerCrowd gives the signatures a second of goroutines that share a crypto.Signer.
func BenchmarkSignerCrowd(b *testing.B) {
	h := harness.Empty(b)
	s := &caller{Session: h.NewToken(h.Load()), Home: h}
	sm2Key := s.key(ck.SM2KeyPairGen)
	for _, c := range []struct {
		name string
		signing
	}{
		{"sm2", signing{sm2Key, crypto.SHA256, 32, ""}},
		{"sm2-sm3", signing{sm2Key, sm2.DefaultSM2SignerOpts, 64, "1234567812345678"}},
		{"rsa2048", signing{s.key(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048)), crypto.SHA256, 32, ""}},
	} {
		for _, goroutines := range []int{1, 16, 64, 256, 1000, 10_000} {
			b.Run(fmt.Sprint(c.name, "/", goroutines), func(b *testing.B) {
				var start time.Time
				onGPU, batches := s.counter("gpu_items"), s.counter("vendor_batches")
				callers := signInCrowd(goroutines, []signing{c.signing}, func() {
					start = time.Now()
					time.Sleep(*crowdTime)
				})
				seconds, calls := time.Since(start).Seconds(), 0.0
				for i := range callers {
					calls += float64(callers[i].calls)
				}
				s.checkCallers(callers[:min(goroutines, 500)], noError)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(calls/seconds, "signatures/s")
				b.ReportMetric(float64(s.counter("vendor_batches")-batches)/seconds, "batches/s")
				b.ReportMetric(100*float64(s.counter("gpu_items")-onGPU)/calls, "%gpu")
			})
		}
	}
}
