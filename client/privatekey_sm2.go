package client

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"

	"github.com/emmansun/gmsm/ecdh"
	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
)

// An SM2Key takes the options of gmsm.
type SM2Key struct{ *tokenKey }

// Sign returns a signature in DER. Opts says what data is:
//
//	*sm2.SM2SignerOption           a message, with the option's ID; or e, if it says so
//	nil, as TLCP libraries pass    a message, with the default ID
//	a crypto.Hash                  e = SM3(Z‖M)
func (k *SM2Key) Sign(_ io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	call, err := sm2Signing(opts)
	if err != nil {
		return nil, err
	}
	if signature := k.signInBatch(k.joinerFor(call), data, inDER); signature != nil {
		return signature, nil
	}
	return k.sign(call, data, curveRoom)
}

const defaultID = "1234567812345678"

// joinerFor returns nil for a signer ID other than the default, since a batch has one ID.
func (k *SM2Key) joinerFor(call ck.Call) *joiner {
	if call.Mechanism == ck.SM2DER {
		return k.digests
	} else if call.Param == nil || string(call.Param) == defaultID {
		return k.messages
	}
	return nil
}

func sm2Signing(opts crypto.SignerOpts) (ck.Call, error) {
	option, ok := opts.(*sm2.SM2SignerOption)
	if opts == nil || ok && option == nil {
		return ck.Call{Mechanism: ck.SM2SM3DER}, nil
	} else if !ok {
		return ck.Call{Mechanism: ck.SM2DER}, nil
	}
	// gmsm has no methods that give these fields.
	fields := reflect.ValueOf(option).Elem()
	isMessage, id := fields.FieldByName("forceGMSign"), fields.FieldByName("uid")
	switch {
	case isMessage.Kind() != reflect.Bool || id.Kind() != reflect.Slice:
		return ck.Call{}, ck.MechanismParamInvalid.Errorf("the signer options of this release of gmsm cannot be read")
	case isMessage.Bool():
		return ck.Call{Mechanism: ck.SM2SM3DER, Param: id.Bytes()}, nil
	}
	return ck.Call{Mechanism: ck.SM2DER}, nil
}

// Decrypt takes C1‖C3‖C2, or C1‖C2‖C3 if opts says so. It tells DER by its first byte whatever opts
// says, as gmsm does and its callers rely on.
func (k *SM2Key) Decrypt(_ io.Reader, ciphertext []byte, opts crypto.DecrypterOpts) (_ []byte, err error) {
	if len(ciphertext) > 0 && ciphertext[0] == 0x30 {
		return k.decrypt(ck.Call{Mechanism: ck.SM2EncryptDER}, ciphertext)
	}
	if order, _ := opts.(*sm2.DecrypterOpts); order != nil && *order == *sm2.NewPlainDecrypterOpts(sm2.C1C2C3) {
		if ciphertext, err = sm2.AdjustCiphertextSplicingOrder(ciphertext, sm2.C1C2C3, sm2.C1C3C2); err != nil {
			return nil, ck.EncryptedDataInvalid.Errorf("%w", err)
		}
	}
	const compressed = 33
	if len(ciphertext) > compressed && ciphertext[0] != 4 {
		if x, y := elliptic.UnmarshalCompressed(sm2.P256(), ciphertext[:compressed]); x != nil {
			ciphertext = slices.Concat([]byte{4}, x.FillBytes(make([]byte, 32)), y.FillBytes(make([]byte, 32)), ciphertext[compressed:])
		}
	}
	return k.decrypt(ck.Call{Mechanism: ck.SM2Encrypt}, ciphertext)
}

// An Agreement is an SM2 key that also does the key exchange of GB/T 32918.3, with the methods of
// gotlcp's SM2KeyAgreement. The key needs CKA_DERIVE. An empty ID stands for the default one.
//
// The initiator, which in TLCP is the server, keeps a one-time key between its two calls, and so needs
// an Agreement for each exchange. A responder may share one.
type Agreement struct {
	*SM2Key
	begun *oneTimeKey
	size  int
}

// NewAgreement is cheap, and needs no closing.
func (k *SM2Key) NewAgreement() *Agreement { return &Agreement{SM2Key: k} }

// A oneTimeKey is a session object. If its exchange is dropped, it is destroyed when it is collected.
type oneTimeKey struct {
	handle  ck.Handle
	point   *ecdh.PublicKey
	cleanup runtime.Cleanup
}

const (
	initiator = 1
	responder = 2
)

func idOrDefault(id []byte) []byte {
	if len(id) == 0 {
		return []byte(defaultID)
	}
	return id
}

func (k *SM2Key) destroy(object ck.Handle) {
	_, _ = withSession(k.sessions, func(s *Session) (any, error) { return nil, s.Destroy(object) })
}

// derive returns a new key and one of its attributes.
func (k *SM2Key) derive(base ck.Handle, param []byte, wanted ck.Attribute, template ...ck.Attr) (key ck.Handle, value []byte, err error) {
	value, err = withSession(k.sessions, func(s *Session) (value []byte, err error) {
		if key, err = s.Derive(ck.Call{Mechanism: ck.SM2Exchange, Param: param}, base, template...); err != nil {
			return nil, err
		}
		if value, err = s.Attribute(key, wanted); err != nil {
			err = errors.Join(err, s.Destroy(key))
		}
		return value, err
	})
	return key, value, err
}

func (k *SM2Key) beginExchange(id []byte) (*oneTimeKey, error) {
	handle, message, err := k.derive(k.handle, idOrDefault(id), ck.ExchangeMessage)
	if err != nil {
		return nil, err
	}
	own := &oneTimeKey{handle: handle}
	// A cleanup must not wait for a server.
	own.cleanup = runtime.AddCleanup(own, func(handle ck.Handle) { go k.destroy(handle) }, handle)
	own.point, err = ecdh.P256().NewPublicKey(message)
	return own, err
}

func (k *SM2Key) finishExchange(own *oneTimeKey, role byte, id []byte, public, point *ecdh.PublicKey, size int) ([]byte, error) {
	own.cleanup.Stop()
	defer k.destroy(own.handle)
	if public == nil || point == nil {
		return nil, ck.ArgumentsBad.Errorf("the exchange needs both of the peer's keys")
	}
	param := slices.Concat([]byte{role}, public.Bytes(), point.Bytes(), []byte{0}, idOrDefault(id))
	key, secret, err := k.derive(own.handle, param, ck.Value, ck.Ulong(ck.ValueLen, size), ck.Sensitive.Bool(false), ck.Extractable.Bool(true))
	if err == nil {
		k.destroy(key)
	}
	return secret, err
}

// GenerateAgreementData begins an exchange for a secret of size bytes, and returns the initiator's
// public key and its one-time key.
func (a *Agreement) GenerateAgreementData(id []byte, size int) (public, oneTime *ecdh.PublicKey, err error) {
	own, err := a.beginExchange(id)
	if err != nil {
		return nil, nil, err
	}
	a.begun, a.size = own, size
	public, err = sm2.PublicKeyToECDH(a.public.(*ecdsa.PublicKey))
	return public, own.point, err
}

// GenerateKey ends the initiator's exchange with the responder's ID and keys, and returns the secret.
func (a *Agreement) GenerateKey(peerID []byte, peerPublic, peerOneTime *ecdh.PublicKey) ([]byte, error) {
	own := a.begun
	if a.begun = nil; own == nil {
		return nil, ck.OperationNotInitialized.Errorf("GenerateAgreementData has not begun an exchange")
	}
	return a.finishExchange(own, initiator, peerID, peerPublic, peerOneTime, a.size)
}

// GenerateAgreementDataAndKey is the responder's whole exchange. It returns its one-time key and the secret.
func (a *Agreement) GenerateAgreementDataAndKey(id, peerID []byte, peerPublic, peerOneTime *ecdh.PublicKey, size int) (*ecdh.PublicKey, []byte, error) {
	own, err := a.beginExchange(id)
	if err != nil {
		return nil, nil, err
	}
	secret, err := a.finishExchange(own, responder, peerID, peerPublic, peerOneTime, size)
	return own.point, secret, err
}
