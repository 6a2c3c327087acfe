package eddsa

import (
	"errors"
	"fmt"

	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/dh/x448"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
)

// Agrees refuses the keys of EdDSA.
func Agrees(key *mechanisms.Key) error {
	if k := keyOf(key); k != nil && k.curve.Type != ck.KeyECMontgomery {
		return ck.KeyTypeInconsistent.Errorf("a key on %s only signs", k.curve.Name)
	}
	return nil
}

// Agree is X25519 or X448 (RFC 7748). The peer's key may lie in a DER OCTET STRING.
func Agree(key *mechanisms.Key, peer []byte) ([]byte, error) {
	c := keyOf(key).curve
	if peer = der.Octets(peer, c.Size); peer == nil {
		return nil, fmt.Errorf("it must have %d bytes", c.Size)
	}
	shared := make([]byte, c.Size)
	if c == X25519 && x25519.Shared((*x25519.Key)(shared), (*x25519.Key)(key.Value), (*x25519.Key)(peer)) ||
		c == X448 && x448.Shared((*x448.Key)(shared), (*x448.Key)(key.Value), (*x448.Key)(peer)) {
		return shared, nil
	}
	return nil, errors.New("it has a small order")
}
