package bench

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/ec"
)

func init() {
	register(
		cbc("aes-cbc", ck.KeyAES, ck.AESCBC, aes.NewCipher),
		cbc("sm4-cbc", ck.KeySM4, ck.SM4CBC, sm4.NewCipher),
		&Workload{Name: "sm2-generate", Operation: "sm2-generate-sm4-kwp", Sample: generateSM2},
		&Workload{Name: "sm2-encrypt", Operation: "sm2-encrypt", Function: "C_Encrypt", Mechanism: ck.SM2Encrypt, Length: 32, Sample: encryptSM2},
		&Workload{Name: "sm2-decrypt", Operation: "sm2-decrypt", Function: "C_Decrypt", Mechanism: ck.SM2Encrypt, Length: 32, Sample: decryptSM2},
	)
}

func cbc(name string, keyType ck.KeyType, m ck.Mechanism, newCipher func([]byte) (cipher.Block, error)) *Workload {
	const size = aes.BlockSize
	return &Workload{
		Name: name, Function: "C_Encrypt", Mechanism: m, Length: 1024, Bytes: true,
		Sample: func(t *Target, items, length int) (*Sample, error) {
			key, value, err := t.secretKey(keyType, ck.Encrypt)
			x := sample(items, []ck.Handle{key}, Random(items, (length+size-1)/size*size))
			x.MechanismParam = Random(1, size).Data
			x.Right = func(i int) bool {
				block, _ := newCipher(value)
				want := bytes.Clone(x.In[0].At(i))
				cipher.NewCBCEncrypter(block, x.MechanismParam).CryptBlocks(want, want)
				return bytes.Equal(x.Out[0].At(i), want)
			}
			return x, err
		},
	}
}

func (t *Target) secretKey(keyType ck.KeyType, uses ...ck.Attribute) (key ck.Handle, value []byte, err error) {
	value = Random(1, 16).Data
	template := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType), ck.Value.Bytes(value)}
	for _, use := range uses {
		template.Set(use.Bool(true))
	}
	key, err = t.Create(template...)
	return key, value, err
}

func generateSM2(t *Target, items, _ int) (*Sample, error) {
	x := sample(items, nil)
	key, _, err := t.secretKey(ck.KeySM4, ck.Wrap, ck.Unwrap)
	x.Wrapping, x.Right = key, func(i int) bool {
		var private ck.Handle
		template := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM2)}
		if t.Call("C_UnwrapKey", ck.Call{Mechanism: ck.SM4KeyWrapKWP}, key, x.Out[1].At(i), template, &private) != nil {
			return false
		}
		point, err := t.Attribute(private, ck.ECPoint) // which the token computes anew
		return errors.Join(err, t.Destroy(private)) == nil && bytes.HasSuffix(point, x.Out[0].At(i))
	}
	return x, err
}

// knownSM2 is the SM2 pairs that the token and gmsm both hold.
type knownSM2 struct{}

func (knownSM2) generate(t *Target) (*pair, error) {
	d, point := make([]byte, ec.ScalarSize), append([]byte{4}, make([]byte, ec.PointSize)...)
	ec.SM2.GenerateKey(d, point[1:])
	key, err := sm2.NewPrivateKey(d)
	if err != nil {
		return nil, err
	}
	p, keyType := new(pair), ck.Ulong(ck.KeyTypeAttr, ck.KeySM2)
	p.agrees = func(ciphertext, message []byte) bool {
		want, err := sm2.Decrypt(key, ciphertext)
		return err == nil && bytes.Equal(message, want)
	}
	if p.private, err = t.Create(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), keyType, ck.Value.Bytes(d), ck.Decrypt.Bool(true)); err == nil {
		p.public, err = t.Create(ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), keyType, ck.ECPoint.Bytes(point), ck.Encrypt.Bool(true))
	}
	return p, err
}

func encryptSM2(t *Target, items, length int) (*Sample, error) {
	pairs, err := t.pairs(knownSM2{}, 1)
	if err != nil {
		return nil, err
	}
	x := sample(items, []ck.Handle{pairs[0].public}, Random(items, length))
	x.Right = func(i int) bool { return pairs[0].agrees(x.Out[0].At(i), x.In[0].At(i)) }
	return x, nil
}

func decryptSM2(t *Target, items, length int) (*Sample, error) {
	sealed, err := encryptSM2(t, items, length)
	if err != nil {
		return nil, err
	}
	x := sample(items, []ck.Handle{t.made[knownSM2{}][0].private})
	return x, t.undoes(x, "sm2-encrypt", sealed, sealed.In[0].At)
}
