package conformance

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// pinner never lets go. The tests that use it load the library, and so are not parallel.
var pinner runtime.Pinner

// cStruct lays out a C structure of numbers and pointers. A slice stands for its address alone.
func cStruct(fields ...any) (flat []byte) {
	for _, field := range fields {
		var word uint64
		switch field := field.(type) {
		case []byte:
			if len(field) > 0 {
				pinner.Pin(&field[0])
				word = uint64(uintptr(unsafe.Pointer(&field[0])))
			}
		case int:
			word = uint64(field)
		case ck.Mechanism:
			word = uint64(field)
		default:
			word = field.(uint64)
		}
		flat = binary.LittleEndian.AppendUint64(flat, word)
	}
	return flat
}

// got returns what a call gave, which must have succeeded.
func (c *caller) got(value []byte, err error) []byte {
	c.T.Helper()
	c.Check(err)
	return value
}

func (c *caller) made(key ck.Handle, err error) ck.Handle {
	c.T.Helper()
	c.Check(err)
	return key
}

func (c *caller) equal(what string, got, want []byte) {
	c.T.Helper()
	if !bytes.Equal(got, want) {
		c.T.Errorf("%s is %.40x, not %.40x", what, got, want)
	}
}

// A latticeSet is a parameter set under OpenSSL's name.
type latticeSet struct {
	name     string
	keyType  ck.KeyType
	generate ck.Mechanism
	number   uint64
}

var (
	mldsaSets = []latticeSet{
		{"ML-DSA-44", ck.KeyMLDSA, ck.MLDSAKeyPairGen, ck.MLDSA44},
		{"ML-DSA-65", ck.KeyMLDSA, ck.MLDSAKeyPairGen, ck.MLDSA65},
		{"ML-DSA-87", ck.KeyMLDSA, ck.MLDSAKeyPairGen, ck.MLDSA87},
	}
	mlkemSets = []latticeSet{
		{"ML-KEM-512", ck.KeyMLKEM, ck.MLKEMKeyPairGen, ck.MLKEM512},
		{"ML-KEM-768", ck.KeyMLKEM, ck.MLKEMKeyPairGen, ck.MLKEM768},
		{"ML-KEM-1024", ck.KeyMLKEM, ck.MLKEMKeyPairGen, ck.MLKEM1024},
	}
	mlkem = ck.Call{Mechanism: ck.MLKEM}
)

func (s latticeSet) template(class ck.Class, more ...ck.Attr) ck.Template {
	return slices.Concat(more, ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, s.keyType), ck.Ulong(ck.ParameterSet, s.number)})
}

func (c *caller) latticePair(set latticeSet, attributes ...ck.Attr) (public, private ck.Handle) {
	c.T.Helper()
	return c.generate(set.generate, ck.Template{ck.Ulong(ck.ParameterSet, set.number)}, attributes...)
}

// A latticePeer has OpenSSL on the other side, and a key under which PKCS#8 goes between the two.
type latticePeer struct {
	*caller
	program   string
	transport ck.Handle
}

var transportKey = bytes.Repeat([]byte{0x11}, 16)

func newLatticePeer(t *testing.T) *latticePeer {
	c := newCaller(t)
	return &latticePeer{c, c.NewOpenSSL(), c.importSecret(ck.KeyAES, transportKey, wrapsOnly...)}
}

// openssl returns the output file of a command.
func (p *latticePeer) openssl(out string, arguments ...string) []byte {
	p.T.Helper()
	p.Home.Run(p.program, append(arguments, "-out", out)...)
	return p.Read(out)
}

func (p *latticePeer) keyWrap(direction, in, out string) []byte {
	return p.openssl(out, "enc", direction, "-id-aes128-wrap-pad", "-iv", "A65959A6", "-K", hex.EncodeToString(transportKey), "-in", in)
}

// eachKey gives try a pair that both sides hold, in the file "key": one that the token has generated, and
// OpenSSL's in each form of PKCS#8.
func (p *latticePeer) eachKey(set latticeSet, try func(public, private ck.Handle, generated bool)) {
	both := func(public, private ck.Handle, generated bool) {
		info := p.openssl("public", "pkey", "-in", "key", "-pubout", "-outform", "DER")
		if p.equal(set.name+"'s public key", p.got(p.Attribute(private, ck.PublicKeyInfo)), info); public == 0 {
			const infoHead = 22
			public = p.made(p.Create(set.template(ck.ClassPublicKey, ck.Value.Bytes(info[infoHead:]))...))
		}
		p.equal(set.name+"'s public half", p.got(p.Attribute(public, ck.PublicKeyInfo)), info)
		try(public, private, generated)
	}
	leave := func(private ck.Handle) {
		p.Write("wrapped", p.got(p.Output("C_WrapKey", nil, kwp, p.transport, private)))
		p.keyWrap("-d", "wrapped", "key")
	}
	public, private := p.latticePair(set, ck.Extractable.Bool(true), ck.Token.Bool(true))
	leave(private)
	both(public, private, true)
	for _, form := range []string{"seed-priv", "seed-only", "priv-only", "oqskeypair", "bare-seed", "bare-priv"} {
		p.openssl("key", "genpkey", "-algorithm", set.name, "-outform", "DER", "-provparam", string(bytes.ToLower([]byte(set.name[:6])))+".output_formats="+form)
		p.expect(0, "C_UnwrapKey", kwp, p.transport, p.keyWrap("-e", "key", "wrapped"), set.template(ck.ClassPrivateKey, ck.Extractable.Bool(true))[:3], &private)
		if form == "priv-only" { // it has no seed to leave with
			leave(private)
		}
		both(0, private, false)
	}
}

func TestMLKEMWorksBothWaysWithOpenSSL(t *testing.T) {
	p := newLatticePeer(t)
	for _, set := range mlkemSets {
		p.eachKey(set, func(public, private ck.Handle, _ bool) {
			ciphertext := p.openssl("ciphertext", "pkeyutl", "-encap", "-pubin", "-inkey", "public", "-secret", "secret")
			p.equal("the decapsulated secret", p.got(p.Attribute(p.made(p.Decapsulate(mlkem, private, ciphertext, readableKey...)), ck.Value)), p.Read("secret"))

			key, ciphertext, err := p.Encapsulate(mlkem, public, readableKey...)
			p.Check(err)
			for _, altered := range []bool{false, true} {
				if altered { // implicit rejection gives both sides the same other secret
					ciphertext[0] ^= 1
					key = p.made(p.Decapsulate(mlkem, private, ciphertext, readableKey...))
				}
				p.Home.Run(p.program, "pkeyutl", "-decap", "-inkey", "key", "-in", p.Write("ciphertext", ciphertext), "-secret", "secret")
				p.equal("the secret", p.got(p.Attribute(key, ck.Value)), p.Read("secret"))
			}
		})
	}
}

func TestMLDSAWorksBothWaysWithOpenSSL(t *testing.T) {
	p := newLatticePeer(t)
	message, context := []byte(rand.Text()), []byte("context")
	sign := []string{"pkeyutl", "-sign", "-inkey", "key", "-in", "message", "-pkeyopt"}
	for _, set := range mldsaSets {
		p.eachKey(set, func(public, private ck.Handle, generated bool) {
			p.Write("message", message)
			fixed := ck.Call{Mechanism: ck.MLDSA, Param: cStruct(ck.DeterministicRequired, context, len(context))}
			want := p.openssl("signature", append(sign, "deterministic:1", "-pkeyopt", "context-string:context")...)
			if p.equal("the deterministic signature", p.got(p.Sign(fixed, private, nil, message)), want); !generated {
				return
			}
			for _, message := range [][]byte{{}, bytes.Repeat(message, 100_000)} {
				p.Write("message", message)
				call := ck.Call{Mechanism: ck.MLDSA}
				first, second := p.got(p.Sign(call, private, nil, message)), p.got(p.Sign(call, private, nil, message))
				if bytes.Equal(first, second) {
					t.Error("signatures are not hedged")
				}
				p.Home.Run(p.program, "dgst", "-verify", "public", "-signature", p.Write("signature", first), "message")
				theirs := p.openssl("signature", append(sign, "deterministic:0")...)
				p.Check(p.Verify(call, public, message, theirs))
				expectCode(t, "another context", p.Verify(fixed, public, message, theirs), ck.SignatureInvalid)
				expectCode(t, "a short signature", p.Verify(call, public, message, theirs[1:]), ck.SignatureLenRange)
			}
		})
	}
}

// OpenSSL has no HashML-DSA, but signs any M′ that it is given.
func TestHashMLDSASignsWhatOpenSSLDoes(t *testing.T) {
	p := newLatticePeer(t)
	set, seed, message, context := mldsaSets[1], bytes.Repeat([]byte{3}, 32), []byte("message"), []byte("context")
	p.openssl("key", "genpkey", "-algorithm", set.name, "-pkeyopt", "hexseed:"+hex.EncodeToString(seed))
	private := p.made(p.Create(set.template(ck.ClassPrivateKey, ck.Seed.Bytes(seed))...))
	public := p.made(p.Create(set.template(ck.ClassPublicKey, ck.Value.Bytes(p.got(p.Attribute(private, ck.PublicKeyInfo))[22:]))...))
	p.Write("message", message)
	for _, h := range []struct {
		name            string
		mechanism, hash ck.Mechanism
		options         []string
	}{
		{"SHA224", ck.HashMLDSASHA224, ck.SHA224, nil},
		{"SHA256", ck.HashMLDSASHA256, ck.SHA256, nil},
		{"SHA384", ck.HashMLDSASHA384, ck.SHA384, nil},
		{"SHA512", ck.HashMLDSASHA512, ck.SHA512, nil},
		{"SHA3-224", ck.HashMLDSASHA3_224, ck.SHA3_224, nil},
		{"SHA3-256", ck.HashMLDSASHA3_256, ck.SHA3_256, nil},
		{"SHA3-384", ck.HashMLDSASHA3_384, ck.SHA3_384, nil},
		{"SHA3-512", ck.HashMLDSASHA3_512, ck.SHA3_512, nil},
		{"SHAKE128", ck.HashMLDSASHAKE128, ck.SHAKE128Derive, []string{"-xoflen", "32"}},
		{"SHAKE256", ck.HashMLDSASHAKE256, ck.SHAKE256Derive, []string{"-xoflen", "64"}},
	} {
		digest := []byte(p.Home.Run(p.program, slices.Concat([]string{"dgst", "-binary", "-" + h.name}, h.options, []string{"message"})...))
		oid := p.openssl("oid", "asn1parse", "-genstr", "OID:"+h.name)
		p.Write("encoded", slices.Concat([]byte{1, byte(len(context))}, context, oid, digest))
		want := p.openssl("signature", "pkeyutl", "-sign", "-inkey", "key", "-in", "encoded", "-pkeyopt", "deterministic:1", "-pkeyopt", "message-encoding:0")
		param := cStruct(ck.DeterministicRequired, context, len(context), h.hash)
		whole, hashed := ck.Call{Mechanism: h.mechanism, Param: param[:24]}, ck.Call{Mechanism: ck.HashMLDSA, Param: param}
		p.equal(h.name+" of the message", p.got(p.Sign(whole, private, nil, message)), want)
		p.equal(h.name+" of the digest", p.got(p.Sign(hashed, private, nil, digest)), want)
		p.Check(p.Verify(whole, public, message, want))
		p.Check(p.Verify(hashed, public, digest, want))
		expectCode(t, "a short digest", p.Verify(hashed, public, digest[1:], want), ck.DataLenRange)
	}
}

func TestMLDSARefusesBadParameters(t *testing.T) {
	c := newCaller(t)
	public, private := c.latticePair(mldsaSets[0])
	long := make([]byte, 256)
	c.got(c.Sign(ck.Call{Mechanism: ck.MLDSA, Param: cStruct(ck.HedgeRequired, long, 255)}, private, nil, nil))
	for _, call := range []ck.Call{
		{Mechanism: ck.MLDSA, Param: cStruct(0, long, 256)},
		{Mechanism: ck.MLDSA, Param: cStruct(3, 0, 0)},
		{Mechanism: ck.MLDSA, Param: cStruct(0, 0, 1)},
		{Mechanism: ck.MLDSA, Param: cStruct(0, 0)},
		{Mechanism: ck.HashMLDSA},
		{Mechanism: ck.HashMLDSA, Param: cStruct(0, 0, 0, ck.SHA1)},
	} {
		c.expect(ck.MechanismParamInvalid, "C_SignInit", call, private)
	}
	c.expect(0, "C_VerifyInit", ck.Call{Mechanism: ck.MLDSA, Param: cStruct(3, 0, 0)}, public)
}

func TestLatticeKeysAreCheckedAndKeepTheirSeeds(t *testing.T) {
	c := newCaller(t)
	var handle ck.Handle
	for _, set := range slices.Concat(mldsaSets, mlkemSets) {
		_, guarded := c.latticePair(set)
		public, private := c.latticePair(set, readableKey...)
		seed, value, open := c.got(c.Attribute(private, ck.Seed)), c.got(c.Attribute(private, ck.Value)), c.got(c.Attribute(public, ck.Value))
		for _, secret := range []ck.Attr{ck.Seed.Bytes(seed), ck.Value.Bytes(value)} {
			c.expect(ck.AttributeSensitive, "C_GetAttributeValue", guarded, ck.Template{secret.Type.Bytes(nil)})
			c.expect(ck.AttributeReadOnly, "C_SetAttributeValue", private, ck.Template{secret})
			c.expect(ck.TemplateInconsistent, "C_GenerateKeyPair", ck.Call{Mechanism: set.generate},
				set.template(ck.ClassPublicKey), ck.Template{secret}, &handle, &handle)
			again := c.made(c.Create(set.template(ck.ClassPrivateKey, secret)...))
			c.equal("the public key", c.got(c.Attribute(again, ck.PublicKeyInfo)), c.got(c.Attribute(public, ck.PublicKeyInfo)))
			if found, err := c.Find(secret, ck.Sensitive.Bool(true)); len(found) > 0 || err != nil {
				t.Errorf("a search confirms a guess at %v: %v", secret.Type, err)
			}
			c.expect(ck.AttributeValueInvalid, "C_CreateObject", set.template(ck.ClassPrivateKey, secret.Type.Bytes(secret.Value[1:])), &handle)
		}
		c.made(c.Create(set.template(ck.ClassPrivateKey, ck.Seed.Bytes(seed), ck.Value.Bytes(value))...))
		seed[0] ^= 1
		c.expect(ck.AttributeValueInvalid, "C_CreateObject", set.template(ck.ClassPrivateKey, ck.Seed.Bytes(seed), ck.Value.Bytes(value)), &handle)
		for _, at := range []int{0, 200, len(value) - 300} {
			damaged := slices.Clone(value)
			clear(damaged[at:][:200])
			c.expect(ck.AttributeValueInvalid, "C_CreateObject", set.template(ck.ClassPrivateKey, ck.Value.Bytes(damaged)), &handle)
		}
		c.expect(ck.TemplateIncomplete, "C_CreateObject", set.template(ck.ClassPrivateKey), &handle)
		c.expect(ck.TemplateIncomplete, "C_CreateObject", set.template(ck.ClassPublicKey, ck.Value.Bytes(open))[:3], &handle)
		c.expect(ck.AttributeValueInvalid, "C_CreateObject", set.template(ck.ClassPublicKey, ck.Value.Bytes(open[1:])), &handle)
		set.number = 4
		c.expect(ck.ParameterSetNotSupported, "C_CreateObject", set.template(ck.ClassPublicKey, ck.Value.Bytes(open)), &handle)
	}
	unreduced := ck.Value.Bytes(bytes.Repeat([]byte{0xFF}, 800))
	c.expect(ck.AttributeValueInvalid, "C_CreateObject", mlkemSets[0].template(ck.ClassPublicKey, unreduced), &handle)
}

func TestJavaRunsBatchesOfLattices(t *testing.T) {
	j := jdk{programHome(t)}
	for label, kind := range map[string]string{"a": "ml-dsa-44", "b": "ml-dsa-44", "kem": "ml-kem-768"} {
		j.Warphsm("keygen", label, "--type", kind)
	}
	j.checks("Lattices")
}
