package keystore

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"reflect"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/internal/erase"
)

// A Key is a token key in locked memory. Each holder calls Release once, and the last wipes it.
type Key struct {
	lease               *Lease
	serial, incarnation string
	holders             atomic.Int64
	// checked remembers the last right PIN of each role; see Vault.try.
	checked [roles][]byte
	tickets [roles]atomic.Value
}

// A token key is three independent keys, end to end.
const (
	sealPart = iota
	indexPart
	auditPart
	keyParts

	partSize = 32
	keySize  = keyParts * partSize
)

func blankKey(serial, incarnation string) (*Key, error) {
	lease, err := NewLease(keySize + int(roles)*sha256.Size)
	if err != nil {
		return nil, err
	}
	k := &Key{lease: lease, serial: serial, incarnation: incarnation}
	for role := range k.checked {
		k.checked[role] = lease.Bytes[keySize+role*sha256.Size:][:sha256.Size]
	}
	k.holders.Store(1)
	return k, nil
}

// NewKey returns a random key that belongs to no token, for records that are never stored.
func NewKey() (*Key, error) { return randomKey("") }

// randomKey returns the key of a new incarnation.
func randomKey(serial string) (*Key, error) {
	k, err := blankKey(serial, rand.Text())
	if err != nil {
		return nil, err
	}
	erase.After(func() { rand.Read(k.bytes()) })
	return k, nil
}

func (k *Key) bytes() []byte     { return k.lease.Bytes[:keySize:keySize] }
func (k *Key) part(i int) []byte { return k.bytes()[i*partSize:][:partSize] }

// Incarnation returns that of the token which the key opens.
func (k *Key) Incarnation() string { return k.incarnation }

// opens is false of a nil key.
func (k *Key) opens(t *Txn) bool { return k != nil && k.incarnation == t.Incarnation }

// Retain adds a holder. It reports false if the key is nil or already wiped.
func (k *Key) Retain() bool { return k != nil && Join(&k.holders) }

// Join adds one to a count of holders, unless the last has left.
func Join(holders *atomic.Int64) bool {
	for n := holders.Load(); n != 0; n = holders.Load() {
		if holders.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Release removes a holder. It does nothing to a nil key.
func (k *Key) Release() {
	if k != nil && k.holders.Add(-1) == 0 {
		k.lease.Retire()
		k.lease.Unpin()
	}
}

// keyedHash is SHA-256(0 ‖ SHA-256(key ‖ parts)); the outer hash stops length extension. Unlike
// crypto/hmac, it leaves nothing of the key on the heap.
func keyedHash(key []byte, parts ...[]byte) (hash [sha256.Size]byte) {
	erase.After(func() {
		inner := sha256.New() // it stays on the stack
		inner.Write(key)
		for _, part := range parts {
			inner.Write(part)
		}
		hash = sha256.Sum256(inner.Sum(make([]byte, 1, 1+sha256.Size)))
	})
	return hash
}

// macSize is the length of the MAC on an entry that is not sealed.
const macSize = 16

// withMAC appends a MAC of the entry's key and value to the value.
func (k *Key) withMAC(name, value []byte) []byte { return append(value, k.mac(name, value)...) }

func (k *Key) mac(name, value []byte) []byte {
	hash := keyedHash(k.part(indexPart), appendFields([]byte("mac"), name), value)
	return hash[:macSize]
}

// withoutMAC undoes withMAC. A nil key checks nothing.
func (k *Key) withoutMAC(name, stored []byte) ([]byte, error) {
	n := len(stored) - macSize
	if n < 0 || k != nil && subtle.ConstantTimeCompare(k.mac(name, stored[:n]), stored[n:]) != 1 {
		return nil, errForged
	}
	return stored[:n:n], nil
}

var errForged = fmt.Errorf("%w: an entry was written or altered by someone who has no PIN", ErrDamaged)

// withAEAD lends XChaCha20-Poly1305 under a key, then wipes the library's copy of the key.
func withAEAD(key []byte, use func(cipher.AEAD) error) error {
	return erase.Error(func() error {
		aead, err := chacha20poly1305.NewX(key)
		if err != nil {
			return err
		}
		defer reflect.ValueOf(aead).Elem().SetZero()
		return use(aead)
	})
}

const nonceSize = chacha20poly1305.NonceSizeX

// seal returns a random nonce, the ciphertext and the tag.
func seal(key, plain, bound []byte) (sealed []byte, err error) {
	nonce := make([]byte, nonceSize, nonceSize+len(plain)+chacha20poly1305.Overhead)
	rand.Read(nonce)
	err = withAEAD(key, func(aead cipher.AEAD) error {
		sealed = aead.Seal(nonce, nonce, plain, bound)
		return nil
	})
	return sealed, err
}

var errSeal = fmt.Errorf("%w: a seal is broken", ErrDamaged)

// unseal appends the plaintext to out.
func unseal(out, key, sealed, bound []byte) (plain []byte, err error) {
	if len(sealed) < nonceSize {
		return nil, errSeal
	}
	err = withAEAD(key, func(aead cipher.AEAD) error {
		if plain, err = aead.Open(out, sealed[:nonceSize], sealed[nonceSize:], bound); err != nil {
			return errSeal
		}
		return nil
	})
	return plain, err
}
