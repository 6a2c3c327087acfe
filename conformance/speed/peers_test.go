package speed

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"runtime"
	"testing"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/conformance/libsecp256k1"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
)

var cryptoMB = flag.String("crypto-mb", "libcrypto_mb.so", "the `path` of Intel's crypto_mb")

func needOneCore(b *testing.B) {
	if runtime.NumCPU() > 1 {
		b.Skip("the peers use one core, so run this under taskset -c 0")
	}
}

func race(b *testing.B, name string, items int, ours, peer func()) {
	b.Run(name, func(b *testing.B) { harness.Race(b, items, ours, peer) })
}

// singles are single calls on a token key, and verification under too many keys for any to get a precomputed table.
type singles struct{ sign, verify, verifyNewKey func() }

const manyKeys = 1024

func singlesOf(c curve, session *client.Session) (s singles) {
	s.sign, s.verify = c.newPair(session, ck.Token.Bool(true)).singleCalls()
	each := make([]func(), manyKeys)
	for i := range each {
		_, each[i] = c.newPair(session).singleCalls()
	}
	s.verifyNewKey = inTurn(each)
	return s
}

func gmsmSingles() singles {
	key, digest := must(sm2.GenerateKey(rand.Reader)), random(messageSize)
	signature := must(sm2.SignASN1(rand.Reader, key, digest, nil))
	verify := func() {
		if !sm2.VerifyASN1(&key.PublicKey, digest, signature) {
			panic("gmsm refuses its own signature")
		}
	}
	return singles{func() { must(sm2.SignASN1(rand.Reader, key, digest, nil)) }, verify, verify}
}

// BenchmarkSingle times an Init call with its C_Sign or C_Verify, beside SoftHSM for P-256 and gmsm for SM2.
func BenchmarkSingle(b *testing.B) {
	needOneCore(b)
	h, session := newToken(b)
	for _, c := range []curve{sm2Curve, p256Curve} {
		b.Run(c.name, func(b *testing.B) {
			ours, peer := singlesOf(c, session), gmsmSingles()
			if c.name == p256Curve.name {
				// SoftHSM keeps no tables, and is no faster with more keys.
				peer.sign, peer.verify = c.newPair(h.SoftHSM(), ck.Token.Bool(true)).singleCalls()
				peer.verifyNewKey = peer.verify
			}
			race(b, "sign", 1, ours.sign, peer.sign)
			race(b, "verify", 1, ours.verify, peer.verify)
			race(b, "verify-new-key", 1, ours.verifyNewKey, peer.verifyNewKey)
		})
	}
}

// BenchmarkBatch times batches beside crypto_mb and libsecp256k1, which also check our signatures and digests.
func BenchmarkBatch(b *testing.B) {
	needOneCore(b)
	_, session := newToken(b)
	for _, c := range []curve{sm2Curve, p256Curve, p384Curve, k1Curve} {
		b.Run(c.name, func(b *testing.B) { raceSignatures(b, c, session) })
	}
	for _, size := range []int{64, 1 << 10, 16 << 10} {
		b.Run(fmt.Sprint("SM3/", size), func(b *testing.B) { raceDigests(b, session, size) })
	}
}

// BenchmarkBesideOpenSSL times batches of SM2 signatures beside OpenSSL's signing on P-256, its fastest curve.
func BenchmarkBesideOpenSSL(b *testing.B) {
	needOneCore(b)
	_, session := newToken(b)
	key, messages, peer := sm2Curve.newPair(session), random(manyKeys*messageSize), must(NewOpenSSLSigner())
	defer peer.Close()
	sign, _, signatures := key.batchCalls(messages)
	harness.Race(b, manyKeys, sign, func() { check(peer.Sign(messages)) })
	gmsm, public := ectest.Peers["SM2"], key.point()
	for i := range manyKeys {
		digest := must(sm2.CalculateSM2Hash(gmsm.Key(public), messages[i*messageSize:][:messageSize], nil))
		if !gmsm.Accepts(public, digest, signatures[i*signatureSize:][:signatureSize]) {
			b.Fatalf("gmsm refuses signature %d", i)
		}
	}
}

// A batchPeer collects items, and then signs or verifies them all.
type batchPeer interface {
	Add(message, signature, d, public []byte) error
	Run(verify bool) error
}

func (c curve) newPeer() batchPeer {
	if c.name == k1Curve.name {
		return new(libsecp256k1.Batch)
	}
	return must(LoadCryptoMB(*cryptoMB, c.peerPrefix, c.name == sm2Curve.name))
}

func raceSignatures(b *testing.B, c curve, session *client.Session) {
	const items = manyKeys
	readable := ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)}
	key, messages := c.newPair(session, readable...), random(items*c.size)
	sign, verify, signatures := key.batchCalls(messages)
	d, public := must(key.Attribute(key.private, ck.Value)), key.point()

	ownKeys := &client.Batch{Operation: c.verifyPublic, Items: items, In: []client.Column{
		client.Fixed(messages, c.size), client.Fixed(nil, 2*c.size), client.Fixed(nil, 2*c.size),
	}}
	in, oneKey, manyKeys := ownKeys.In, c.newPeer(), c.newPeer()
	for i := range items {
		own := c.newPair(session)
		_, _, signature := own.batchCalls(in[0].At(i))
		in[1].Data, in[2].Data = append(in[1].Data, signature...), append(in[2].Data, own.point()...)
		check(oneKey.Add(in[0].At(i), signatures[2*c.size*i:][:2*c.size], d, public))
		check(manyKeys.Add(in[0].At(i), signature, d, in[2].At(i)))
	}
	race(b, "verify-one-key", items, verify, func() { check(oneKey.Run(true)) })
	race(b, "verify", items, running(session, ownKeys), func() { check(manyKeys.Run(true)) })
	race(b, "sign", items, sign, func() { check(oneKey.Run(false)) })
}

func raceDigests(b *testing.B, session *client.Session, size int) {
	messages, f := random(4<<20), must(Load(*cryptoMB, "mbx_sm3_msg_digest_mb16"))
	hash, digests := hashing(session, messages, size)
	theirs := make([]byte, len(digests))
	harness.Race(b, len(messages)/size, hash, func() { check(f.Hash(theirs, messages, size)) })
	if !bytes.Equal(digests, theirs) {
		b.Error("the digests differ")
	}
}
