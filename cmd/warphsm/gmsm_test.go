package main

import (
	"crypto/ecdsa"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/asn1"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"strings"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm9"
	"github.com/emmansun/gmsm/smx509"
	"github.com/rogpeppe/go-internal/testscript"
)

// The script command "gmsm VERB ARGS..." plays the other party, with another implementation.
func init() {
	scriptCommands["gmsm"] = func(ts *testscript.TestScript, _ bool, args []string) {
		gmsmVerbs[args[0]](peer{ts}, args[1:])
	}
}

type peer struct{ *testscript.TestScript }

func (p peer) read(name string) []byte { return []byte(p.ReadFile(name)) }

func (p peer) hex(name string) []byte {
	return checked(hex.DecodeString(strings.TrimSpace(p.ReadFile(name))))
}

func (p peer) write(name string, data []byte) { p.Check(os.WriteFile(p.MkAbs(name), data, 0o600)) }

func (p peer) writePEM(name, label string, der []byte) {
	p.write(name, pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func (p peer) der(name string) []byte {
	block, _ := pem.Decode(p.read(name))
	return block.Bytes
}

func (p peer) private(name string) any { return checked(smx509.ParsePKCS8PrivateKey(p.der(name))) }

func (p peer) public(name string) *ecdsa.PublicKey {
	return checked(smx509.ParsePKIXPublicKey(p.der(name))).(*ecdsa.PublicKey)
}

func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var gmsmVerbs = map[string]func(p peer, a []string){
	"envelope": func(p peer, a []string) { // RECIPIENT ENVELOPE PUBLIC
		key := checked(sm2.GenerateKey(rand.Reader))
		p.write(a[1], checked(sm2.MarshalEnvelopedPrivateKey(rand.Reader, p.public(a[0]), key)))
		p.writePEM(a[2], "PUBLIC KEY", checked(smx509.MarshalPKIXPublicKey(key.Public())))
	},
	"sm2-decrypt": func(p peer, a []string) { // KEY C1C2C3
		plain := checked(p.private(a[0]).(*sm2.PrivateKey).Decrypt(nil, p.read(a[1]), sm2.NewPlainDecrypterOpts(sm2.C1C2C3)))
		fmt.Fprintf(p.Stdout(), "%s", plain)
	},
	"sm2-decrypt-hex": func(p peer, a []string) { // KEY C1C3C2
		fmt.Fprintf(p.Stdout(), "%x\n", checked(sm2.Decrypt(p.sm2(a[0]), p.hex(a[1]))))
	},
	"sm2-verify-digests": func(p peer, a []string) { // PUBLIC DIGESTS SIGNATURES
		public, digests, signatures := p.public(a[0]), p.read(a[1]), p.read(a[2])
		for i := len(digests)/32 - 1; i >= 0; i -= 101 {
			r, s := new(big.Int).SetBytes(signatures[64*i:][:32]), new(big.Int).SetBytes(signatures[64*i+32:][:32])
			if !sm2.Verify(public, digests[32*i:][:32], r, s) {
				p.Fatalf("gmsm rejects signature %d", i)
			}
		}
	},
	"sm9-master": func(p peer, a []string) { // KEY
		p.writePEM(a[0], "PRIVATE KEY", checked(smx509.MarshalPKCS8PrivateKey(checked(sm9.GenerateEncryptMasterKey(rand.Reader)))))
	},
	"sm9-sign": func(p peer, a []string) { // KEY MESSAGE SIGNATURE
		p.write(a[2], checked(sm9.SignASN1(rand.Reader, p.private(a[0]).(*sm9.SignPrivateKey), p.read(a[1]))))
	},
	"sm9-verify": func(p peer, a []string) { // MASTER IDENTITY MESSAGE SIGNATURE
		if !checked(sm9.ParseSignMasterPublicKeyPEM(p.read(a[0]))).Verify([]byte(a[1]), 1, p.read(a[2]), p.read(a[3])) {
			p.Fatalf("gmsm rejects the signature")
		}
	},
	"sm9-encrypt": func(p peer, a []string) { // MASTER IDENTITY MESSAGE XOR CBC
		master := checked(sm9.ParseEncryptMasterPublicKeyPEM(p.read(a[0])))
		p.write(a[3], checked(master.Encrypt(rand.Reader, []byte(a[1]), 3, p.read(a[2]), nil)))
		p.write(a[4], checked(master.Encrypt(rand.Reader, []byte(a[1]), 3, p.read(a[2]), sm9.SM4CBCEncrypterOpts)))
	},
	"sm9-decrypt": func(p peer, a []string) { // KEY IDENTITY CIPHERTEXT
		fmt.Fprintf(p.Stdout(), "%s", checked(p.private(a[0]).(*sm9.EncryptPrivateKey).DecryptASN1([]byte(a[1]), p.read(a[2]))))
	},
	"sm9-hmac": func(p peer, a []string) { // KEY IDENTITY CIPHERTEXT, with GmSSL's C3
		var c struct {
			Mode   int
			C1     asn1.BitString
			C3, C2 []byte
		}
		checked(asn1.Unmarshal(p.read(a[2]), &c))
		keys := checked(sm9.UnwrapKey(p.private(a[0]).(*sm9.EncryptPrivateKey), []byte(a[1]), c.C1.Bytes, len(c.C2)+sm3.Size))
		mac := hmac.New(sm3.New, keys[len(c.C2):])
		if mac.Write(c.C2); hmac.Equal(mac.Sum(nil), c.C3) {
			fmt.Fprintf(p.Stdout(), "%s", keys[:subtle.XORBytes(keys, keys, c.C2)])
		}
	},
	"sm9-decapsulate": func(p peer, a []string) { // KEY IDENTITY CIPHERTEXT
		fmt.Fprintf(p.Stdout(), "%x\n", checked(p.private(a[0]).(*sm9.EncryptPrivateKey).UnwrapKey([]byte(a[1]), p.read(a[2]), 24)))
	},
	"sm9-respond": func(p peer, a []string) { // KEY IDENTITY PEER RA RB SB
		exchange := p.private(a[0]).(*sm9.EncryptPrivateKey).NewKeyExchange([]byte(a[1]), []byte(a[2]), 16, true)
		message, confirmation, err := exchange.RespondKeyExchange(rand.Reader, 3, p.read(a[3]))
		p.Check(err)
		p.write(a[4], message)
		p.write(a[5], confirmation)
		fmt.Fprintf(p.Stdout(), "%x\n", checked(exchange.ConfirmInitiator(nil)))
	},
}
