package mechanisms

import "github.com/warphsm/warphsm/ck"

// A KEM is a mechanism's part in C_EncapsulateKey and C_DecapsulateKey. Its functions fill the secret. The
// key's type and class are checked before they are called, and so is the length of the ciphertext.
type KEM struct {
	// Size returns the length of a ciphertext.
	Size func(key *Key) int
	// SecretSize, unless it is 0, is the length of the secret. A shorter key is its first bytes.
	SecretSize               int
	Encapsulate, Decapsulate func(key *Key, param, ciphertext, secret []byte) error
}

// EncapsulateKey makes a secret key and writes its ciphertext, or says how much room that needs.
func (m *Mechanism) EncapsulateKey(public *Key, param, out []byte, key *ck.Template) (int, error) {
	if err := m.checkMaking(Encapsulate, m.KEM != nil, public, param, key); err != nil {
		return 0, err
	}
	size := m.KEM.Size(public)
	if len(out) < size {
		return size, ck.BufferTooSmall
	}
	return size, m.catalog.makeSecret(key, m.KEM.SecretSize, func(secret []byte) error { return m.KEM.Encapsulate(public, param, out[:size], secret) })
}

// DecapsulateKey makes the secret key that a ciphertext holds.
func (m *Mechanism) DecapsulateKey(private *Key, param, ciphertext []byte, key *ck.Template) error {
	if err := m.checkMaking(Decapsulate, m.KEM != nil, private, m.taken(Decapsulate, param), key); err != nil {
		return err
	}
	if size := m.KEM.Size(private); len(ciphertext) != size {
		return ck.WrappedKeyLenRange.Errorf("the ciphertext has %d bytes, and must have %d", len(ciphertext), size)
	}
	return m.catalog.makeSecret(key, m.KEM.SecretSize, func(secret []byte) error { return m.KEM.Decapsulate(private, param, ciphertext, secret) })
}
