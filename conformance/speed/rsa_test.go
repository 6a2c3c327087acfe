package speed

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
)

// BenchmarkBatchRSA times batches beside crypto_mb, which neither pads nor checks, and whose signatures must be ours.
func BenchmarkBatchRSA(b *testing.B) {
	const items = 64
	needOneCore(b)
	_, session := newToken(b)
	signer, verifier := must(Load(*cryptoMB, "mbx_rsa_private_crt_mb8")), must(Load(*cryptoMB, "mbx_rsa_public_mb8"))
	for _, bits := range []int{2048, 3072, 4096} {
		rsa, size := curve{generate: ck.RSAPKCSKeyPairGen, params: ck.Template{ck.Ulong(ck.ModulusBits, bits)}}, bits/8
		key, messages := rsa.newPair(session, ck.Sensitive.Bool(false), ck.Extractable.Bool(true)), random(items*messageSize)
		little := func(size int, parts ...ck.Attribute) (all []byte) {
			for _, part := range parts {
				number := must(key.Attribute(key.private, part))
				slices.Reverse(number)
				all = slices.Concat(all, number, make([]byte, size-len(number)))
			}
			return all
		}
		private, public := little(size/2, ck.Prime1, ck.Prime2, ck.Exponent1, ck.Exponent2, ck.Coefficient), little(size, ck.Modulus)
		sign, verify, signatures := key.calls(ck.RSAPKCS.Twin(), prefixed(messages, messageSize))
		padded, theirs := make([]byte, len(signatures)), make([]byte, len(signatures))
		open := func() { check(verifier.RSA(padded, signatures, size, public)) }
		peer := func() { check(signer.RSA(theirs, padded, size, private)) }
		open()
		race(b, fmt.Sprint(bits, "/verify"), items, verify, open)
		race(b, fmt.Sprint(bits, "/sign"), items, sign, peer)
		if peer(); !bytes.Equal(signatures, theirs) || !bytes.HasSuffix(padded, messages[len(messages)-messageSize:]) {
			b.Error("the signatures differ")
		}
	}
}
