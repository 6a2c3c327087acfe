package conformance

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"testing/cryptotest"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

var pkcs1 = ck.Call{Mechanism: ck.RSAPKCS}

// A knownRSA is a key that both the test and the token have.
type knownRSA struct {
	*rsa.PrivateKey
	handle ck.Handle
}

func (c *caller) knownRSA(pBits, qBits int, use ck.Attribute) knownRSA {
	key, one := &rsa.PrivateKey{PublicKey: rsa.PublicKey{E: 65537}}, big.NewInt(1)
	for key.D == nil {
		p, _ := rand.Prime(rand.Reader, pBits)
		q, _ := rand.Prime(rand.Reader, qBits)
		key.N, key.Primes = new(big.Int).Mul(p, q), []*big.Int{p, q}
		key.D = new(big.Int).ModInverse(big.NewInt(int64(key.E)), new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one)))
	}
	return knownRSA{key, c.made(c.Create(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyRSA), use.Bool(true),
		allowing(ck.RSAPKCS), ck.Modulus.Bytes(key.N.Bytes()), ck.PublicExponent.Bytes([]byte{1, 0, 1}),
		ck.PrivateExponent.Bytes(key.D.Bytes()), ck.Prime1.Bytes(key.Primes[0].Bytes()), ck.Prime2.Bytes(key.Primes[1].Bytes())))}
}

// raw encrypts a block as it is.
func (k knownRSA) raw(block []byte) []byte {
	return new(big.Int).Exp(new(big.Int).SetBytes(block), big.NewInt(int64(k.E)), k.N).FillBytes(make([]byte, k.Size()))
}

// pad fills the room between a head and 00‖message with bytes that are not 0.
func (k knownRSA) pad(head string, message []byte) []byte {
	filler := []byte(rand.Text())
	filler = bytes.Repeat(filler, k.Size())[:k.Size()-len(head)-1-len(message)]
	return slices.Concat([]byte(head), filler, []byte{0}, message)
}

// badBlocks returns every way in which padding around a message can be wrong.
func (k knownRSA) badBlocks(message []byte) map[string][]byte {
	blocks := map[string][]byte{
		"first byte 1":  k.pad("\x01\x02", message),
		"block type 0":  k.pad("\x00\x00", message),
		"block type 1":  k.pad("\x00\x01", message),
		"block type 3":  k.pad("\x00\x03", message),
		"no first byte": k.pad("\x00\x00\x02", message),
		"no separator":  append(k.pad("\x00\x02", nil)[:k.Size()-1], 1),
		"zero":          nil,
		"one":           {1},
		"n-1":           new(big.Int).Sub(k.N, big.NewInt(1)).Bytes(),
	}
	for filler := range 8 {
		blocks[fmt.Sprint(filler, " bytes of filler")] = k.pad("\x00\x02"+"12345678"[:filler]+"\x00", message)
	}
	return blocks
}

// With -openssl4, each synthetic message must be OpenSSL's too. Those before 3.2 report an error instead.
func TestImplicitRejection(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	o, message := newOwner(t), sample[:48]
	// The mask of the synthetic length grows between moduli of 265 and 266 bytes.
	for _, bits := range [][2]int{{512, 512}, {515, 516}, {1024, 1024}, {1060, 1060}, {1064, 1064}, {1536, 1536}, {400, 1000}, {1000, 400}, {8, 1024}} {
		key := o.knownRSA(bits[0], bits[1], ck.Decrypt)
		o.Write("key", x509.MarshalPKCS1PrivateKey(key.PrivateKey))
		decrypt := func(name string, ciphertext []byte) []byte {
			plain := o.decryptInSteps(key, ciphertext)
			if *harness.OpenSSL4 != "" {
				o.Write("in", ciphertext)
				o.Home.Run(*harness.OpenSSL4+"/bin/openssl", words("pkeyutl -decrypt -keyform DER -inkey key -in in -out out")...)
				o.equal(fmt.Sprintf("%v bits, %s, beside OpenSSL's,", bits, name), plain, o.Read("out"))
			}
			return plain
		}
		for _, good := range [][]byte{nil, {0}, message, slices.Concat([]byte{0, 0, 2}, sample[:key.Size()-14])} {
			o.equal(fmt.Sprint("the message under ", bits), decrypt("good", key.raw(key.pad("\x00\x02", good))), good)
		}
		for name, block := range key.badBlocks(message) {
			if plain := decrypt(name, key.raw(block)); bytes.Contains(plain, message[40:]) || len(plain) > key.Size()-11 {
				t.Errorf("%v bits, %s: got %x", bits, name, plain)
			}
		}
		expectCode(t, "the modulus as a ciphertext", errorOf(o.Decrypt(pkcs1, key.handle, nil, key.N.Bytes())), ck.EncryptedDataInvalid)
	}
}

// decryptInSteps asks for the length, offers no room, and then just enough.
func (o *caller) decryptInSteps(key knownRSA, ciphertext []byte) []byte {
	o.T.Helper()
	out, bound, length := make([]byte, key.Size()), 0, 0
	o.Check(o.Call("C_DecryptInit", pkcs1, key.handle))
	if err := o.Call("C_Decrypt", ciphertext, nil, &bound); err != nil || bound != key.Size() {
		o.T.Fatalf("the length query gives %d: %v", bound, err)
	}
	err := o.Call("C_Decrypt", ciphertext, &out[0], &length)
	if needed := length; ck.Code(err) == ck.BufferTooSmall {
		if err = o.Call("C_Decrypt", ciphertext, &out[0], &length); length != needed {
			o.T.Errorf("a short buffer asks for %d bytes, and gets %d", needed, length)
		}
	}
	o.Check(err)
	o.equal("the second decryption", o.got(o.Decrypt(pkcs1, key.handle, nil, ciphertext)), out[:length])
	return out[:length]
}

func TestUnwrappingIsNoPaddingOracle(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	o, message := newOwner(t), sample[:16]
	key := o.knownRSA(512, 512, ck.Unwrap)
	unwrap := func(wrapped []byte, template ck.Template) (value []byte, err error) {
		var made ck.Handle
		template = slices.Concat(template, readableKey)
		if err := o.Call("C_UnwrapKey", pkcs1, key.handle, wrapped, template, &made); err != nil {
			return nil, err
		}
		return o.Attribute(made, ck.Value)
	}
	good := key.raw(key.pad("\x00\x02", message))
	ciphertexts := [][]byte{good, key.raw(key.pad("\x00\x02", nil)), key.raw(key.pad("\x00\x02", make([]byte, 17)))}
	for _, block := range key.badBlocks(message) {
		ciphertexts = append(ciphertexts, key.raw(block))
	}
	checkValue := o.get(o.importSecret(ck.KeyAES, message), ck.CheckValue)

	for i, row := range []struct {
		template ck.Template
		code     ck.Error
		sizes    []int // or any
	}{
		{secretKey(ck.KeySM4), 0, []int{16}},
		{secretKey(ck.KeyAES), 0, []int{16, 24, 32}},
		{secretKey(ck.KeyAES, ck.CheckValue.Bytes(nil)), 0, []int{16, 24, 32}},
		{secretKey(ck.KeyAES, ck.Ulong(ck.ValueLen, 16)), 0, []int{16}},
		{secretKey(ck.KeyAES, ck.Ulong(ck.ValueLen, 32)), 0, []int{32}},
		{secretKey(ck.KeyGenericSecret), 0, nil},
		{secretKey(ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 15)), 0, []int{15}},
		{secretKey(ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 117)), 0, []int{117}},
		{secretKey(ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 118)), ck.TemplateInconsistent, nil},
		{secretKey(ck.KeyAES, ck.Ulong(ck.ValueLen, 17)), ck.TemplateInconsistent, nil},
		{secretKey(ck.KeyAES, ck.ValueLen.Bytes(binary.NativeEndian.AppendUint32(nil, 16))), ck.TemplateInconsistent, nil},
		{secretKey(ck.KeyAES, ck.CheckValue.Bytes(checkValue)), ck.TemplateInconsistent, nil},
		{ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM2)}, ck.WrappedKeyInvalid, nil},
	} {
		sizes := map[int]bool{}
		for c, ciphertext := range ciphertexts {
			value, err := unwrap(ciphertext, row.template)
			again, _ := unwrap(ciphertext, row.template)
			genuine := c == 0 && row.code == 0 && (row.sizes == nil || row.sizes[0] == len(message))
			switch sizes[len(value)] = true; {
			case ck.Code(err) != row.code:
				t.Errorf("row %d, ciphertext %d: %v", i, c, err)
			case !bytes.Equal(value, again), row.sizes != nil && !slices.Contains(row.sizes, len(value)):
				t.Errorf("row %d, ciphertext %d: got %x, and then %x", i, c, value, again)
			case genuine != bytes.Equal(value, message), !genuine && bytes.Contains(value, message[4:12]):
				t.Errorf("row %d, ciphertext %d: got %x from the key %x", i, c, value, message)
			}
		}
		if len(sizes) < len(row.sizes) {
			t.Errorf("row %d: the length of the key tells which padding was good: %v", i, sizes)
		}
	}

	// If the keys of two lengths shared bytes, a real one would stand out from the rest.
	for c, ciphertext := range ciphertexts {
		short, _ := unwrap(ciphertext, secretKey(ck.KeyAES, ck.Ulong(ck.ValueLen, 24)))
		long, _ := unwrap(ciphertext, secretKey(ck.KeyAES, ck.Ulong(ck.ValueLen, 32)))
		free, _ := unwrap(ciphertext, secretKey(ck.KeyAES))
		fixed, _ := unwrap(ciphertext, secretKey(ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, len(free))))
		if bytes.Contains(long, short[:8]) || bytes.Contains(long, short[16:]) || !bytes.Equal(free, fixed) {
			t.Errorf("ciphertext %d gives %x, %x, %x and %x", c, short, long, free, fixed)
		}
	}
}
