package speed

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// This file prepares the work that is timed. An error panics, as the workers have no test to fail.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// newToken returns a session whose batches stay on the processor.
func newToken(b *testing.B) (*harness.Home, *client.Session) {
	h := harness.Empty(b)
	h.Env = append(h.Env, "WARPHSM_BACKEND=cpu")
	return h, h.NewToken(h.Load())
}

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// prefixed frames messages of one size for a batch twin.
func prefixed(messages []byte, size int) (stream []byte) {
	for message := range slices.Chunk(messages, size) {
		stream = append(binary.LittleEndian.AppendUint32(stream, uint32(size)), message...)
	}
	return stream
}

// A curve says how to sign as many bytes as its numbers have. In a batch SM2 takes them as a message, as crypto_mb's does.
type curve struct {
	name                        string
	size                        int
	generate, single, inBatches ck.Mechanism
	params                      ck.Template
	verifyPublic, peerPrefix    string
}

var (
	sm2Curve  = curve{"SM2", 32, ck.SM2KeyPairGen, ck.SM2, ck.SM2SM3, nil, "sm2-sm3-verify-public", "mbx_sm2_ecdsa_"}
	p256Curve = ecdsaCurve("P-256", 32, "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07", "p256", "mbx_nistp256_ecdsa_")
	p384Curve = ecdsaCurve("P-384", 48, "\x06\x05\x2b\x81\x04\x00\x22", "p384", "mbx_nistp384_ecdsa_")
	k1Curve   = ecdsaCurve("secp256k1", 32, "\x06\x05\x2b\x81\x04\x00\x0a", "secp256k1", "")
)

func ecdsaCurve(name string, size int, oid, batches, peerPrefix string) curve {
	return curve{name, size, ck.ECKeyPairGen, ck.ECDSA, ck.ECDSA, ck.Template{ck.ECParams.Text(oid)}, batches + "-verify-public", peerPrefix}
}

const messageSize, signatureSize, pointSize = 32, 64, 64

// A pair is a key pair in a session.
type pair struct {
	curve
	*client.Session
	public, private ck.Handle
}

func (c curve) newPair(s *client.Session, private ...ck.Attr) pair {
	p := pair{curve: c, Session: s}
	var err error
	p.public, p.private, err = s.GenerateKeyPair(c.generate, c.params, private)
	check(err)
	return p
}

// point returns x‖y.
func (p pair) point() []byte {
	encoded := must(p.Attribute(p.public, ck.ECPoint))
	return encoded[len(encoded)-2*p.size:]
}

// calls returns a call that signs the input, and one that verifies the latest signature.
func (p pair) calls(m ck.Mechanism, in []byte) (sign, verify func(), signatures []byte) {
	call := ck.Call{Mechanism: m}
	signatures = must(p.Sign(call, p.private, nil, in))
	return func() { must(p.Sign(call, p.private, signatures, in)) }, func() { check(p.Verify(call, p.public, in, signatures)) }, signatures
}

func (p pair) singleCalls() (sign, verify func()) {
	sign, verify, _ = p.calls(p.single, random(messageSize))
	return sign, verify
}

func (p pair) batchCalls(messages []byte) (sign, verify func(), signatures []byte) {
	if p.inBatches == ck.SM2SM3 {
		messages = prefixed(messages, messageSize)
	}
	return p.calls(p.inBatches.Twin(), messages)
}

// hashing returns a call that hashes messages of one size as a batch.
func hashing(s *client.Session, messages []byte, size int) (hash func(), digests []byte) {
	call, stream := ck.Call{Mechanism: ck.SM3.Twin()}, prefixed(messages, size)
	digests = must(s.Digest(call, nil, stream))
	return func() { must(s.Digest(call, digests, stream)) }, digests
}

// running returns a call that runs a batch, all of whose items are good.
func running(s *client.Session, call *client.Batch) func() {
	return func() {
		if check(s.Run(call)); call.Failed() >= 0 {
			panic("a good item is refused")
		}
	}
}

// inTurn returns a function that makes the next of calls.
func inTurn(calls []func()) func() {
	next := 0
	return func() {
		calls[next]()
		next = (next + 1) % len(calls)
	}
}
