// Package mldsa describes ML-DSA and HashML-DSA (FIPS 204). On the CPU, the lattice arithmetic comes from gmsm.
package mldsa

import (
	"crypto/rand"
	"crypto/sha3"
	"encoding/asn1"
	"hash"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sha"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	randomSize = 32
	maxContext = 255
)

var (
	shake128 = shakeOf(ck.SHAKE128Derive, sha3.NewSHAKE128, 32)
	shake256 = shakeOf(ck.SHAKE256Derive, sha3.NewSHAKE256, hashSize)
)

// A shake is SHAKE as a hash. Unlike that of x/crypto it does not copy its state, so only Reset may follow Sum.
type shake struct {
	*sha3.SHAKE
	size int
}

func shakeOf(id ck.Mechanism, start func() *sha3.SHAKE, size int) *mechanisms.Hash {
	return &mechanisms.Hash{ID: id, New: func() hash.Hash { return shake{start(), size} }, Size: size}
}

func (s shake) Size() int { return s.size }

func (s shake) Sum(before []byte) []byte {
	sum := append(before, make([]byte, s.size)...) //nolint:gocritic // as hash.Hash has it
	_, _ = s.Read(sum[len(before):])               // it cannot fail
	return sum
}

// A prehash is a hash of HashML-DSA, the mechanism that computes it, and the last arc of its object identifier.
type prehash struct {
	*mechanisms.Hash
	mechanism ck.Mechanism
	arc       int
}

var prehashes = []prehash{
	{sha.SHA224, ck.HashMLDSASHA224, 4}, {sha.SHA256, ck.HashMLDSASHA256, 1},
	{sha.SHA384, ck.HashMLDSASHA384, 2}, {sha.SHA512, ck.HashMLDSASHA512, 3},
	{sha.SHA3_224, ck.HashMLDSASHA3_224, 7}, {sha.SHA3_256, ck.HashMLDSASHA3_256, 8},
	{sha.SHA3_384, ck.HashMLDSASHA3_384, 9}, {sha.SHA3_512, ck.HashMLDSASHA3_512, 10},
	{shake128, ck.HashMLDSASHAKE128, 11}, {shake256, ck.HashMLDSASHAKE256, 12},
}

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	all := []*mechanisms.Mechanism{Family.Generation(ck.MLDSAKeyPairGen), withBatches(signature(ck.MLDSA, startPure)), signature(ck.HashMLDSA, startHashed)}
	for _, h := range prehashes {
		all = append(all, signature(h.mechanism, h.start))
	}
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{Family.KeyType()}, Mechanisms: all}
}

func signature(id ck.Mechanism, start mechanisms.Starter) *mechanisms.Mechanism {
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{ck.KeyMLDSA}, Param: mechanisms.ParsedByStarter, Sign: start, Verify: start}
}

// A scheme signs μ, or for HashML-DSA, a digest of the message.
type scheme struct {
	*half
	deterministic bool
	// prefix is what μ hashes before the message or the digest.
	prefix []byte
	// digestSize is 0 for pure ML-DSA.
	digestSize int
}

// checkParams ignores the hedge variant unless it is for signing.
func checkParams(p ck.SignParams, signing bool) error {
	if len(p.Context) > maxContext {
		return ck.MechanismParamInvalid.Errorf("an ML-DSA context has at most %d bytes", maxContext)
	}
	if signing && p.Hedge > ck.DeterministicRequired {
		return ck.MechanismParamInvalid.Errorf("there is no hedge variant %d", p.Hedge)
	}
	return nil
}

// newScheme builds M′ by algorithms 2 and 4.
func newScheme(key *mechanisms.Key, p ck.SignParams, h *prehash) (*scheme, error) {
	if err := checkParams(p, key.Class == ck.ClassPrivateKey); err != nil {
		return nil, err
	}
	s := &scheme{half: key.Parsed.(*half), deterministic: p.Hedge == ck.DeterministicRequired}
	s.prefix = slices.Concat(s.tr, []byte{0, byte(len(p.Context))}, p.Context)
	if h != nil {
		s.prefix[hashSize], s.digestSize = 1, h.Size
		s.prefix = append(s.prefix, der.Of(asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, h.arc})...)
	}
	return s, nil
}

// optionalParams parses a parameter that may be absent.
func optionalParams(param []byte) (p ck.SignParams, err error) {
	if len(param) > 0 {
		err = ck.Parse(param, &p)
	}
	return p, err
}

func optionalScheme(key *mechanisms.Key, param []byte, h *prehash) (*scheme, error) {
	p, err := optionalParams(param)
	if err != nil {
		return nil, err
	}
	return newScheme(key, p, h)
}

func startPure(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	s, err := optionalScheme(key, param, nil)
	if err != nil {
		return nil, err
	}
	op := mechanisms.StartSigning(key, s, shake256)
	_, err = op.Update(nil, s.prefix)
	return op, err
}

func (h prehash) start(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	s, err := optionalScheme(key, param, &h)
	if err != nil {
		return nil, err
	}
	return mechanisms.StartSigning(key, s, h.Hash), nil
}

// startHashed takes the digest from the caller.
func startHashed(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	var p ck.HashSignParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(prehashes, func(h prehash) bool { return h.ID == p.Hash })
	if i < 0 {
		return nil, ck.MechanismParamInvalid.Errorf("HashML-DSA does not take %v", p.Hash)
	}
	s, err := newScheme(key, p.SignParams, &prehashes[i])
	if err != nil {
		return nil, err
	}
	return mechanisms.StartSigning(key, s, nil), nil
}

func (s *scheme) Size(*mechanisms.Key) int { return s.Set.ResultSize }

func (s *scheme) mu(digest []byte) ([]byte, error) {
	if s.digestSize == 0 {
		return digest, nil
	}
	h := shake256.Start()
	defer h.End()
	return slices.Clone(h.Sum(append(s.prefix, digest...))), mechanisms.CheckDigestSize(digest, s.digestSize)
}

func (s *scheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	mu, err := s.mu(digest)
	if err != nil {
		return 0, err
	}
	random := make([]byte, randomSize)
	if !s.deterministic {
		_, _ = rand.Read(random) // it cannot fail
	}
	if scheduler.HasCard() { // on the cores, a batch is no faster than its items
		defer scheduler.Leave()
		if scheduler.Enter() && join(kernels[s.Set.Index()].crowd, key, out, random, mu) {
			return len(out), nil
		}
	}
	signature, err := s.sign(random, mu)
	return copy(out, signature), err
}

func (s *scheme) Verify(_ *mechanisms.Key, digest, signature []byte) error {
	mu, err := s.mu(digest)
	if err != nil {
		return err
	}
	if err := mechanisms.CheckSignatureSize(signature, s.Set.ResultSize); err != nil {
		return err
	}
	return mechanisms.Verdict(s.verify(signature, mu))
}
