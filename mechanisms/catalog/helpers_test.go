package catalog_test

import (
	"bytes"
	"crypto/rand"
	"encoding/asn1"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// must unwraps a result whose failure would be a fault in the test's own set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fromHex(s string) []byte { return must(hex.DecodeString(s)) }

func noise(n int) []byte {
	b := make([]byte, n)
	must(rand.Read(b))
	return b
}

func mech(id ck.Mechanism) *mechanisms.Mechanism { return must(catalog.All.Mechanism(id)) }

func kind(class ck.Class, keyType ck.KeyType, more ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType)}, more...)
}

// unseal does what the token does with a complete template.
func unseal(key ck.Template) *mechanisms.Key {
	return must(catalog.All.NewKey(key, make([]byte, catalog.All.KeyMemory(key))))
}

func imported(class ck.Class, keyType ck.KeyType, more ...ck.Attr) *mechanisms.Key {
	key := kind(class, keyType, more...)
	must(0, catalog.All.CompleteKey(&key))
	return unseal(key)
}

func secret(keyType ck.KeyType, value []byte) *mechanisms.Key {
	return imported(ck.ClassSecretKey, keyType, ck.Value.Bytes(value))
}

type pair struct{ public, private *mechanisms.Key }

func generated(id ck.Mechanism, public ...ck.Attr) pair {
	var private ck.Template
	must(0, mech(id).GenerateKeyPair(nil, (*ck.Template)(&public), &private))
	return pair{unseal(public), unseal(private)}
}

func curveNamed(oid ...int) ck.Attr {
	return ck.ECParams.Bytes(must(asn1.Marshal(asn1.ObjectIdentifier(oid))))
}

var (
	p256     = curveNamed(1, 2, 840, 10045, 3, 1, 7)
	p384     = curveNamed(1, 3, 132, 0, 34)
	p521     = curveNamed(1, 3, 132, 0, 35)
	k256     = curveNamed(1, 3, 132, 0, 10)
	sm2Curve = curveNamed(1, 2, 156, 10197, 1, 301)
	edwards  = curveNamed(1, 3, 101, 112)
	ed448    = curveNamed(1, 3, 101, 113)
	x25519   = curveNamed(1, 3, 101, 110)
	x448     = curveNamed(1, 3, 101, 111)
	p192     = curveNamed(1, 2, 840, 10045, 3, 1, 1)
	p224     = curveNamed(1, 3, 132, 0, 33)
)

// brainpool returns a curve by the last arc of its identifier.
func brainpool(arc int) ck.Attr { return curveNamed(1, 3, 36, 3, 3, 2, 8, 1, 1, arc) }

func verify(id ck.Mechanism, key *mechanisms.Key, param, message, signature []byte) error {
	op, err := mech(id).Start(mechanisms.Verify, key, param)
	if err != nil {
		return err
	}
	defer op.End()
	return op.Verify(message, signature)
}

func derived(id ck.Mechanism, base *mechanisms.Key, param []byte, key ...ck.Attr) (*mechanisms.Key, error) {
	if err := mech(id).DeriveKey(base, param, (*ck.Template)(&key)); err != nil {
		return nil, err
	}
	return unseal(key), nil
}

func wantBytes(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("%s:\n got %.80x\nwant %.80x", what, got, want)
	}
}

func wantCode(t *testing.T, what string, err error, want ck.Error) {
	t.Helper()
	if ck.Code(err) != want {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

// openssl runs the real program with input on its standard input.
func openssl(t *testing.T, input []byte, args ...string) []byte {
	t.Helper()
	var problems bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "openssl", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("openssl %v: %v\n%s%s", args, err, out, &problems)
	}
	return out
}

func file(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(path, content, 0o600))
	return path
}

// pkcs8 returns a private key in the clear, by way of wrapping and decrypting it.
func pkcs8(key *mechanisms.Key) []byte {
	wrapping, m := secret(ck.KeyAES, noise(32)), mech(ck.AESKeyWrapKWP)
	return must(m.Run(mechanisms.Decrypt, wrapping, nil, must(m.WrapKey(wrapping, nil, key))))
}

// files writes a pair as DER for OpenSSL.
func (p pair) files(t *testing.T) (public, private string) {
	t.Helper()
	return file(t, p.public.Attribute(ck.PublicKeyInfo)), file(t, pkcs8(p.private))
}
