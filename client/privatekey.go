package client

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"io"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// A PrivateKey is a key on a token for other packages to use. It is safe for concurrent use, since each
// call takes a session of the key's own. The token draws all randomness, so the methods use no reader.
//
// An *SM2Key and an *RSAKey are also a crypto.Decrypter. ECDSA and Ed25519 keys are not, or crypto/tls
// would refuse them.
type PrivateKey interface {
	crypto.Signer
	// Close closes the key's sessions. The key stays on the token.
	Close() error
}

// A tokenKey is what all types of PrivateKey share.
type tokenKey struct {
	handle   ck.Handle
	public   crypto.PublicKey
	sessions *sessionPool
}

// FindPrivateKey returns the one private key that has this label.
func (s *Session) FindPrivateKey(label string) (PrivateKey, error) {
	handle, err := s.FindKey(ck.ClassPrivateKey, label)
	if err != nil {
		return nil, err
	}
	return s.PrivateKey(handle)
}

// PrivateKey returns the private key with that handle. It works while the user is logged in.
func (s *Session) PrivateKey(handle ck.Handle) (PrivateKey, error) {
	// Only a private key has this attribute.
	always, err := s.Attribute(handle, ck.AlwaysAuthenticate)
	if err != nil {
		return nil, ck.KeyHandleInvalid.Errorf("object %d is not a private key: %w", handle, err)
	} else if always[0] != 0 {
		return nil, ck.KeyFunctionNotPermitted.Errorf("key %d needs the PIN for each use, which a crypto.Signer cannot give", handle)
	}
	info, err := s.Attribute(handle, ck.PublicKeyInfo)
	if err != nil {
		return nil, err
	}
	public, err := smx509.ParsePKIXPublicKey(info)
	if err != nil {
		return nil, ck.KeyTypeInconsistent.Errorf("Go has no type for the public half of key %d: %w", handle, err)
	}
	key := tokenKey{handle, public, &sessionPool{library: s.Library, slot: s.Slot}}
	switch public.(type) {
	case *rsa.PublicKey:
		return &RSAKey{key}, nil
	case ed25519.PublicKey:
		return &ed25519Key{key}, nil
	case *ecdsa.PublicKey:
		if sm2.IsSM2PublicKey(public) {
			return &SM2Key{key}, nil
		}
		return &ecdsaKey{key}, nil
	}
	return nil, ck.KeyTypeInconsistent.Errorf("key %d is not one of SM2, ECDSA, Ed25519 or RSA", handle)
}

// Public returns the key as package x509 would parse it. An SM2 key is an *ecdsa.PublicKey on gmsm's curve.
func (k *tokenKey) Public() crypto.PublicKey { return k.public }

// Close implements PrivateKey.
func (k *tokenKey) Close() error { return k.sessions.close() }

// curveRoom holds a signature on any curve. Enough room saves the call that would ask for the length.
const curveRoom = 2 * 66

func (k *tokenKey) sign(call ck.Call, data []byte, room int) ([]byte, error) {
	return withSession(k.sessions, func(s *Session) ([]byte, error) { return s.Sign(call, k.handle, make([]byte, room), data) })
}

func (k *tokenKey) decrypt(call ck.Call, ciphertext []byte) ([]byte, error) {
	return withSession(k.sessions, func(s *Session) ([]byte, error) {
		return s.Decrypt(call, k.handle, make([]byte, len(ciphertext)), ciphertext)
	})
}

type ecdsaKey struct{ tokenKey }

func (k *ecdsaKey) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) ([]byte, error) {
	pair, err := k.sign(ck.Call{Mechanism: ck.ECDSA}, digest, curveRoom)
	if err != nil {
		return nil, err
	}
	return der.AppendPair(nil, pair), nil
}

type ed25519Key struct{ tokenKey }

func (k *ed25519Key) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, ck.MechanismParamInvalid.Errorf("Ed25519 on a token signs a message, and not its digest")
	}
	var p pins
	defer p.Unpin()
	call := ck.Call{Mechanism: ck.EdDSA}
	if options, ok := opts.(*ed25519.Options); ok && options.Context != "" {
		context := []byte(options.Context)
		call.Param = words(0, uint64(len(context)), uint64(p.address(first(context))))
	}
	return k.sign(call, message, curveRoom)
}
