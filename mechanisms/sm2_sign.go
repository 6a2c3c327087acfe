package mechanisms

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2"
)

func init() {
	register(
		signatureMechanism(ck.SM2, ck.KeySM2, sm2Raw{}, nil),
		signatureMechanism(ck.SM2DER, ck.KeySM2, sm2DER{}, nil),
		sm2MessageMechanism(ck.SM2SM3, sm2Raw{}),
		sm2MessageMechanism(ck.SM2SM3DER, sm2DER{}),
	)
}

// signerID checks a parameter that is an SM2 ID.
var signerID = bytesBetween(0, sm2.MaxIDSize)

// z returns the Z of an SM2 key under an ID, where nil means the default.
func (k *ecKey) z(id []byte) []byte { return k.zIn(nil, id) }

// zIn is z with room for a Z that the key does not keep.
func (k *ecKey) zIn(room, id []byte) []byte {
	if id == nil || string(id) == sm2.DefaultID {
		return k.defaultZ[:]
	}
	if len(id) == 0 {
		return k.emptyZ[:]
	}
	z := sm2.Z(id, k.public)
	return append(room[:0], z[:]...)
}

// sm2MessageMechanism describes a mechanism that signs e = SM3(Z‖M).
func sm2MessageMechanism(id ck.Mechanism, s scheme) *Mechanism {
	start := func(key *Key, signer []byte) (Operation, error) {
		op := startSigning(key, s, hashSM3)
		op.hash.state.Write(ecKeyOf(key).zIn(op.hash.result[:], signer))
		return op, nil
	}
	return &Mechanism{ID: id, Keys: []ck.KeyType{ck.KeySM2}, Param: signerID, Sign: start, Verify: start}
}

// sm2Raw signs as r‖s, and unlike ECDSA takes a digest of one length only.
type sm2Raw struct{ ecRaw }

func (s sm2Raw) sign(key *Key, out, digest []byte) (int, error) {
	if err := checkDigestSize(digest, hashSM3.size); err != nil {
		return 0, err
	}
	return s.ecRaw.sign(key, out, digest)
}

func (s sm2Raw) verify(key *Key, digest, signature []byte) error {
	if err := checkDigestSize(digest, hashSM3.size); err != nil {
		return err
	}
	return s.ecRaw.verify(key, digest, signature)
}

// sm2DER signs as SEQUENCE {r, s}.
type sm2DER struct{}

func (sm2DER) size(*Key) int { return sm2.MaxDERSignatureSize }

func (sm2DER) sign(key *Key, out, digest []byte) (int, error) {
	if _, err := (sm2Raw{}).sign(key, out[:ec.SignatureSize], digest); err != nil {
		return 0, err
	}
	raw := [ec.SignatureSize]byte(out)
	return len(sm2.AppendDERSignature(out[:0], raw[:])), nil
}

func (sm2DER) verify(key *Key, digest, signature []byte) error {
	const shortest = 8 // r and s of one byte each
	if len(signature) < shortest || len(signature) > sm2.MaxDERSignatureSize {
		return ck.SignatureLenRange.Errorf("a DER signature cannot have %d bytes", len(signature))
	}
	var raw [ec.SignatureSize]byte
	if err := sm2.ParseDERSignature(raw[:], signature); err != nil {
		return ck.SignatureInvalid.Errorf("%w", err)
	}
	return sm2Raw{}.verify(key, digest, raw[:])
}
