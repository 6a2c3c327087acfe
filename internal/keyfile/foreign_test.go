package keyfile

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/cfca"
	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/internal/der"
)

// These tests are about the rarer files that users bring.

func fileIn(dir, name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }

func certify(key *sm2.PrivateKey) *smx509.Certificate {
	template := &smx509.Certificate{SerialNumber: must(rand.Int(rand.Reader, big.NewInt(1<<60))), Subject: pkix.Name{CommonName: "test"}}
	return must(smx509.ParseCertificate(must(smx509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
}

func TestCurvesThatAreSpeltOut(t *testing.T) {
	for _, kind := range curveKinds {
		dir := opensslKey(t, "EC -pkeyopt group:"+opensslGroup(kind))
		want := onlyKey(t, "key.der", fileIn(dir, "key.der"), Options{Kind: kind})
		for _, points := range []string{"uncompressed", "compressed", "hybrid"} {
			run(t, dir, "openssl ec -in key.pem -param_enc explicit -out full.pem -conv_form "+points)
			checkForm(t, points, fileIn(dir, "full.pem"), Options{}, want)
			checkForm(t, points, run(t, dir, "openssl ec -in full.pem -pubout -conv_form "+points), Options{}, &Key{Kind: kind, Public: want.Public})
		}
		checkForm(t, "PKCS#8", run(t, dir, "openssl pkcs8 -topk8 -nocrypt -in full.pem"), Options{}, want)
		certified := must(Parse(run(t, dir, "openssl req -x509 -key full.pem -subj /CN=test"), Options{}))
		if !reflect.DeepEqual(must(certified.Public()), want.Public) {
			t.Errorf("%s: the certificate is read for another key", kind.Name)
		}

		// With the public key for its base point, the curve is another, on which the private key is 1.
		base := Point(must(kind.fromScalar([]byte{1})).Public)
		forged := bytes.Replace(run(t, dir, "openssl ec -in key.pem -param_enc explicit -pubout -outform DER"), base, Point(want.Public), 1)
		wantRefusal(t, kind.Name+" with another base point", forged, Options{}, "a curve that the file spells out")
	}
}

func opensslGroup(kind *Kind) string {
	if bits, isNIST := strings.CutPrefix(kind.Name, "p"); isNIST {
		return "P-" + bits
	}
	return strings.NewReplacer("sm2", "SM2", "poolp", "poolP").Replace(kind.Name)
}

func TestCertificatesThatGoRefuses(t *testing.T) {
	dir := opensslKey(t, "SM2")
	want := onlyKey(t, "key.der", fileIn(dir, "key.der"), Options{})
	plain := run(t, dir, "openssl req -x509 -key key.pem -subj /CN=shop -set_serial 0x440102 -outform DER")
	for name, change := range map[string][2]string{
		"GBK in a PrintableString": {"\x0c\x04shop", "\x13\x04\xc9\xcc\xb5\xea"},
		"@ in a PrintableString":   {"\x0c\x04shop", "\x13\x04s@op"},
		"GBK in an IA5String":      {"\x0c\x04shop", "\x16\x04\xc9\xcc\xb5\xea"},
		"negative serial":          {"\x02\x03\x44\x01\x02", "\x02\x03\xc4\x01\x02"},
	} {
		odd := bytes.ReplaceAll(plain, []byte(change[0]), []byte(change[1]))
		if err := os.WriteFile(filepath.Join(dir, "odd.der"), odd, 0o600); err != nil || bytes.Equal(odd, plain) {
			t.Fatal(name, err)
		}
		run(t, dir, "openssl x509 -in odd.der -out odd.pem")
		for _, form := range []string{"x509 -in odd.pem", "x509 -in odd.pem -addtrust serverAuth", "crl2pkcs7 -nocrl -certfile odd.pem", "pkcs12 -export -inkey key.pem -in odd.pem -passout pass:"} {
			contents, err := Parse(run(t, dir, "openssl "+form), Options{})
			if err != nil || !bytes.Equal(contents.Certificates[0].Raw, odd) || !reflect.DeepEqual(must(contents.Public()), want.Public) {
				t.Errorf("%s, %s: %v", name, form, err)
			}
		}
	}
}

type typed struct {
	OID   asn1.ObjectIdentifier
	Value asn1.RawValue
}

func typedAs(encoded []byte, oid ...int) typed {
	return typed{oid, asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: encoded}}
}

// pfxOf returns a PKCS#12 file with one plain key, and the MAC that sign makes.
func pfxOf(key []byte, sign func(safes []byte) macData) []byte {
	data := func(content any) typed { return typedAs(der.Of(der.Of(content)), 1, 2, 840, 113549, 1, 7, 1) }
	safes := []typed{data([]typed{typedAs(key, 1, 2, 840, 113549, 1, 12, 10, 1, 1)})}
	return der.Of([]any{3, data(safes), sign(der.Of(safes))})
}

func TestPKCS12WithNoPassword(t *testing.T) {
	dir, salt := opensslKey(t, "SM2"), []byte("8 bytes.")
	key := fileIn(dir, "key.der")
	for name, password := range map[string][]byte{"a lone terminator": make([]byte, 64), "no bytes": nil} {
		file := pfxOf(key, func(safes []byte) (mac macData) {
			macKey := sha1.Sum(slices.Concat(bytes.Repeat([]byte{3}, 64), bytes.Repeat(salt, 8), password))
			sum := hmac.New(sha1.New, macKey[:])
			sum.Write(safes)
			mac.Digest.Algorithm.Algorithm, mac.Digest.Value, mac.Salt, mac.Iterations = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}, sum.Sum(nil), salt, 1
			return mac
		})
		must(0, os.WriteFile(filepath.Join(dir, "key.p12"), file, 0o600))
		run(t, dir, "openssl pkcs12 -in key.p12 -passin pass: -noout")
		checkForm(t, name, file, Options{}, onlyKey(t, "key.der", key, Options{}))
	}
}

func pbmac1File(key []byte, keySize int) []byte {
	return pfxOf(key, func(safes []byte) (mac macData) {
		salt, prf := []byte("8 bytes."), pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}}
		sum := hmac.New(sha256.New, must(pbkdf2.Key(sha256.New, testPassword, salt, 7, keySize)))
		sum.Write(safes)
		params := der.Of([]any{[]any{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}, []any{salt, 7, keySize, prf}}, prf})
		mac.Digest.Algorithm = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}, Parameters: asn1.RawValue{FullBytes: params}}
		mac.Digest.Value, mac.Salt, mac.Iterations = sum.Sum(nil), []byte("unused"), 1
		return mac
	})
}

func TestPBMAC1(t *testing.T) {
	key := must(sm2.GenerateKey(rand.Reader))
	encoded := must(smx509.MarshalPKCS8PrivateKey(key))
	checkForm(t, "PBMAC1", pbmac1File(encoded, 32), withPassword(testPassword), keyOf(key))
	if _, err := Parse(pbmac1File(encoded, 32), withPassword("wrong")); !errors.Is(err, ErrPassword) {
		t.Errorf("a wrong password gave %v", err)
	}
	if _, err := Parse(pbmac1File(encoded, 1), withPassword(testPassword)); err == nil {
		t.Error("a MAC key of one byte, which anyone can guess, is accepted")
	}
}

func TestCFCAFile(t *testing.T) {
	key := must(sm2.GenerateKey(rand.Reader))
	certificate := certify(key)
	file := base64.StdEncoding.AppendEncode(nil, must(cfca.MarshalSM2([]byte(testPassword), key, certificate)))
	contents := must(Parse(file, withPassword(testPassword)))
	if !reflect.DeepEqual(contents.Keys, []*Key{keyOf(key)}) || !bytes.Equal(contents.Certificates[0].Raw, certificate.Raw) {
		t.Errorf("read %+v", contents)
	}
	for i := range 600 { // Some give valid padding.
		if _, err := Parse(file, withPassword(hex.EncodeToString([]byte{byte(i), byte(i >> 8)}))); !errors.Is(err, ErrPassword) {
			t.Fatalf("a wrong password gave %v", err)
		}
	}
}

// unpadded is SM4-ECB as most key centres use it.
type unpadded struct{ pkcs.Cipher }

func (c unpadded) Encrypt(random io.Reader, key, plain []byte) (*pkix.AlgorithmIdentifier, []byte, error) {
	algorithm, sealed, err := c.Cipher.Encrypt(random, key, plain)
	return algorithm, sealed[:len(plain)], err
}

func signedAndEnveloped(content []byte, cipher pkcs.Cipher, recipient *sm2.PrivateKey) []byte {
	sender, message := must(sm2.GenerateKey(rand.Reader)), must(pkcs7.NewSMSignedAndEnvelopedData(content, cipher))
	must(0, errors.Join(message.AddSigner(certify(sender), sender), message.AddRecipient(certify(sender)), message.AddRecipient(certify(recipient))))
	return must(message.Finish())
}

func TestKeysInPKCS7Envelopes(t *testing.T) {
	scalar := append(bytes.Repeat([]byte{0x5a}, 31), 1) // Its end looks like padding.
	key, recipient := must(sm2.NewPrivateKey(scalar)), must(sm2.GenerateKey(rand.Reader))
	want, options := keyOf(key), Options{Decrypt: opener(recipient)}
	for name, content := range map[string][]byte{
		"number": scalar, "wide": slices.Concat(make([]byte, 32), scalar), "with its point": slices.Concat(Point(want.Public)[1:], scalar),
		"PKCS#8": must(smx509.MarshalPKCS8PrivateKey(key)),
	} {
		ciphers := []pkcs.Cipher{pkcs.SM4ECB, pkcs.SM4CBC}
		if len(content) <= 64 {
			ciphers = append(ciphers, unpadded{pkcs.SM4ECB})
		}
		for _, cipher := range ciphers {
			checkForm(t, name, signedAndEnveloped(content, cipher, recipient), options, want)
			checkForm(t, name, must(pkcs7.EncryptSM(cipher, content, []*smx509.Certificate{certify(recipient)})), options, want)
		}
	}
	if _, err := Parse(signedAndEnveloped(scalar, pkcs.SM4ECB, recipient), Options{}); !errors.Is(err, errEnveloped) {
		t.Errorf("with no key to open it: %v", err)
	}
	wantRefusal(t, "a letter", signedAndEnveloped([]byte("a letter"), pkcs.SM4CBC, recipient), options, "not hold a private key")
}

func TestWhatIsLeftIsNamed(t *testing.T) {
	dir := opensslKey(t, "SM2")
	key, certificate := fileIn(dir, "key.pem"), certify(must(sm2.GenerateKey(rand.Reader)))
	request, public := run(t, dir, "openssl req -new -key key.pem -subj /CN=test"), run(t, dir, "openssl pkey -in key.pem -pubout")
	contents := must(Parse(slices.Concat(public, key, request), Options{}))
	if len(contents.Keys) != 1 || contents.Keys[0].Private == nil || !slices.Equal(contents.Left, []string{"a certificate request"}) {
		t.Errorf("a key with its public half and request reads as %+v", contents)
	}
	message := must(pkcs7.NewSMSignedData([]byte("a letter")))
	message.AddCertificate(certificate)
	if contents = must(Parse(must(message.Finish()), Options{})); !slices.Equal(contents.Left, []string{"a signed message"}) {
		t.Errorf("a signed message reads as %+v", contents)
	}
}

func TestForeignKeysAreNamed(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "openssl dsaparam -genkey -noout -out dsa.pem 1024")
	for command, want := range map[string]string{
		"pkey -in dsa.pem": "DSA", "pkey -in dsa.pem -pubout": "DSA", "dsa -in dsa.pem -outform DER": "DSA",
		"genpkey -algorithm DH -pkeyopt group:ffdhe2048":       "Diffie-Hellman",
		"ecparam -name sect233k1 -genkey":                      "the curve 1.3.132.0.26",
		"ecparam -name sect233k1 -genkey -param_enc explicit":  "a curve that the file spells out",
		"ecparam -name prime192v2 -genkey -param_enc explicit": "a curve that the file spells out",
	} {
		wantRefusal(t, command, run(t, dir, "openssl "+command), Options{}, want)
	}
}

// FuzzDecode calls the reader of BER directly, since Parse would hide a panic.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x30\x80\xa0\x80\x24\x80\x04\x01a\x04\x01b\x00\x00\x00\x00\x02\x81\x01\x05\x00\x00"))
	f.Add(certify(must(sm2.GenerateKey(rand.Reader))).Raw)
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := decode(data)
		var theirs asn1.RawValue
		if rest, refusal := asn1.Unmarshal(data, &theirs); err != nil {
			return
		} else if refusal == nil && (!bytes.Equal(theirs.Bytes, value.content) || len(rest)+len(value.raw) != len(data)) {
			t.Fatalf("encoding/asn1 reads %x", theirs.Bytes)
		}
		if again, err := decode(value.der()); err != nil || again.indefinite || !bytes.Equal(again.octets(), value.octets()) {
			t.Fatalf("its DER reads as %+v, %v", again, err)
		}
	})
}
