package speed

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

// BenchmarkBatchEd25519 times batches beside crypto_mb, whose signatures must be ours.
func BenchmarkBatchEd25519(b *testing.B) {
	const items = manyKeys
	needOneCore(b)
	_, session := newToken(b)
	signer, verifier := must(Load(*cryptoMB, "mbx_ed25519_sign_mb8")), must(Load(*cryptoMB, "mbx_ed25519_verify_mb8"))
	edwards := curve{generate: ck.ECEdwardsKeyPairGen, params: ck.Template{ck.ECParams.Text("\x06\x03\x2b\x65\x70")}}
	key, messages := edwards.newPair(session, ck.Sensitive.Bool(false), ck.Extractable.Bool(true)), random(items*messageSize)
	sign, verify, signatures := key.calls(ck.EdDSA.Twin(), prefixed(messages, messageSize))
	seed, theirs := must(key.Attribute(key.private, ck.Value)), make([]byte, len(signatures))
	publics := bytes.Repeat(ed25519.NewKeyFromSeed(seed)[ed25519.SeedSize:], items)

	in := []client.Column{client.Fixed(messages, messageSize), client.Fixed(nil, signatureSize), client.Fixed(nil, ed25519.PublicKeySize)}
	for i := range items {
		own := ed25519.NewKeyFromSeed(random(ed25519.SeedSize))
		in[1].Data, in[2].Data = append(in[1].Data, ed25519.Sign(own, in[0].At(i))...), append(in[2].Data, own[ed25519.SeedSize:]...)
	}
	ownKeys := &client.Batch{Operation: "ed25519-verify-public", Items: items, In: in}
	race(b, "verify-one-key", items, verify, func() { check(verifier.Ed25519(signatures, messages, nil, publics)) })
	race(b, "verify", items, running(session, ownKeys), func() { check(verifier.Ed25519(in[1].Data, messages, nil, in[2].Data)) })
	peer := func() { check(signer.Ed25519(theirs, messages, seed, publics)) }
	race(b, "sign", items, sign, peer)
	if peer(); !bytes.Equal(signatures, theirs) {
		b.Error("the signatures differ")
	}
}
