package bench

import (
	"crypto/ed25519"
	"math/rand/v2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
	"github.com/warphsm/warphsm/scheduler"
)

func init() {
	const sign, verify, length = "ed25519-sign", "ed25519-verify", 32
	register(
		&Workload{Name: sign, Operation: sign, Function: "C_Sign", Mechanism: ck.EdDSA, Length: length, Sample: edwardsKeys(1).sign},
		&Workload{Name: verify, Operation: verify, Function: "C_Verify", Mechanism: ck.EdDSA, Length: length, Sample: edwardsKeys(1).verify},
		&Workload{Name: sign + "-keys", Operation: sign, Length: length, Sample: edwardsKeys(manyKeys).sign},
		&Workload{Name: verify + "-keys", Operation: verify + "-public", Length: length, Sample: verifyEdwardsWithEach},
	)
}

// edwardsKeys is the number of Ed25519 key objects that the items choose among.
type edwardsKeys int

func (n edwardsKeys) pairs(t *Target) ([]*pair, error) {
	all, _ := once(t, eddsa.Ed25519.Name, func() (*[]*pair, error) { return new([]*pair), nil })
	for len(*all) < int(n) {
		p, err := t.generatePair(ck.ECEdwardsKeyPairGen, ck.ECParams.Bytes(eddsa.Ed25519.Params))
		if err == nil {
			p.point, err = t.Attribute(p.public, ck.ECPoint)
		}
		if err != nil {
			return nil, err
		}
		p.point, *all = p.point[len(p.point)-ed25519.PublicKeySize:], append(*all, p)
	}
	return (*all)[:n], nil
}

func (n edwardsKeys) sign(t *Target, items, length int) (*Sample, error) {
	pairs, err := min(n, edwardsKeys(items)).pairs(t)
	x, index := sample(items, nil, Random(items, length)), make([]uint32, items)
	for _, p := range pairs {
		x.Keys = append(x.Keys, p.private)
	}
	if len(pairs) > 1 {
		for i := range index {
			index[i] = rand.Uint32N(uint32(len(pairs)))
		}
		x.KeyIndex = index
	}
	x.Right = func(i int) bool { return ed25519.Verify(pairs[index[i]].point, x.In[0].At(i), x.Out[0].At(i)) }
	return x, err
}

func (n edwardsKeys) verify(t *Target, items, length int) (*Sample, error) {
	pairs, err := n.pairs(t)
	if err != nil {
		return nil, err
	}
	x, err := verification(t, Named("ed25519-sign"), items, length)
	if err == nil {
		x.Keys[0] = pairs[0].public
	}
	return x, err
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
