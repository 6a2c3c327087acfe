package bench

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"

	"github.com/warphsm/warphsm/ck"
)

func init() {
	register(
		&Workload{Name: "rsa2048-sign", Function: "C_Sign", Mechanism: ck.SHA256RSAPKCS, Length: 64, Sample: signRSA},
		&Workload{Name: "rsa2048-verify", Function: "C_Verify", Mechanism: ck.SHA256RSAPKCS, Length: 64, Sample: verifyRSA},
	)
}

func rsaPair(t *Target) (*pair, error) {
	return once(t, "RSA", func() (*pair, error) {
		return t.generatePair(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048), ck.PublicExponent.Bytes([]byte{1, 0, 1}))
	})
}

func signRSA(t *Target, items, length int) (*Sample, error) {
	p, err := rsaPair(t)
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

func verifyRSA(t *Target, items, length int) (*Sample, error) {
	x, err := verification(t, Named("rsa2048-sign"), items, length)
	if err != nil {
		return nil, err
	}
	p, err := rsaPair(t)
	x.Keys[0] = p.public
	return x, err
}
