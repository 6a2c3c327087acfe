package sm2

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"

	gmsm "github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm4"
)

func sound[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyTemplate(class ck.Class, keyType ck.KeyType, more ...ck.Attr) *ck.Template {
	return new(append(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType)}, more...))
}

func TestAnEnvelopeOpensOnlyWhole(t *testing.T) {
	all := mechanisms.NewCatalog(Algorithm(), sm4.Algorithm())
	open := func(template *ck.Template) *mechanisms.Key {
		sound(0, all.CompleteKey(template))
		return sound(all.NewKey(*template, make([]byte, all.KeyMemory(*template))))
	}
	recipient, d := sound(gmsm.GenerateKey(rand.Reader)), bytes.Repeat([]byte{7}, 32)
	private := open(keyTemplate(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(recipient.D.Bytes())))
	public := open(keyTemplate(ck.ClassPublicKey, ck.KeySM2, ck.ECPoint.Bytes(private.Attribute(ck.ECPoint))))
	m := sound(all.Mechanism(ck.SM2Envelope))
	wrapped := sound(m.WrapKey(public, nil, open(keyTemplate(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(d)))))
	if theirs := sound(gmsm.ParseEnvelopedPrivateKey(recipient, wrapped)); !bytes.Equal(theirs.D.Bytes(), d) {
		t.Errorf("gmsm reads %x", theirs.D)
	}

	// With the SM4 key alone, its holder would decrypt the private key.
	own := sound(scheme.ParseEnvelope(wrapped)).CipherKey
	other := sound(scheme.ParseDERCiphertext(sound(gmsm.EncryptASN1(rand.Reader, &recipient.PublicKey, d[:16]))))
	for c, want := range map[*scheme.Ciphertext]ck.Error{&own: ck.WrappedKeyInvalid, &other: 0} {
		bare := slices.Concat(c.C1, c.C3, c.C2)
		for _, try := range []ck.Call{{Mechanism: ck.SM2EncryptDER, Param: c.AppendDER(nil)}, {Mechanism: ck.SM2Encrypt, Param: bare}, {Mechanism: ck.SM2Encrypt, Param: der.Uncompressed(bare)}} {
			if err := sound(all.Mechanism(try.Mechanism)).UnwrapKey(private, nil, try.Param, keyTemplate(ck.ClassSecretKey, ck.KeySM4)); ck.Code(err) != want {
				t.Errorf("%v gave %v, want %v", try.Mechanism, err, want)
			}
		}
	}

	for at := range wrapped {
		altered, key := slices.Clone(wrapped), keyTemplate(ck.ClassPrivateKey, ck.KeySM2)
		altered[at] ^= 0x10
		// The cipher's NULL parameter is not read.
		if err := m.UnwrapKey(private, nil, altered, key); ck.Code(err) != ck.WrappedKeyInvalid && (err != nil || at > 16 || !bytes.Equal(key.Bytes(ck.Value), d)) {
			t.Errorf("a change of byte %d gave %v", at, err)
		}
	}
}
