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
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

func onBothBackends(t *testing.T, test func(t *testing.T, h *harness.Home, s *client.Session)) {
	for _, backend := range []string{"cpu", "gpu"} {
		t.Run(backend, func(t *testing.T) {
			h := backendHome(t, backend)
			s := h.Client()
			before := counter(h, s, "gpu_items")
			test(t, h, s)
			if used := counter(h, s, "gpu_items") > before; used != (backend == "gpu") {
				t.Errorf("whether the GPU was used is %v", used)
			}
		})
	}
}

func counter(h *harness.Home, s *client.Session, name string) uint64 {
	counters, err := s.Library.Counters()
	h.Check(err)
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
	onBothBackends(t, func(t *testing.T, h *harness.Home, s *client.Session) {
		for _, m := range signatureTwins {
			ts := newTwinSigner(h, s, m)
			for _, shape := range []struct{ items, cut int }{{1, 3}, {37, 50}, {130, 9000}} {
				each, stream := twinStream(shape.items, 150, ts.messages)
				whole, err := s.Sign(ts.call, ts.private, nil, stream)
				h.Check(err)
				h.Check(s.Call("C_SignInit", ts.call, ts.private))
				h.Check(feed(s, "C_SignUpdate", stream, shape.cut))
				// Output first offers a buffer that is too small.
				inParts, err := s.Output("C_SignFinal", make([]byte, 1))
				h.Check(err)
				for i, item := range each {
					if len(inParts) != 64*len(each) || !ts.accepts(item, whole[64*i:]) || !ts.accepts(item, inParts[64*i:]) {
						t.Fatalf("%v: signature %d of %d is wrong", m, i, len(each))
					}
				}
				h.Check(s.Verify(ts.call, ts.public, stream, inParts))
				h.Check(s.Call("C_VerifyInit", ts.call, ts.public))
				h.Check(feed(s, "C_VerifyUpdate", stream, shape.cut))
				h.Check(s.Call("C_VerifyFinal", whole))
			}
		}
	})
}

// Past 32 MiB, a stream of messages is worked off while it still comes.
func TestLongStreamsOfMessages(t *testing.T) {
	h := backendHome(t, "cpu")
	s := h.Client()
	each, stream := twinStream(700, 100_000, true)
	h.Check(s.Call("C_DigestInit", ck.Call{Mechanism: ck.SM3.Twin()}))
	h.Check(feed(s, "C_DigestUpdate", stream, 3<<20))
	digests, err := s.Output("C_DigestFinal", nil)
	h.Check(err)
	ts := newTwinSigner(h, s, ck.SM2SM3)
	h.Check(s.Call("C_SignInit", ts.call, ts.private))
	h.Check(feed(s, "C_SignUpdate", stream, 3<<20))
	signatures, err := s.Output("C_SignFinal", nil)
	h.Check(err)
	for i, message := range each {
		if want := sm3.Sum(message); !bytes.Equal(digests[32*i:][:32], want[:]) || !ts.accepts(message, signatures[64*i:]) {
			t.Fatalf("the digest or signature of message %d is wrong", i)
		}
	}
	for _, want := range []ck.Error{0, ck.SignatureInvalid} {
		h.Check(s.Call("C_VerifyInit", ts.call, ts.public))
		h.Check(feed(s, "C_VerifyUpdate", stream, 3<<20))
		expectCode(t, "verifying", s.Call("C_VerifyFinal", signatures), want)
		signatures[100] ^= 1
	}
}

func TestOneBadSignatureInAnyPositionFailsTheBatch(t *testing.T) {
	onBothBackends(t, func(t *testing.T, h *harness.Home, s *client.Session) {
		items := 11
		if onCard {
			items = 300
		}
		for _, m := range signatureTwins {
			ts := newTwinSigner(h, s, m)
			_, stream := twinStream(items, 40, ts.messages)
			signatures, err := s.Sign(ts.call, ts.private, nil, stream)
			h.Check(err)
			for i := range items {
				spoilt := bytes.Clone(signatures)
				spoilt[64*i+7*i%64] ^= 1 << (i % 8)
				expectCode(t, fmt.Sprint(m, " item ", i), s.Verify(ts.call, ts.public, stream, spoilt), ck.SignatureInvalid)
			}
		}
	})
}

func TestTwinsRefuseBadStreams(t *testing.T) {
	onBothBackends(t, func(t *testing.T, h *harness.Home, s *client.Session) {
		for _, m := range signatureTwins {
			ts := newTwinSigner(h, s, m)
			_, stream := twinStream(3, 40, ts.messages)
			for _, bad := range [][]byte{{}, stream[:len(stream)-1], append(bytes.Clone(stream), 0, 0), {255, 255, 255, 255}} {
				_, err := s.Sign(ts.call, ts.private, make([]byte, 1000), bad)
				expectCode(t, "a cut-off stream", err, ck.DataLenRange)
				h.Check(s.Call("C_SignInit", ts.call, ts.private))
				h.Check(s.Call("C_SignUpdate", bad))
				_, err = s.Output("C_SignFinal", nil)
				expectCode(t, "a cut-off stream in parts", err, ck.DataLenRange)
				expectCode(t, "a cut-off stream to verify", s.Verify(ts.call, ts.public, bad, make([]byte, 192)), ck.DataLenRange)
			}
			// The signatures may be written over the stream.
			buffer := append(make([]byte, 0, 192), stream...)
			signatures, err := s.Sign(ts.call, ts.private, buffer, buffer)
			h.Check(err)
			h.Check(s.Verify(ts.call, ts.public, stream, signatures))
			expectCode(t, "too few signatures", s.Verify(ts.call, ts.public, stream, signatures[:128]), ck.SignatureLenRange)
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
	if onCard {
		items, checked = 1<<22, 100_000
	}
	each, stream := twinStream(items, 32, false)
	for _, run := range []string{"cpu", "gpu", "gpu killed"} {
		t.Run(run, func(t *testing.T) {
			h := backendHome(t, run[:3])
			s := h.Client()
			ts := newTwinSigner(h, s, ck.SM2)
			_, err := s.Sign(ts.call, ts.private, nil, each[0])
			h.Check(err)
			h.Check(s.Call("C_SignInit", ts.call, ts.private))
			h.Check(feed(s, "C_SignUpdate", stream, 1<<20))
			fallback, launches, worker, killed := counter(h, s, "fallback_items"), counter(h, s, "gpu_launches"), workerPID(), make(chan error, 1)
			if run == "gpu killed" {
				go func() {
					for c, _ := s.Library.Counters(); c["gpu_launches"] == launches; c, _ = s.Library.Counters() {
						time.Sleep(100 * time.Microsecond)
					}
					killed <- syscall.Kill(worker, syscall.SIGKILL)
				}()
			}
			signatures, err := s.Output("C_SignFinal", make([]byte, 64*items))
			h.Check(err)
			if stoodIn := counter(h, s, "fallback_items") > fallback; stoodIn != (run == "gpu killed") || stoodIn && <-killed != nil {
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
	onBothBackends(t, func(t *testing.T, h *harness.Home, s *client.Session) {
		call := ck.Call{Mechanism: ck.ECDSA.Twin()}
		for oid, size := range map[string]int{"\x2b\x81\x04\x00\x0a": 32, "\x2b\x81\x04\x00\x22": 48} {
			public, private, err := s.GenerateKeyPair(ck.ECKeyPairGen, ck.Template{ck.ECParams.Text("\x06\x05" + oid)}, nil)
			h.Check(err)
			digests := seededBytes(9 * size)
			signatures, err := s.Sign(call, private, nil, digests)
			if h.Check(err); len(signatures) != 2*len(digests) {
				t.Fatalf("%d bytes of digests have %d of signatures", len(digests), len(signatures))
			}
			h.Check(s.Verify(call, public, digests, signatures))
			info, err := s.Attribute(public, ck.PublicKeyInfo)
			h.Check(err)
			last := signatures[16*size:]
			signature, _ := asn1.Marshal([]*big.Int{new(big.Int).SetBytes(last[:size]), new(big.Int).SetBytes(last[size:])})
			h.Run("openssl", words("pkeyutl -verify -pubin -keyform DER -inkey %s -in %s -sigfile %s",
				h.Write("key", info), h.Write("digest", digests[8*size:]), h.Write("signature", signature))...)
			last[0] ^= 1
			expectCode(t, "a spoilt signature", s.Verify(call, public, digests, signatures), ck.SignatureInvalid)
		}
		_, p521, err := s.GenerateKeyPair(ck.ECKeyPairGen, ck.Template{ck.ECParams.Text("\x06\x05\x2b\x81\x04\x00\x23")}, nil)
		h.Check(err)
		expectCode(t, "a curve without batches", s.Call("C_SignInit", call, p521), ck.KeySizeRange)
	})
}
