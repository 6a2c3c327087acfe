package bench

import (
	"crypto/ed25519"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
	"github.com/warphsm/warphsm/scheduler"
)

func init() {
	const sign, verify, length = "ed25519-sign", "ed25519-verify", 32
	register(
		&Workload{Name: sign, Operation: sign, Function: "C_Sign", Mechanism: ck.EdDSA, Length: length, Sample: signEdwards(1)},
		&Workload{Name: verify, Operation: verify, Function: "C_Verify", Mechanism: ck.EdDSA, Length: length, Sample: verifying(sign)},
		&Workload{Name: sign + "-keys", Operation: sign, Length: length, Sample: signEdwards(manyKeys)},
		&Workload{Name: verify + "-keys", Operation: verify + "-public", Length: length, Sample: verifyEdwardsWithEach},
	)
}

type edwardsKeys struct{}

func (edwardsKeys) generate(t *Target) (*pair, error) {
	return t.generatePair(ck.ECEdwardsKeyPairGen, ck.ECPoint, ed25519.PublicKeySize, ck.ECParams.Bytes(eddsa.Ed25519.Params))
}

func signEdwards(keys int) sampler {
	accepts := func(p *pair, message, signature []byte) bool { return ed25519.Verify(p.point, message, signature) }
	return func(t *Target, items, length int) (*Sample, error) {
		return t.signing(edwardsKeys{}, min(keys, items), items, length, accepts)
	}
}

// verifyEdwardsWithEach gives every item a key of its own, which needs no object.
func verifyEdwardsWithEach(_ *Target, items, length int) (*Sample, error) {
	seeds, messages := Random(items, ed25519.SeedSize), Random(items, length)
	signatures, points := batch.Blank(items, ed25519.SignatureSize), batch.Blank(items, ed25519.PublicKeySize)
	scheduler.Parallel(items, edwards.Grain, func(from, to int) {
		secrets := batch.Blank(to-from, edwards.SecretSize)
		for i := from; i < to; i++ {
			key := ed25519.NewKeyFromSeed(seeds.At(i))
			copy(points.At(i), key[ed25519.SeedSize:])
			edwards.Expand(secrets.At(i-from), key)
		}
		edwards.Sign(signatures.From(from), secrets.At, messages.From(from), 0, to-from)
	})
	x := sample(items, nil, messages, signatures, points)
	x.Signatures, x.Right = &x.In[1], func(i int) bool { return ed25519.Verify(points.At(i), messages.At(i), signatures.At(i)) }
	return x, nil
}
