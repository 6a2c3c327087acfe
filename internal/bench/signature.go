package bench

import (
	"crypto/sha256"
	"crypto/sha512"
	"math/big"
	"slices"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/scheduler"
)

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
			&Workload{Name: sign, Operation: sign, Function: "C_Sign", Mechanism: s.mechanism, Length: s.length, Sample: s.sign(1)},
			&Workload{Name: verify, Operation: verify, Function: "C_Verify", Mechanism: s.mechanism, Length: s.length, Sample: verifying(sign)},
		)
		if s.length == 0 {
			register(
				&Workload{Name: sign + "-keys", Operation: sign, Sample: s.sign(manyKeys)},
				&Workload{Name: verify + "-keys", Operation: verify + "-public", Sample: s.verifyWithEach},
			)
		}
	}
}

func (c curve) generate(t *Target) (*pair, error) {
	return t.generatePair(c.Generate(), ck.ECPoint, 2*c.Size, ck.ECParams.Bytes(c.Params))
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

func (s *scheme) sign(keys int) sampler {
	return func(t *Target, items, length int) (*Sample, error) {
		if s.length == 0 {
			length = s.curve.Size
		}
		return t.signing(s.curve, min(keys, items), items, length, func(p *pair, in, signature []byte) bool { return s.accepts(p.point, in, signature) })
	}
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
