// Package hmac describes generic secrets and what is computed under them: HMAC and HKDF.
package hmac

import (
	"crypto/hkdf"
	"crypto/hmac"
	"hash"
	"slices"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
	"github.com/warphsm/warphsm/mechanisms/sha"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

// minMACSize is the shortest tag that the _GENERAL mechanisms make (RFC 2104, section 5).
const minMACSize = 10

var standard = []struct {
	hash           *mechanisms.Hash
	whole, general ck.Mechanism
	keyType        ck.KeyType
	generate       []ck.Mechanism
}{
	{sha.SHA1, ck.SHA1HMAC, ck.SHA1HMACGeneral, ck.KeySHA1HMAC, []ck.Mechanism{ck.SHA1KeyGen, ck.NCSHA1KeyGen}},
	{sha.SHA224, ck.SHA224HMAC, ck.SHA224HMACGeneral, ck.KeySHA224HMAC, []ck.Mechanism{ck.SHA224KeyGen, ck.NCSHA224KeyGen}},
	{sha.SHA256, ck.SHA256HMAC, ck.SHA256HMACGeneral, ck.KeySHA256HMAC, []ck.Mechanism{ck.SHA256KeyGen, ck.NCSHA256KeyGen}},
	{sha.SHA384, ck.SHA384HMAC, ck.SHA384HMACGeneral, ck.KeySHA384HMAC, []ck.Mechanism{ck.SHA384KeyGen, ck.NCSHA384KeyGen}},
	{sha.SHA512, ck.SHA512HMAC, ck.SHA512HMACGeneral, ck.KeySHA512HMAC, []ck.Mechanism{ck.SHA512KeyGen, ck.NCSHA512KeyGen}},
	{sha.SHA3_224, ck.SHA3_224HMAC, ck.SHA3_224HMACGeneral, ck.KeySHA3_224HMAC, []ck.Mechanism{ck.SHA3_224KeyGen}},
	{sha.SHA3_256, ck.SHA3_256HMAC, ck.SHA3_256HMACGeneral, ck.KeySHA3_256HMAC, []ck.Mechanism{ck.SHA3_256KeyGen}},
	{sha.SHA3_384, ck.SHA3_384HMAC, ck.SHA3_384HMACGeneral, ck.KeySHA3_384HMAC, []ck.Mechanism{ck.SHA3_384KeyGen}},
	{sha.SHA3_512, ck.SHA3_512HMAC, ck.SHA3_512HMACGeneral, ck.KeySHA3_512HMAC, []ck.Mechanism{ck.SHA3_512KeyGen}},
}

// Algorithm describes the key types and their mechanisms.
func Algorithm() (a mechanisms.Algorithm) {
	for _, keyType := range mechanisms.GenericSecrets {
		kind := mechanisms.SecretKeyType(keyType, 1, mechanisms.MaxSecretSize, 1)
		kind.Prepare = prepareHMAC
		a.KeyTypes = append(a.KeyTypes, kind)
	}
	generic := mechanisms.SecretKeyGen(ck.GenericSecretKeyGen, ck.KeyGenericSecret)
	generic.Keys, generic.InBits = mechanisms.GenericSecrets, true
	a.Mechanisms = []*mechanisms.Mechanism{
		generic, mechanisms.SecretKeyGen(ck.HKDFKeyGen, ck.KeyHKDF), hmacMechanism(ck.SM3HMAC, sm3.Hash, nil),
		{ID: ck.HKDFDerive, Keys: mechanisms.GenericSecrets, Param: mechanisms.ParsedByStarter, Derive: deriveHKDF},
	}
	for _, s := range standard {
		a.Mechanisms = append(a.Mechanisms, hmacMechanism(s.whole, s.hash, nil), hmacMechanism(s.general, s.hash, mechanisms.BytesBetween(8, 8)))
		for _, id := range s.generate {
			m := mechanisms.SecretKeyGen(id, s.keyType)
			m.Keys = append(m.Keys, ck.KeyGenericSecret)
			a.Mechanisms = append(a.Mechanisms, m)
		}
	}
	return itemwise.Add(a,
		itemwise.Pair{ID: 0x310, Name: "sm3-hmac", Mechanism: ck.SM3HMAC, TagSize: sm3.Size},
		itemwise.Pair{ID: 0x312, Name: "sha256-hmac", Mechanism: ck.SHA256HMAC, TagSize: sha.SHA256.Size},
	)
}

var allHashes = append([]*mechanisms.Hash{sm3.Hash}, sha.All...)

// hmacMechanism describes an HMAC whose parameter, if it has one, is the tag's length as a CK_ULONG.
func hmacMechanism(id ck.Mechanism, h *mechanisms.Hash, param func([]byte) error) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, param []byte) (_ mechanisms.Operation, err error) {
		size := h.Size
		if len(param) > 0 {
			if size, _, err = mechanisms.TagLength(param, minMACSize, h.Size); err != nil {
				return nil, err
			}
		}
		idle, generic := key.Parsed.(*idleMAC)
		if !generic {
			idle = new(idleMAC)
		}
		a := idle.Swap(nil)
		if a == nil || a.function != h {
			erase.After(func() { a = &authenticating{function: h, state: hmac.New(h.New, key.Value), idle: idle} })
		}
		a.State, a.Length, a.isReset = a.state, size, false
		return a, nil
	}
	m := &mechanisms.Mechanism{ID: id, Keys: mechanisms.GenericSecrets, Param: param, Sign: start, Verify: start}
	if id == ck.SHA256HMAC { // OpenStack Barbican makes its HMAC key as an AES key
		m.Keys = slices.Concat(m.Keys, []ck.KeyType{ck.KeyAES})
	}
	return m
}

// authenticating is a running HMAC.
type authenticating struct {
	mechanisms.Tagging
	function *mechanisms.Hash
	state    hash.Hash
	idle     *idleMAC
	isReset  bool
}

// An idleMAC is the Parsed form of an HMAC key: its last operation, which has hashed both pads.
type idleMAC = atomic.Pointer[authenticating]

func prepareHMAC(key *mechanisms.Key) error {
	key.Parsed = new(idleMAC)
	return nil
}

// Final resets the state within a step, whose traces are erased anyway.
func (a *authenticating) Final(out, in []byte) (int, error) {
	n, err := a.Tagging.Final(out, in)
	if a.isReset = err == nil; a.isReset {
		a.state.Reset()
	}
	return n, err
}

func (a *authenticating) End() {
	if !a.isReset {
		erase.After(a.state.Reset)
	}
	clear(a.Result[:])
	a.idle.Store(a)
}

func deriveHKDF(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
	var p ck.HKDFParams
	if err := ck.Parse(param, &p); err != nil {
		return err
	}
	h, err := mechanisms.FindHash(allHashes, func(h *mechanisms.Hash) bool { return h.ID == p.Hash })
	if err != nil {
		return err
	}
	secret, err := key.Secret(h.Size)
	if err != nil {
		return err
	}
	derived, err := runHKDF(h, base.Value, &p, len(secret))
	defer clear(derived)
	if err == nil && len(derived) != len(secret) {
		return ck.KeySizeRange.Errorf("HKDF without expansion gives %d bytes", len(derived))
	}
	copy(secret, derived)
	return err
}

func runHKDF(h *mechanisms.Hash, secret []byte, p *ck.HKDFParams, size int) ([]byte, error) {
	if p.SaltType == ck.HKDFSaltNull {
		p.Salt = nil
	}
	switch {
	case p.Extract && p.SaltType != ck.HKDFSaltNull && p.SaltType != ck.HKDFSaltData:
		return nil, ck.MechanismParamInvalid.Errorf("the salt of HKDF must be absent or given as data")
	case size > 255*h.Size:
		return nil, ck.KeySizeRange.Errorf("HKDF gives at most %d bytes with this hash", 255*h.Size)
	case p.Extract && p.Expand:
		return hkdf.Key(h.New, secret, p.Salt, string(p.Info), size)
	case p.Extract:
		return hkdf.Extract(h.New, secret, p.Salt)
	case p.Expand:
		return hkdf.Expand(h.New, secret, string(p.Info), size)
	}
	return nil, ck.MechanismParamInvalid.Errorf("HKDF must extract, expand or both")
}
