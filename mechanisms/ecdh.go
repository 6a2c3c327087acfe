package mechanisms

import (
	"encoding/binary"

	"github.com/warphsm/warphsm/ck"
)

func init() {
	// The cofactor of each curve is 1, so the two mechanisms are the same.
	for _, id := range []ck.Mechanism{ck.ECDH1Derive, ck.ECDH1CofactorDerive} {
		register(&Mechanism{ID: id, Keys: []ck.KeyType{ck.KeyEC}, Param: parsedByStarter, Derive: deriveECDH})
	}
}

func deriveECDH(base *Key, param []byte, key *ck.Template) error {
	var p ck.ECDHParams
	if err := ck.Parse(param, &p); err != nil {
		return err
	}
	shared, err := ecKeyOf(base).agree(base.Value, p.PublicData)
	if err != nil {
		return ck.MechanismParamInvalid.Errorf("the peer's public key: %w", err)
	}
	defer clear(shared[:cap(shared)])
	secret, err := newSecret(key, len(shared))
	if err != nil {
		return err
	}
	if p.KDF != ck.KDFNull {
		return x963KDF(secret, shared, &p)
	}
	if len(p.SharedData) > 0 {
		return ck.MechanismParamInvalid.Errorf("shared data needs a key derivation function")
	}
	if len(secret) > len(shared) {
		return ck.KeySizeRange.Errorf("the shared secret has only %d bytes", len(shared))
	}
	// PKCS#11, "Elliptic curve Diffie-Hellman key derivation": truncation drops the leading bytes.
	copy(secret, shared[len(shared)-len(secret):])
	return nil
}

// agree returns the x of d times the peer's point.
func (k *ecKey) agree(d, peer []byte) ([]byte, error) {
	point := k.curve.unwrapPoint(peer)
	if point == nil {
		return nil, errPointFormat
	}
	if k.curve.own != nil {
		product := make([]byte, len(point))
		return product[:k.curve.size], k.curve.own.Mult(product, d, point)
	}
	private, err := k.standardPrivate.ECDH()
	if err != nil {
		return nil, err
	}
	public, err := private.Curve().NewPublicKey(uncompressed(point))
	if err != nil {
		return nil, err
	}
	return private.ECDH(public)
}

// x963KDF fills out as SEC 1, 3.6.1 says.
func x963KDF(out, shared []byte, p *ck.ECDHParams) error {
	h, err := findHash(standardHashes, func(h *hashFunction) bool { return h.kdf == p.KDF })
	if err != nil {
		return err
	}
	for counter := uint32(1); len(out) > 0; counter++ {
		d := h.start()
		d.state.Write(shared)
		d.state.Write(binary.BigEndian.AppendUint32(nil, counter))
		out = out[copy(out, d.sum(p.SharedData)):]
		d.End()
	}
	return nil
}
