package bench

import (
	"crypto/sha256"
	"crypto/sha512"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/scheduler"
)

// manyKeys is the key objects that the items of a signing workload choose among.
const manyKeys = 1000

// A scheme is signing on one curve, of digests or of messages.
type scheme struct {
	name      string
	mechanism ck.Mechanism
	length    int
	curve     curve
}

// A curve is one of ours with someone else's, which checks the results.
type curve struct {
	*eckey.Curve
	other *ectest.Peer
}

func schemes() (all []*scheme) {
	for _, c := range eckey.Curves {
		if digests, messages := c.BatchNames(); digests != "" && ectest.Peers[c.Own.Name()] != nil {
			both := curve{c, ectest.Peers[c.Own.Name()]}
			all = append(all, &scheme{digests, c.Digests(), 0, both}, &scheme{messages, c.Messages, 64, both})
		}
	}
	k1 := curve{eckey.Secp256k1, ectest.Peers["secp256k1"]}
	return append(all, &scheme{"secp256k1-recoverable", ck.ECDSARecoverable, 0, k1}, &scheme{"secp256k1-bip340", ck.BIP340, 0, k1})
}

func init() {
	for _, s := range schemes() {
		sign, verify := s.name+"-sign", s.name+"-verify"
		register(
			&Workload{Name: sign, Operation: sign, Function: "C_Sign", Mechanism: s.mechanism, Length: s.length, Sample: s.sign},
			&Workload{Name: verify, Operation: verify, Function: "C_Verify", Mechanism: s.mechanism, Length: s.length, Sample: s.verify},
		)
		if s.length == 0 {
			register(
				&Workload{Name: sign + "-keys", Operation: sign, Sample: s.signWithMany},
				&Workload{Name: verify + "-keys", Operation: verify + "-public", Sample: s.verifyWithEach},
			)
		}
	}
}

// A pair is a key pair on the token, and its point x‖y.
type pair struct {
	public, private ck.Handle
	point           []byte
}

func (c curve) pair(t *Target) (*pair, error) {
	return once(t, c.Name, func() (*pair, error) { return c.generate(t) })
}

func (c curve) generate(t *Target) (*pair, error) {
	p, err := t.generatePair(c.Generate(), ck.ECParams.Bytes(c.Params))
	if err != nil {
		return nil, err
	}
	if p.point, err = t.Attribute(p.public, ck.ECPoint); err != nil {
		return nil, err
	}
	p.point = p.point[len(p.point)-2*c.Size:]
	return p, nil
}

func (t *Target) generatePair(m ck.Mechanism, public ...ck.Attr) (p *pair, err error) {
	p = new(pair)
	p.public, p.private, err = t.GenerateKeyPair(m,
		append(public, ck.Token.Bool(false), ck.Verify.Bool(true), ck.Encrypt.Bool(true)),
		ck.Template{ck.Token.Bool(false), ck.Sign.Bool(true), ck.Decrypt.Bool(true)})
	return p, err
}

func number(data []byte) *big.Int { return new(big.Int).SetBytes(data) }

func (s *scheme) accepts(point, input, signature []byte) bool {
	switch s.mechanism {
	case ck.ECDSARecoverable:
		return ectest.Recovers(point, input, signature)
	case ck.BIP340:
		return ectest.AcceptsSchnorr(point, input, signature)
	case ck.SM2SM3:
		input, _ = sm2.CalculateSM2Hash(s.curve.other.Key(point), input, nil)
	case ck.ECDSASHA256:
		input = new(sha256.Sum256(input))[:]
	case ck.ECDSASHA384:
		input = new(sha512.Sum384(input))[:]
	}
	return s.curve.other.Accepts(point, input, signature)
}

func (s *scheme) sign(t *Target, items, length int) (*Sample, error) {
	p, err := s.curve.pair(t)
	if err != nil {
		return nil, err
	}
	if s.length == 0 {
		length = s.curve.Size
	}
	x := sample(items, []ck.Handle{p.private}, Random(items, length))
	x.Right = func(i int) bool { return s.accepts(p.point, x.In[0].At(i), x.Out[0].At(i)) }
	return x, nil
}

func (s *scheme) verify(t *Target, items, length int) (*Sample, error) {
	x, err := verification(t, Named(s.name+"-sign"), items, length)
	if err != nil {
		return nil, err
	}
	p, err := s.curve.pair(t)
	x.Keys[0] = p.public
	return x, err
}

// verification has the token sign a sample, and returns one that verifies it, but for its key.
func verification(t *Target, signing *Workload, items, length int) (*Sample, error) {
	signed, err := signing.Sample(t, items, length)
	if err != nil {
		return nil, err
	}
	out, err := t.results(signing, signed)
	if err != nil {
		return nil, err
	}
	x := sample(items, make([]ck.Handle, 1), signed.In[0], out[0])
	x.Signatures, x.Right = &x.In[1], signed.Right
	return x, nil
}

func (s *scheme) signWithMany(t *Target, items, _ int) (*Sample, error) {
	pairs, err := once(t, "many "+s.curve.Name, func() (pairs []*pair, err error) {
		for len(pairs) < manyKeys && err == nil {
			var p *pair
			p, err = s.curve.generate(t)
			pairs = append(pairs, p)
		}
		return pairs, err
	})
	if err != nil {
		return nil, err
	}
	x := sample(items, nil, Random(items, s.curve.Size))
	for _, p := range pairs[:min(items, manyKeys)] {
		x.Keys = append(x.Keys, p.private)
	}
	for range items {
		x.KeyIndex = append(x.KeyIndex, uint32(rand.IntN(len(x.Keys))))
	}
	x.Right = func(i int) bool { return s.accepts(pairs[x.KeyIndex[i]].point, x.In[0].At(i), x.Out[0].At(i)) }
	return x, nil
}

// verifyWithEach gives every item a key of its own, which needs no object.
func (s *scheme) verifyWithEach(_ *Target, items, _ int) (*Sample, error) {
	size, chain := s.curve.Size, map[ck.Mechanism]*ec.Chain{ck.ECDSARecoverable: ec.Recoverable, ck.BIP340: ec.BIP340}[s.mechanism]
	digests, signatures := Random(items, size), batch.Blank(items, 2*size)
	points, secrets := batch.Blank(items, 2*size), batch.Blank(items, size)
	sign := func(from, to int) { s.curve.Own.SignRange(signatures, secrets.At, digests, from, to) }
	if chain != nil {
		signatures = batch.Blank(items, chain.Size)
		sign = func(from, to int) {
			chain.SignRange(signatures, func(i int) []byte { return slices.Concat(secrets.At(i), points.At(i)) }, digests, from, to)
		}
	}
	scheduler.Parallel(items, ec.Grain, func(from, to int) {
		s.curve.Own.GenerateRange(secrets, points, from, to)
		for i := from; i < to; i++ {
			_ = s.curve.Own.Prepare(secrets.At(i), secrets.At(i))
		}
		sign(from, to)
	})
	if chain == ec.BIP340 {
		points.Width = size
	}
	x := sample(items, nil, digests, signatures, points)
	x.Signatures, x.Right = &x.In[1], func(i int) bool { return s.accepts(points.At(i), digests.At(i), signatures.At(i)) }
	return x, nil
}
