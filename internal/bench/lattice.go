package bench

import (
	"bytes"
	"crypto"

	"github.com/emmansun/gmsm/mldsa"
	"github.com/emmansun/gmsm/mlkem"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/keyfile"
)

// latticeKeys is the key objects that items choose among. So many fit in 8 MiB of locked memory.
const latticeKeys = 32

// A lattice is a parameter set of ML-DSA or ML-KEM.
type lattice struct {
	name     string
	seedSize int
	// peer returns gmsm's key of a seed.
	peer func(seed []byte) *pair
}

func init() {
	for _, l := range []*lattice{dsa("ml-dsa-44", mldsa.NewKey44), dsa("ml-dsa-65", mldsa.NewKey65), dsa("ml-dsa-87", mldsa.NewKey87)} {
		sign, verify := l.name+"-sign", l.name+"-verify"
		register(
			&Workload{Name: sign, Operation: sign, Function: "C_Sign", Mechanism: ck.MLDSA, Length: 32, Sample: l.sign(1)},
			&Workload{Name: verify, Operation: verify, Function: "C_Verify", Mechanism: ck.MLDSA, Length: 32, Sample: verifying(sign)},
			&Workload{Name: sign + "-keys", Operation: sign, Length: 32, Sample: l.sign(latticeKeys)},
			&Workload{Name: verify + "-keys", Operation: verify + "-public", Length: 32, Sample: l.verifyWithEach},
		)
	}
	for _, l := range []*lattice{
		kem("ml-kem-512", mlkem.NewDecapsulationKeyFromSeed512), kem("ml-kem-768", mlkem.NewDecapsulationKeyFromSeed768),
		kem("ml-kem-1024", mlkem.NewDecapsulationKeyFromSeed1024),
	} {
		encapsulate, decapsulate := l.name+"-encapsulate", l.name+"-decapsulate"
		register(
			&Workload{Name: encapsulate, Operation: encapsulate, Sample: l.encapsulate},
			&Workload{Name: decapsulate, Operation: decapsulate, Sample: l.decapsulate},
			&Workload{Name: encapsulate + "-keys", Operation: encapsulate + "-public", Sample: l.encapsulateForEach},
		)
	}
}

type encoder interface{ Bytes() []byte }

func dsa[Key interface{ Public() crypto.PublicKey }](name string, fromSeed func([]byte) (Key, error)) *lattice {
	return &lattice{name, mldsa.SeedSize, func(seed []byte) *pair {
		key, _ := fromSeed(seed)
		public := key.Public().(interface {
			encoder
			VerifyWithOptions(signature, message []byte, options crypto.SignerOpts) bool
		})
		return &pair{point: public.Bytes(), agrees: func(message, signature []byte) bool { return public.VerifyWithOptions(signature, message, nil) }}
	}}
}

func kem[Public encoder, Key interface {
	EncapsulationKey() Public
	Decapsulate(ciphertext []byte) ([]byte, error)
}](name string, fromSeed func([]byte) (Key, error)) *lattice {
	return &lattice{name, mlkem.SeedSize, func(seed []byte) *pair {
		key, _ := fromSeed(seed)
		return &pair{point: key.EncapsulationKey().Bytes(), agrees: func(ciphertext, secret []byte) bool {
			want, err := key.Decapsulate(ciphertext)
			return err == nil && bytes.Equal(secret, want)
		}}
	}}
}

func (l *lattice) generate(t *Target) (p *pair, err error) {
	kind, seed := keyfile.KindNamed(l.name), Random(1, l.seedSize).Data
	p, signs := l.peer(seed), kind.Type == ck.KeyMLDSA
	if p.private, err = t.Create(kind.Template(ck.ClassPrivateKey, ck.Seed.Bytes(seed), ck.Sign.Bool(signs))...); err == nil {
		p.public, err = t.Create(kind.Template(ck.ClassPublicKey, ck.Value.Bytes(p.point), ck.Verify.Bool(signs))...)
	}
	return p, err
}

// publicKeys returns a column with each item's.
func publicKeys(pairs []*pair, index []uint32) batch.Column {
	column := batch.Blank(len(index), len(pairs[0].point))
	for i, k := range index {
		copy(column.At(i), pairs[k].point)
	}
	return column
}

func (l *lattice) sign(keys int) sampler {
	return func(t *Target, items, length int) (*Sample, error) {
		return t.signing(l, keys, items, length, func(p *pair, message, signature []byte) bool { return p.agrees(message, signature) })
	}
}

// verifyWithEach gives every item its key in a column. The keys repeat, but the library expands each anew.
func (l *lattice) verifyWithEach(t *Target, items, length int) (*Sample, error) {
	signed, err := verifying(l.name+"-sign-keys")(t, items, length)
	if err != nil {
		return nil, err
	}
	x := sample(items, nil, signed.In[0], signed.In[1], publicKeys(t.made[l], signed.KeyIndex))
	x.Signatures, x.Right = &x.In[1], signed.Right
	return x, nil
}

func (l *lattice) encapsulate(t *Target, items, _ int) (*Sample, error) {
	pairs, err := t.pairs(l, 1)
	if err != nil {
		return nil, err
	}
	x := sample(items, []ck.Handle{pairs[0].public})
	x.Right = func(i int) bool { return pairs[0].agrees(x.Out[0].At(i), x.Out[1].At(i)) }
	return x, nil
}

func (l *lattice) encapsulateForEach(t *Target, items, _ int) (*Sample, error) {
	pairs, err := t.pairs(l, latticeKeys)
	if err != nil {
		return nil, err
	}
	index := deal(items, latticeKeys)
	x := sample(items, nil, publicKeys(pairs, index))
	x.Right = func(i int) bool { return pairs[index[i]].agrees(x.Out[0].At(i), x.Out[1].At(i)) }
	return x, nil
}

func (l *lattice) decapsulate(t *Target, items, _ int) (*Sample, error) {
	sent, err := l.encapsulate(t, items, 0)
	if err != nil {
		return nil, err
	}
	x := sample(items, []ck.Handle{t.made[l][0].private})
	return x, t.undoes(x, l.name+"-encapsulate", sent, func(i int) []byte { return sent.Out[1].At(i) })
}
