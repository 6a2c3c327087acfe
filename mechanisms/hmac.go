package mechanisms

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"
	"hash"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
)

// minMACSize is the shortest tag that the _GENERAL mechanisms make (RFC 2104, section 5).
const minMACSize = 10

func init() {
	for id, h := range map[ck.Mechanism]*hashFunction{
		ck.SM3HMAC: hashSM3, ck.SHA1HMAC: hashSHA1, ck.SHA224HMAC: hashSHA224,
		ck.SHA256HMAC: hashSHA256, ck.SHA384HMAC: hashSHA384, ck.SHA512HMAC: hashSHA512,
	} {
		register(hmacMechanism(id, h, nil))
	}
	for id, h := range map[ck.Mechanism]*hashFunction{
		ck.SHA1HMACGeneral: hashSHA1, ck.SHA224HMACGeneral: hashSHA224,
		ck.SHA256HMACGeneral: hashSHA256, ck.SHA384HMACGeneral: hashSHA384, ck.SHA512HMACGeneral: hashSHA512,
	} {
		register(hmacMechanism(id, h, bytesBetween(8, 8)))
	}
	register(&Mechanism{ID: ck.HKDFDerive, Keys: hmacKeys, Param: parsedByStarter, Derive: deriveHKDF})
}

// hmacMechanism describes an HMAC whose parameter, if it has one, is the tag's length as a CK_ULONG.
func hmacMechanism(id ck.Mechanism, h *hashFunction, param func([]byte) error) *Mechanism {
	start := func(key *Key, param []byte) (Operation, error) {
		size := uint64(h.size)
		if len(param) > 0 {
			size = binary.LittleEndian.Uint64(param)
		}
		if size < minMACSize || size > uint64(h.size) {
			return nil, ck.MechanismParamInvalid.Errorf("the tag must have %s bytes", span(minMACSize, h.size))
		}
		idle, _ := key.Parsed.(*idleMAC)
		a := idle.Swap(nil)
		if a == nil || a.function != h {
			erase.After(func() { a = &authenticating{function: h, state: hmac.New(h.new, key.Value), idle: idle} })
		}
		a.size = int(size)
		return a, nil
	}
	return &Mechanism{ID: id, Keys: hmacKeys, Param: param, Sign: start, Verify: start}
}

// authenticating is a running HMAC.
type authenticating struct {
	function *hashFunction
	state    hash.Hash
	size     int
	result   [sha512.Size]byte
	idle     *idleMAC
}

// An idleMAC is the Parsed form of an HMAC key: its last operation, which has hashed both pads.
type idleMAC = atomic.Pointer[authenticating]

func prepareHMAC(key *Key) error {
	key.Parsed = new(idleMAC)
	return nil
}

func (a *authenticating) Size(_ []byte, final bool) (int, error) {
	return finalSize(a.size, final), nil
}

func (a *authenticating) Update(_, in []byte) (int, error) {
	a.state.Write(in)
	return 0, nil
}

func (a *authenticating) tag(in []byte) []byte {
	a.state.Write(in)
	return a.state.Sum(a.result[:0])[:a.size]
}

func (a *authenticating) Final(out, in []byte) (int, error) {
	if len(out) < a.size {
		return a.size, ck.BufferTooSmall
	}
	return copy(out, a.tag(in)), nil
}

func (a *authenticating) Verify(in, tag []byte) error {
	if err := checkSignatureSize(tag, a.size); err != nil {
		return err
	}
	return verdict(hmac.Equal(a.tag(in), tag))
}

func (a *authenticating) End() {
	erase.After(a.state.Reset)
	clear(a.result[:])
	a.idle.Store(a)
}

func deriveHKDF(base *Key, param []byte, key *ck.Template) error {
	var p ck.HKDFParams
	if err := ck.Parse(param, &p); err != nil {
		return err
	}
	h, err := findHash(allHashes, func(h *hashFunction) bool { return h.id == p.Hash })
	if err != nil {
		return err
	}
	secret, err := newSecret(key, h.size)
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

func runHKDF(h *hashFunction, secret []byte, p *ck.HKDFParams, size int) ([]byte, error) {
	if p.SaltType == ck.HKDFSaltNull {
		p.Salt = nil
	}
	switch {
	case p.Extract && p.SaltType != ck.HKDFSaltNull && p.SaltType != ck.HKDFSaltData:
		return nil, ck.MechanismParamInvalid.Errorf("the salt of HKDF must be absent or given as data")
	case size > 255*h.size:
		return nil, ck.KeySizeRange.Errorf("HKDF gives at most %d bytes with this hash", 255*h.size)
	case p.Extract && p.Expand:
		return hkdf.Key(h.new, secret, p.Salt, string(p.Info), size)
	case p.Extract:
		return hkdf.Extract(h.new, secret, p.Salt)
	case p.Expand:
		return hkdf.Expand(h.new, secret, string(p.Info), size)
	}
	return nil, ck.MechanismParamInvalid.Errorf("HKDF must extract, expand or both")
}
