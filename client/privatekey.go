package client

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// A PrivateKey is a key on a token for other packages to use. It is safe for concurrent use, and the
// signatures that many goroutines ask for at once are made in batches. The token draws all randomness,
// so the methods use no reader.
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
	// digests and messages join the key's signatures with others. Either may be nil.
	digests, messages *joiner
	// failing keeps a key whose last signature failed out of batches, which it would spoil.
	failing atomic.Bool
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
	key := &tokenKey{handle: handle, public: public, sessions: newSessionPool(s.Library, s.Slot)}
	// A batch has a mechanism of its own, which a key with a list may lack.
	if allowed, _ := s.Attribute(handle, ck.AllowedMechanisms); len(allowed) == 0 && s.Library.vendor != nil {
		key.findJoiners()
	}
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

func (k *tokenKey) findJoiners() {
	find := func(operation string, digestSize, signatureSize int) *joiner {
		return k.sessions.library.joiner(k.sessions.slot, batchKind{operation, digestSize, signatureSize})
	}
	switch public := k.public.(type) {
	case *rsa.PublicKey:
		if bits := public.N.BitLen(); bits == 2048 || bits == 3072 || bits == 4096 {
			k.messages = find(fmt.Sprintf("rsa%d-sign", bits), 0, public.Size())
		}
	case ed25519.PublicKey:
		k.messages = find("ed25519-sign", 0, ed25519.SignatureSize)
	case *ecdsa.PublicKey:
		switch public.Curve {
		case sm2.P256():
			k.digests, k.messages = find("sm2-sign", 32, 64), find("sm2-sm3-sign", 0, 64)
		case elliptic.P256():
			k.digests = find("p256-sign", 32, 64)
		case elliptic.P384():
			k.digests = find("p384-sign", 48, 96)
		}
	}
}

// Public returns the key as package x509 would parse it. An SM2 key is an *ecdsa.PublicKey on gmsm's curve.
func (k *tokenKey) Public() crypto.PublicKey { return k.public }

// Close implements PrivateKey.
func (k *tokenKey) Close() error { return k.sessions.close() }

// curveRoom holds a signature on any curve. Enough room saves the call that would ask for the length.
const curveRoom = 2 * 66

func (k *tokenKey) sign(call ck.Call, data []byte, room int) ([]byte, error) {
	signers.enter(1)
	defer signers.leave(1)
	signature, err := withSession(k.sessions, func(s *Session) ([]byte, error) { return s.Sign(call, k.handle, make([]byte, room), data) })
	if failed := err != nil; failed != k.failing.Load() {
		k.failing.Store(failed)
	}
	return signature, err
}

// signInBatch returns an encoded signature, or nil if the caller must make a call of its own.
func (k *tokenKey) signInBatch(j *joiner, data []byte, encode func([]byte) []byte) []byte {
	if j == nil || !signers.large() || !j.takes(data) || k.failing.Load() || k.sessions.closed.Load() {
		return nil
	}
	return j.sign(k, data, encode)
}

// inDER encodes r‖s.
func inDER(pair []byte) []byte { return der.AppendPair(make([]byte, 0, len(pair)+9), pair) }

func (k *tokenKey) decrypt(call ck.Call, ciphertext []byte) ([]byte, error) {
	return withSession(k.sessions, func(s *Session) ([]byte, error) {
		return s.Decrypt(call, k.handle, make([]byte, len(ciphertext)), ciphertext)
	})
}

type ecdsaKey struct{ *tokenKey }

func (k *ecdsaKey) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) ([]byte, error) {
	if signature := k.signInBatch(k.digests, digest, inDER); signature != nil {
		return signature, nil
	}
	pair, err := k.sign(ck.Call{Mechanism: ck.ECDSA}, digest, curveRoom)
	if err != nil {
		return nil, err
	}
	return inDER(pair), nil
}

type ed25519Key struct{ *tokenKey }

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
	} else if signature := k.signInBatch(k.messages, message, bytes.Clone); signature != nil {
		return signature, nil
	}
	return k.sign(call, message, curveRoom)
}
