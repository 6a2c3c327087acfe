package sm2

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/scheduler"
)

// signerID checks a parameter that is an SM2 ID.
var signerID = mechanisms.BytesBetween(0, scheme.MaxIDSize)

// zOf returns the Z of a key under an ID, where nil means the default. One that the key does not
// keep goes into room.
func zOf(key *mechanisms.Key, id, room []byte) []byte {
	k := eckey.Of(key)
	if id == nil || string(id) == scheme.DefaultID {
		return k.DefaultZ[:]
	}
	if len(id) == 0 {
		return k.EmptyZ[:]
	}
	z := scheme.Z(id, k.Public)
	return append(room[:0], z[:]...)
}

// messageMechanism describes a mechanism that signs e = SM3(Z‖M).
func messageMechanism(id ck.Mechanism, s mechanisms.Scheme) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, signer []byte) (mechanisms.Operation, error) {
		op := mechanisms.StartSigning(key, s, sm3.Hash)
		_, err := op.Update(nil, zOf(key, signer, op.Room()))
		return op, err
	}
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{ck.KeySM2}, Param: signerID, Sign: start, Verify: start}
}

// startDigest computes e for the signer whose x‖y and ID are the parameter.
func startDigest(_ *mechanisms.Key, signer []byte) (mechanisms.Operation, error) {
	op, z := sm3.Hash.Start(), scheme.Z(signer[ec.PointSize:], signer[:ec.PointSize])
	_, err := op.Update(nil, z[:])
	return op, err
}

// rawScheme signs as r‖s, and unlike ECDSA takes a digest of one length only.
type rawScheme struct{ eckey.Raw }

func (s rawScheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	if err := mechanisms.CheckDigestSize(digest, sm3.Hash.Size); err != nil {
		return 0, err
	}
	return s.Raw.Sign(key, out, digest)
}

func (s rawScheme) Verify(key *mechanisms.Key, digest, signature []byte) error {
	if err := mechanisms.CheckDigestSize(digest, sm3.Hash.Size); err != nil {
		return err
	}
	return s.Raw.Verify(key, digest, signature)
}

// derScheme signs as SEQUENCE {r, s}.
type derScheme struct{}

func (derScheme) Size(*mechanisms.Key) int { return scheme.MaxDERSignatureSize }

func (derScheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	if _, err := (rawScheme{}).Sign(key, out[:ec.SignatureSize], digest); err != nil {
		return 0, err
	}
	raw := [ec.SignatureSize]byte(out)
	return len(der.AppendPair(out[:0], raw[:])), nil
}

func (derScheme) Verify(key *mechanisms.Key, digest, signature []byte) error {
	const shortest = 8 // r and s of one byte each
	if len(signature) < shortest || len(signature) > scheme.MaxDERSignatureSize {
		return ck.SignatureLenRange.Errorf("a DER signature cannot have %d bytes", len(signature))
	}
	var raw [ec.SignatureSize]byte
	if !der.ParsePair(raw[:], signature) {
		return ck.SignatureInvalid.Errorf("%w", scheme.ErrDER)
	}
	return rawScheme{}.Verify(key, digest, raw[:])
}

// zColumn returns each item's Z under the signer ID in the parameter.
func zColumn(call *mechanisms.Batch) batch.Column {
	if len(call.Keys) == 1 {
		return batch.Shared(zOf(call.Keys[0], call.Param, nil))
	}
	zs := batch.Blank(call.Items, sm3.Size)
	if len(call.Keys) == 0 {
		prefix, publics := scheme.ZPrefix(call.Param), call.In[len(call.In)-1]
		scheduler.Parallel(call.Items, ec.Grain, func(from, to int) { sm3.SumRange(zs, prefix, publics, from, to) })
		return zs
	}
	ofKey := make([][]byte, len(call.Keys))
	for i, key := range call.Keys {
		ofKey[i] = zOf(key, call.Param, nil)
	}
	scheduler.Parallel(call.Items, 16*ec.Grain, func(from, to int) {
		for i := from; i < to; i++ {
			copy(zs.At(i), ofKey[call.KeyIndex[i]])
		}
	})
	return zs
}
