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
			&Workload{Name: name + "-verify", Operation: name + "-sha256-verify", Function: "C_Verify", Mechanism: ck.SHA256RSAPKCS, Length: 64, Sample: s.verify},
		)
	}
}

func (s rsaSize) pair(t *Target) (*pair, error) {
	return once(t, fmt.Sprint("RSA", s), func() (*pair, error) {
		return t.generatePair(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, int(s)), ck.PublicExponent.Bytes([]byte{1, 0, 1}))
	})
}

func (s rsaSize) sign(t *Target, items, length int) (*Sample, error) {
	p, err := s.pair(t)
	if err != nil {
		return nil, err
	}
	modulus, err := t.Attribute(p.public, ck.Modulus)
	x := sample(items, []ck.Handle{p.private}, Random(items, length))
	x.Right = func(i int) bool {
		digest := sha256.Sum256(x.In[0].At(i))
		return rsa.VerifyPKCS1v15(&rsa.PublicKey{N: number(modulus), E: 1<<16 + 1}, crypto.SHA256, digest[:], x.Out[0].At(i)) == nil
	}
	return x, err
}

func (s rsaSize) verify(t *Target, items, length int) (*Sample, error) {
	x, err := verification(t, Named(fmt.Sprint("rsa", s, "-sign")), items, length)
	if err != nil {
		return nil, err
	}
	p, err := s.pair(t)
	x.Keys[0] = p.public
	return x, err
}
