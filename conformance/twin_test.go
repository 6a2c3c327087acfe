package conformance

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func onBothBackends(t *testing.T, test func(t *testing.T, c *caller)) {
	for _, backend := range []string{"cpu", "gpu"} {
		t.Run(backend, func(t *testing.T) {
			c := callerAt(backendHome(t, backend))
			before := c.counter("gpu_items")
			test(t, c)
			if used := c.counter("gpu_items") > before; used != (backend == "gpu") {
				t.Errorf("whether the GPU was used is %v", used)
			}
		})
	}
}

func (c *caller) counter(name string) uint64 {
	counters, err := c.Session.Library.Counters()
	c.Check(err)
	return counters[name]
}

func expectCode(t testing.TB, what string, err error, want ck.Error) {
	t.Helper()
	if ck.Code(err) != want {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

var signatureTwins = []ck.Mechanism{ck.SM2, ck.SM2SM3, ck.ECDSA, ck.ECDSASHA256}

func TestTwinsTakeTheirStreamCutAnywhere(t *testing.T) {
	onBothBackends(t, func(t *testing.T, c *caller) {
		for _, m := range signatureTwins {
			ts := newTwinSigner(c, m)
			for _, shape := range []struct{ items, cut int }{{1, 3}, {37, 50}, {130, 9000}} {
				each, stream := twinStream(shape.items, 150, ts.messages)
				whole := c.got(c.Sign(ts.call, ts.private, nil, stream))
				c.feed("Sign", stream, shape.cut, ts.call, ts.private)
				// Output first offers a buffer that is too small.
				inParts := c.got(c.Output("C_SignFinal", make([]byte, 1)))
				for i, item := range each {
					if len(inParts) != 64*len(each) || !ts.accepts(item, whole[64*i:]) || !ts.accepts(item, inParts[64*i:]) {
						t.Fatalf("%v: signature %d of %d is wrong", m, i, len(each))
					}
				}
				c.Check(c.Verify(ts.call, ts.public, stream, inParts))
				c.feed("Verify", stream, shape.cut, ts.call, ts.public)
				c.Check(c.Call("C_VerifyFinal", whole))
			}
		}
	})
}

// Past 32 MiB, a stream of messages is worked off while it still comes.
func TestLongStreamsOfMessages(t *testing.T) {
	c := callerAt(backendHome(t, "cpu"))
	each, stream := twinStream(700, 100_000, true)
	c.feed("Digest", stream, 3<<20, ck.Call{Mechanism: ck.SM3.Twin()})
	digests := c.got(c.Output("C_DigestFinal", nil))
	ts := newTwinSigner(c, ck.SM2SM3)
	c.feed("Sign", stream, 3<<20, ts.call, ts.private)
	signatures := c.got(c.Output("C_SignFinal", nil))
	for i, message := range each {
		if want := sm3.Sum(message); !bytes.Equal(digests[32*i:][:32], want[:]) || !ts.accepts(message, signatures[64*i:]) {
			t.Fatalf("the digest or signature of message %d is wrong", i)
		}
	}
	for _, want := range []ck.Error{0, ck.SignatureInvalid} {
		c.feed("Verify", stream, 3<<20, ts.call, ts.public)
		expectCode(t, "verifying", c.Call("C_VerifyFinal", signatures), want)
		signatures[100] ^= 1
	}
}

func TestOneBadSignatureInAnyPositionFailsTheBatch(t *testing.T) {
	onBothBackends(t, func(t *testing.T, c *caller) {
		items := 11
		if harness.OnCard {
			items = 300
		}
		for _, m := range signatureTwins {
			ts := newTwinSigner(c, m)
			_, stream := twinStream(items, 40, ts.messages)
			signatures := c.got(c.Sign(ts.call, ts.private, nil, stream))
			for i := range items {
				spoilt := bytes.Clone(signatures)
				spoilt[64*i+7*i%64] ^= 1 << (i % 8)
				expectCode(t, fmt.Sprint(m, " item ", i), c.Verify(ts.call, ts.public, stream, spoilt), ck.SignatureInvalid)
			}
		}
	})
}

func TestTwinsRefuseBadStreams(t *testing.T) {
	onBothBackends(t, func(t *testing.T, c *caller) {
		for _, m := range signatureTwins {
			ts := newTwinSigner(c, m)
			_, stream := twinStream(3, 40, ts.messages)
			for _, bad := range [][]byte{{}, stream[:len(stream)-1], append(bytes.Clone(stream), 0, 0), {255, 255, 255, 255}} {
				expectCode(t, "a cut-off stream", errorOf(c.Sign(ts.call, ts.private, make([]byte, 1000), bad)), ck.DataLenRange)
				c.Check(c.Call("C_SignInit", ts.call, ts.private))
				c.Check(c.Call("C_SignUpdate", bad))
				expectCode(t, "a cut-off stream in parts", errorOf(c.Output("C_SignFinal", nil)), ck.DataLenRange)
				expectCode(t, "a cut-off stream to verify", c.Verify(ts.call, ts.public, bad, make([]byte, 192)), ck.DataLenRange)
			}
			// The signatures may be written over the stream.
			buffer := append(make([]byte, 0, 192), stream...)
			signatures := c.got(c.Sign(ts.call, ts.private, buffer, buffer))
			c.Check(c.Verify(ts.call, ts.public, stream, signatures))
			expectCode(t, "too few signatures", c.Verify(ts.call, ts.public, stream, signatures[:128]), ck.SignatureLenRange)
		}
	})
}

func TestBackendGPUFailsWhereThereIsNone(t *testing.T) {
	h := backendHome(t, "gpu")
	h.Env = append(h.Env, "WARPHSM_GPU_PROGRAM=/bin/false")
	_, err := h.Client().Digest(ck.Call{Mechanism: ck.SM3.Twin()}, nil, make([]byte, 4))
	expectCode(t, "a batch", err, ck.DeviceError)
}

// workerPID finds the worker among this process's children.
func workerPID() int {
	for _, child := range harness.Children(os.Getpid()) {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", child)); strings.HasPrefix(string(name), "warphsm-gpu") {
			return child
		}
	}
	return 0
}

// The main job: many digests through C_SignUpdate, as it goes, without a GPU, and with the worker
// killed in the middle.
func TestTheMainJob(t *testing.T) {
	items, checked := 1<<13, 300
	if harness.OnCard {
		items, checked = 1<<22, 100_000
	}
	each, stream := twinStream(items, 32, false)
	for _, run := range []string{"cpu", "gpu", "gpu killed"} {
		t.Run(run, func(t *testing.T) {
			c := callerAt(backendHome(t, run[:3]))
			ts := newTwinSigner(c, ck.SM2)
			c.got(c.Sign(ts.call, ts.private, nil, each[0]))
			c.feed("Sign", stream, 1<<20, ts.call, ts.private)
			fallback, launches, worker, killed := c.counter("fallback_items"), c.counter("gpu_launches"), workerPID(), make(chan error, 1)
			if run == "gpu killed" {
				go func() {
					for now, _ := c.Session.Library.Counters(); now["gpu_launches"] == launches; now, _ = c.Session.Library.Counters() {
						time.Sleep(100 * time.Microsecond)
					}
					killed <- syscall.Kill(worker, syscall.SIGKILL)
				}()
			}
			signatures := c.got(c.Output("C_SignFinal", make([]byte, 64*items)))
			if stoodIn := c.counter("fallback_items") > fallback; stoodIn != (run == "gpu killed") || stoodIn && <-killed != nil {
				t.Errorf("whether the CPU stood in is %v", stoodIn)
			}
			checkMainJob(t, ts, each, signatures, checked)
		})
	}
}

func checkMainJob(t *testing.T, ts *twinSigner, digests [][]byte, signatures []byte, checked int) {
	t.Helper()
	var judges sync.WaitGroup
	for range 10 {
		judges.Go(func() {
			for range checked / 10 {
				if i := rand.IntN(len(digests)); !ts.accepts(digests[i], signatures[64*i:]) {
					t.Errorf("gmsm refuses signature %d", i)
					return
				}
			}
		})
	}
	judges.Wait()
	rs := map[[32]byte]bool{}
	for signature := range slices.Chunk(signatures, 64) {
		rs[[32]byte(signature)] = true
	}
	if len(rs) != len(digests) {
		t.Errorf("%d of %d r are distinct", len(rs), len(digests))
	}
}

// The key chooses the curve, and with it the widths of items and results.
func TestOneTwinServesEveryCurve(t *testing.T) {
	onBothBackends(t, func(t *testing.T, c *caller) {
		call := ck.Call{Mechanism: ck.ECDSA.Twin()}
		for arc, size := range map[int]int{10: 32, 34: 48} { // secp256k1 and P-384
			public, private := c.generate(ck.ECKeyPairGen, onCurve(1, 3, 132, 0, arc))
			digests := seededBytes(9 * size)
			signatures := c.got(c.Sign(call, private, nil, digests))
			if len(signatures) != 2*len(digests) {
				t.Fatalf("%d bytes of digests have %d of signatures", len(digests), len(signatures))
			}
			c.Check(c.Verify(call, public, digests, signatures))
			last := signatures[16*size:]
			signature, _ := asn1.Marshal([]*big.Int{new(big.Int).SetBytes(last[:size]), new(big.Int).SetBytes(last[size:])})
			c.Home.Run("openssl", words("pkeyutl -verify -pubin -keyform DER -inkey %s -in %s -sigfile %s",
				c.Write("key", c.get(public, ck.PublicKeyInfo)), c.Write("digest", digests[8*size:]), c.Write("signature", signature))...)
			last[0] ^= 1
			expectCode(t, "a spoilt signature", c.Verify(call, public, digests, signatures), ck.SignatureInvalid)
		}
		_, p521 := c.generate(ck.ECKeyPairGen, onCurve(1, 3, 132, 0, 35))
		expectCode(t, "a curve without batches", c.Call("C_SignInit", call, p521), ck.KeySizeRange)
	})
}
