package bench

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"fmt"

	"github.com/warphsm/warphsm/ck"
)

// An rsaSize is the bits of a modulus.
type rsaSize int

func init() {
	for _, s := range []rsaSize{2048, 3072, 4096} {
		name := fmt.Sprint("rsa", s)
		register(
			&Workload{Name: name + "-sign", Operation: name + "-sha256-sign", Function: "C_Sign", Mechanism: ck.SHA256RSAPKCS, Length: 64, Sample: s.sign},
			&Workload{Name: name + "-verify", Operation: name + "-sha256-verify", Function: "C_Verify", Mechanism: ck.SHA256RSAPKCS, Length: 64, Sample: verifying(name + "-sign")},
		)
	}
}

func (s rsaSize) generate(t *Target) (*pair, error) {
	return t.generatePair(ck.RSAPKCSKeyPairGen, ck.Modulus, int(s)/8, ck.Ulong(ck.ModulusBits, int(s)), ck.PublicExponent.Bytes([]byte{1, 0, 1}))
}

func (s rsaSize) sign(t *Target, items, length int) (*Sample, error) {
	return t.signing(s, 1, items, length, func(p *pair, message, signature []byte) bool {
		digest := sha256.Sum256(message)
		return rsa.VerifyPKCS1v15(&rsa.PublicKey{N: number(p.point), E: 1<<16 + 1}, crypto.SHA256, digest[:], signature) == nil
	})
}
