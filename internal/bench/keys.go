package bench

import (
	"math/rand/v2"

	"github.com/warphsm/warphsm/ck"
)

// manyKeys is the key objects that the items of a signing workload choose among.
const manyKeys = 1000

// A pair is a key pair on the token. Its point is the public key, as other implementations take it.
type pair struct {
	public, private ck.Handle
	point           []byte
	// agrees is set if gmsm holds the pair too. It takes a message and its signature, or a ciphertext and what that holds.
	agrees func(in, out []byte) bool
}

// generatePair takes the point from the last size bytes of an attribute.
func (t *Target) generatePair(m ck.Mechanism, point ck.Attribute, size int, public ...ck.Attr) (p *pair, err error) {
	p = new(pair)
	p.public, p.private, err = t.GenerateKeyPair(m,
		append(public, ck.Token.Bool(false), ck.Verify.Bool(true), ck.Encrypt.Bool(true)),
		ck.Template{ck.Token.Bool(false), ck.Sign.Bool(true), ck.Decrypt.Bool(true)})
	if err == nil {
		p.point, err = t.Attribute(p.public, point)
	}
	p.point = p.point[max(0, len(p.point)-size):]
	return p, err
}

// A keyKind is a comparable value that makes pairs.
type keyKind interface {
	generate(t *Target) (*pair, error)
}

// pairs returns the first n of a kind, which all cells share.
func (t *Target) pairs(kind keyKind, n int) ([]*pair, error) {
	for len(t.made[kind]) < n {
		p, err := kind.generate(t)
		if err != nil {
			return nil, err
		}
		t.made[kind] = append(t.made[kind], p)
	}
	return t.made[kind][:n], nil
}

// deal gives each item one of so many keys.
func deal(items, keys int) (index []uint32) {
	for range items {
		index = append(index, uint32(rand.IntN(keys)))
	}
	return index
}

// signing returns a sample whose items choose among so many keys of a kind.
func (t *Target) signing(kind keyKind, keys, items, length int, accepts func(p *pair, in, signature []byte) bool) (*Sample, error) {
	pairs, err := t.pairs(kind, keys)
	if err != nil {
		return nil, err
	}
	x, index := sample(items, nil, Random(items, length)), deal(items, keys)
	for _, p := range pairs {
		x.Keys = append(x.Keys, p.private)
	}
	if keys > 1 {
		x.KeyIndex = index
	}
	x.verifier, x.Right = pairs[0].public, func(i int) bool { return accepts(pairs[index[i]], x.In[0].At(i), x.Out[0].At(i)) }
	return x, nil
}

// verifying has the token sign a sample of a workload, and makes one that verifies it.
func verifying(signing string) sampler {
	return func(t *Target, items, length int) (*Sample, error) {
		signed, err := Named(signing).Sample(t, items, length)
		if err != nil {
			return nil, err
		}
		out, err := t.results(signing, signed)
		if err != nil {
			return nil, err
		}
		x := sample(items, []ck.Handle{signed.verifier}, signed.In[0], out[0])
		x.KeyIndex, x.Signatures, x.Right = signed.KeyIndex, &x.In[1], signed.Right
		return x, nil
	}
}
