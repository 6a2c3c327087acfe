// Package eddsa describes the keys of RFC 8410, and EdDSA. Single calls of Ed25519 come from the
// standard library, its batches from package edwards and the card, and the other curves from circl.
package eddsa

import (
	"crypto"
	"crypto/ed25519"

	"github.com/cloudflare/circl/sign/ed448"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

// Algorithm describes the key types and their mechanisms, but for ECDH.
func Algorithm() mechanisms.Algorithm {
	signing := []ck.KeyType{ck.KeyECEdwards}
	return mechanisms.Algorithm{
		KeyTypes: []*mechanisms.KeyType{keyType(ck.KeyECEdwards), keyType(ck.KeyECMontgomery)},
		Mechanisms: []*mechanisms.Mechanism{
			{ID: ck.ECEdwardsKeyPairGen, Keys: signing, GeneratePair: generate, Completes: true},
			{ID: ck.ECMontgomeryKeyPairGen, Keys: []ck.KeyType{ck.KeyECMontgomery}, GeneratePair: generate, Completes: true},
			withBatches(&mechanisms.Mechanism{
				ID: ck.EdDSA, Keys: signing, Suits: signs, Param: mechanisms.ParsedByStarter, Sign: startEdDSA, Verify: startEdDSA,
				GeneratePair: generate, Completes: true, // as GnuTLS asks before 3.8.2
			}),
		},
	}
}

func signs(key *mechanisms.Key) error {
	if c := keyOf(key).curve; c.Type != ck.KeyECEdwards {
		return ck.KeyTypeInconsistent.Errorf("a key on %s does not sign", c.Name)
	}
	return nil
}

// eddsa is one of the five schemes of RFC 8032.
type eddsa struct{ options ed25519.Options }

func optionalParams(param []byte) (p ck.EdDSAParams, err error) {
	if len(param) > 0 {
		err = ck.Parse(param, &p)
	}
	return p, err
}

func startEdDSA(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	p, err := optionalParams(param)
	if err != nil {
		return nil, err
	}
	if len(p.Context) > 255 {
		return nil, ck.MechanismParamInvalid.Errorf("an EdDSA context has at most 255 bytes")
	}
	s := &eddsa{ed25519.Options{Context: string(p.Context)}}
	if p.Prehash {
		s.options.Hash = crypto.SHA512
	}
	if p.Prehash && keyOf(key).curve == Ed25519 { // circl hashes by itself
		return mechanisms.StartSigning(key, s, sha.SHA512), nil
	}
	return mechanisms.StartSigning(key, s, nil).TakeMessage(), nil
}

func (*eddsa) Size(key *mechanisms.Key) int { return 2 * keyOf(key).curve.Size }

func (s *eddsa) Sign(key *mechanisms.Key, out, message []byte) (int, error) {
	switch k := keyOf(key); {
	case k.curve == Ed25519:
		signature, err := ed25519.PrivateKey(k.pair).Sign(nil, message, &s.options)
		return copy(out, signature), err
	case s.options.Hash != 0:
		return copy(out, ed448.SignPh(k.pair, message, s.options.Context)), nil
	default:
		return copy(out, ed448.Sign(k.pair, message, s.options.Context)), nil
	}
}

func (s *eddsa) Verify(key *mechanisms.Key, message, signature []byte) error {
	if err := mechanisms.CheckSignatureSize(signature, s.Size(key)); err != nil {
		return err
	}
	switch k := keyOf(key); {
	case k.curve == Ed25519:
		return mechanisms.Verdict(ed25519.VerifyWithOptions(k.public, message, signature, &s.options) == nil)
	case s.options.Hash != 0:
		return mechanisms.Verdict(ed448.VerifyPh(k.public, message, signature, s.options.Context))
	default:
		return mechanisms.Verdict(ed448.Verify(k.public, message, signature, s.options.Context))
	}
}
