package ecdsa

import (
	"encoding/binary"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

func deriveECDH(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
	var p ck.ECDHParams
	if err := ck.Parse(param, &p); err != nil {
		return err
	}
	shared, err := agree(base, p.PublicData)
	if err != nil {
		return ck.MechanismParamInvalid.Errorf("the peer's public key: %w", err)
	}
	defer clear(shared[:cap(shared)])
	secret, err := key.Secret(len(shared))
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

func agree(base *mechanisms.Key, peer []byte) ([]byte, error) {
	if base.Type == ck.KeyEC {
		return eckey.Of(base).Agree(base.Value, peer)
	}
	return eddsa.Agree(base, peer)
}

// x963KDF fills out as SEC 1, 3.6.1 says.
func x963KDF(out, shared []byte, p *ck.ECDHParams) error {
	h, err := mechanisms.FindHash(sha.All, func(h *mechanisms.Hash) bool { return h.KDF == p.KDF })
	if err != nil {
		return err
	}
	for counter := uint32(1); len(out) > 0; counter++ {
		d := h.Start()
		_, _ = d.Update(nil, shared)
		_, _ = d.Update(nil, binary.BigEndian.AppendUint32(nil, counter))
		out = out[copy(out, d.Sum(p.SharedData)):]
		d.End()
	}
	return nil
}
