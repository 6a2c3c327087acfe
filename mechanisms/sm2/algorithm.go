// Package sm2 describes SM2: its keys, signatures, encryption and key exchange. Package scheme below it
// has the computations of GB/T 32918.
package sm2

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// Algorithm describes the key types and their mechanisms.
func Algorithm() mechanisms.Algorithm {
	digests, messages := mechanisms.Signature(ck.SM2, ck.KeySM2, rawScheme{}, nil), messageMechanism(ck.SM2SM3, rawScheme{})
	eckey.SM2.AddBatches(digests, messages, zColumn)
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{keyType(), exchangeKeys()}, Mechanisms: []*mechanisms.Mechanism{
		eckey.Generation(ck.SM2KeyPairGen, ck.KeySM2, generationBatches()...),
		digests, mechanisms.Signature(ck.SM2DER, ck.KeySM2, derScheme{}, nil),
		messages, messageMechanism(ck.SM2SM3DER, derScheme{}), messageMechanism(ck.SM3SM2, derScheme{}),
		{ID: ck.SM2SM3Digest, Param: mechanisms.BytesBetween(ec.PointSize, ec.PointSize+scheme.MaxIDSize), Digest: startDigest},
		encryption(ck.SM2Encrypt, encrypt, scheme.ParseCiphertext, encryptionBatches()...),
		encryption(ck.SM2EncryptDER, encryptDER, scheme.ParseDERCiphertext),
		{ID: ck.SM2Envelope, Keys: []ck.KeyType{ck.KeySM2}, Wrap: sealEnvelope, Unwrap: openEnvelope, Authenticated: true},
		{ID: ck.SM2Exchange, Keys: []ck.KeyType{ck.KeySM2, ck.KeySM2Exchange}, Param: mechanisms.ParsedByStarter, Derive: exchange},
	}}
}

func keyType() *mechanisms.KeyType {
	kind := eckey.KeyType(ck.KeySM2, 256)
	prepare := kind.Prepare
	kind.Adopt, kind.Prepare = adopt, func(key *mechanisms.Key) error {
		if err := prepare(key); err != nil {
			return err
		}
		k := eckey.Of(key)
		k.DefaultZ, k.EmptyZ = scheme.Z(nil, k.Public), scheme.Z([]byte{}, k.Public)
		return nil
	}
	return kind
}

// adopt serves pkcs11-tool, which knows no SM2 curve and so asks for P-256.
func adopt(templates ...*ck.Template) {
	public := *templates[0]
	if _, keyType := public.Kind(); keyType != ck.KeyEC || !bytes.Equal(public.Bytes(ck.ECParams), eckey.P256.Params) {
		return
	}
	for _, t := range templates {
		if _, keyType := t.Kind(); keyType == ck.KeyEC {
			t.Set(ck.Ulong(ck.KeyTypeAttr, ck.KeySM2))
		}
		if bytes.Equal(t.Bytes(ck.ECParams), eckey.P256.Params) {
			t.Set(ck.ECParams.Bytes(eckey.SM2.Params))
		}
	}
}
