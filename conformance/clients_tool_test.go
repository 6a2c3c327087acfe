package conformance

import (
	"encoding/hex"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func TestPKCS11ToolSelfTests(t *testing.T) {
	h := clientHome(t)
	h.Tool(words("--keypairgen --key-type rsa:2048 --id 01")...)
	h.Tool(words("--keypairgen --key-type EC:prime256v1 --id 02")...)
	wantText(t, h.Tool("--test"), "RSA-PKCS: OK", "No errors")
	h.Tool("--test-fork")
}

func TestPKCS11ToolWithSM2(t *testing.T) {
	h := harness.Cheap(t)
	h.Write("message", sample)
	const sm2 = "-rawin -digest sm3 -pkeyopt distid:1234567812345678 -in message"
	h.Tool(words("--keypairgen --key-type EC:prime256v1 -m 0x80008001 --label sm2 --id 01")...)
	h.Tool(words("--sign -m 0x80008103 --id 01 -i message -o ours")...)
	// pkcs11-tool exports no key of a type that it does not know.
	s := callerAt(h)
	h.Write("public", s.get(s.made(s.FindKey(ck.ClassPublicKey, "sm2")), ck.PublicKeyInfo))
	h.Run("openssl", words("pkeyutl -verify %s -pubin -keyform DER -inkey public -sigfile ours", sm2)...)
	wantText(t, h.Tool(words("--verify -m 0x80008103 --id 01 -i message --signature-file ours")...), "Signature is valid")

	h.Run("openssl", words("genpkey -algorithm SM2 -out key")...)
	h.Run("openssl", words("pkeyutl -sign %s -inkey key -out theirs", sm2)...)
	h.Run("openssl", words("pkey -in key -pubout -outform DER -out public")...)
	public := h.Read("public")
	s.made(s.Create(ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM2), ck.Token.Bool(true),
		ck.ID.Bytes([]byte{2}), ck.ECPoint.Bytes(public[len(public)-65:])))
	wantText(t, h.Tool(words("--verify -m 0x80008103 --id 02 -i message --signature-file theirs")...), "Signature is valid")
	wantText(t, h.Tool(words("--verify -m 0x80008103 --id 02 -i message --signature-file ours")...), "Invalid signature")

	h.Tool(words("--hash -m 0x80009001 -i message -o digest")...)
	wantText(t, h.Run("openssl", words("dgst -sm3 message")...), hex.EncodeToString(h.Read("digest")))
	wantText(t, h.Tool(words("--keygen --key-type AES:16 -m 0x80000107 --label sm4")...), "sm4")
}

func TestPKCS11ToolImportsKeys(t *testing.T) {
	h := clientHome(t)
	for id, kind := range []struct{ generate, mechanism string }{
		{"RSA", "SHA256-RSA-PKCS"},
		{"EC -pkeyopt group:P-256", "ECDSA-SHA256"},
		{"EC -pkeyopt group:P-521", "ECDSA-SHA256"},
	} {
		h.Run("openssl", words("genpkey -algorithm %s -outform DER -out key", kind.generate)...)
		h.Tool(words("--write-object key --type privkey --id 0%d", id)...)
		h.Tool(words("--sign -m %s --id 0%d --signature-format openssl -i message -o signature", kind.mechanism, id)...)
		h.Run("openssl", words("dgst -sha256 -keyform DER -prverify key -signature signature message")...)
	}

	const iv = "000102030405060708090a0b0c0d0e0f"
	h.Write("secret", sample[:32])
	h.Tool(words("--write-object secret --type secrkey --key-type AES:32 --id 09")...)
	h.Tool(words("--encrypt -m AES-CBC-PAD --iv %s --id 09 -i message -o sealed", iv)...)
	h.Run("openssl", words("enc -d -aes-256-cbc -K %x -iv %s -in sealed -out opened", sample[:32], iv)...)
	wantSameFiles(h, "message", "opened")
}
