package main

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/sm9"
	"github.com/emmansun/gmsm/smx509"
	"github.com/rogpeppe/go-internal/testscript"
)

// playPeer is the script command "gmsm VERB ARGS...": the other party, with another implementation.
func playPeer(ts *testscript.TestScript, _ bool, args []string) {
	gmsmVerbs[args[0]](peer{ts}, args[1:])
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

func (p peer) sm2(name string) *sm2.PrivateKey { return p.private(name).(*sm2.PrivateKey) }

func (p peer) certificate(name string) *smx509.Certificate {
	return checked(smx509.ParseCertificate(p.der(name)))
}

func (p peer) writePublic(key *sm2.PrivateKey) {
	p.writePEM("opened.pub", "PUBLIC KEY", checked(smx509.MarshalPKIXPublicKey(key.Public())))
}

func skfBlob(key *sm2.PrivateKey, private, c1c3c2 []byte) []byte {
	word, zeros := func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }, make([]byte, 32)
	return slices.Concat(word(1), word(0x401), word(256), private, word(256), key.X.FillBytes(make([]byte, 64)), key.Y.FillBytes(make([]byte, 64)),
		zeros, c1c3c2[:32], zeros, c1c3c2[32:96], word(16), c1c3c2[96:])
}

func (p peer) block(kind, name string) cipher.Block {
	newCipher := map[string]func([]byte) (cipher.Block, error){"sm4": sm4.NewCipher, "aes": aes.NewCipher}[kind]
	return checked(newCipher(p.hex(name)))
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
		plain := checked(p.sm2(a[0]).Decrypt(nil, p.read(a[1]), sm2.NewPlainDecrypterOpts(sm2.C1C2C3)))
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

	// The verbs that open a key write its public half to opened.pub.
	"open-envelope": func(p peer, a []string) { // KEY ENVELOPE
		p.writePublic(checked(sm2.ParseEnvelopedPrivateKey(p.sm2(a[0]), p.read(a[1]))))
	},
	"open-response": func(p peer, a []string) { // KEY RESPONSE
		p.writePublic(checked(smx509.ParseCSRResponse(p.sm2(a[0]), p.read(a[1]))).EncryptPrivateKey)
	},
	"response": func(p peer, a []string) { // SIGNING-CERTIFICATE KEY CERTIFICATE RESPONSE
		p.write(a[3], checked(smx509.MarshalCSRResponse([]*smx509.Certificate{p.certificate(a[0])}, p.sm2(a[1]), []*smx509.Certificate{p.certificate(a[2])})))
	},
	"key-message": func(p peer, a []string) { // RECIPIENT KEY SENDER-KEY SENDER MESSAGE
		message := checked(pkcs7.NewSMSignedAndEnvelopedData(p.sm2(a[1]).D.FillBytes(make([]byte, 32)), pkcs.SM4ECB))
		p.Check(message.AddSigner(p.certificate(a[3]), p.sm2(a[2])))
		p.Check(message.AddRecipient(p.certificate(a[0])))
		p.write(a[4], checked(message.Finish()))
	},
	// The offsets are those of ENVELOPEDKEYBLOB in GM/T 0016.
	"open-skf": func(p peer, a []string) { // KEY BLOB
		blob := p.read(a[1])
		block := checked(sm4.NewCipher(checked(sm2.Decrypt(p.sm2(a[0]), slices.Concat([]byte{4}, blob[240:272], blob[304:368], blob[372:])))))
		block.Decrypt(blob[44:], blob[44:])
		block.Decrypt(blob[60:], blob[60:])
		key := checked(sm2.NewPrivateKey(blob[44:76]))
		if want := skfBlob(key, blob[12:76], slices.Concat(blob[240:272], blob[304:368], blob[372:])); !bytes.Equal(blob, want) {
			p.Fatalf("the blob is %x, and not %x", blob, want)
		}
		p.writePublic(key)
	},
	"skf": func(p peer, a []string) { // RECIPIENT KEY LEFT-ALIGNED WHOLE
		key, cipherKey := p.sm2(a[1]), []byte(rand.Text()[:16])
		sealed := checked(sm2.Encrypt(rand.Reader, p.public(a[0]), cipherKey, nil))[1:]
		_, wide, err := pkcs.SM4ECB.Encrypt(nil, cipherKey, key.D.FillBytes(make([]byte, 64)))
		p.Check(err)
		p.write(a[2], skfBlob(key, slices.Concat(wide[32:64], make([]byte, 32)), sealed))
		p.write(a[3], skfBlob(key, wide[:64], sealed))
	},

	"cms-verify": func(p peer, a []string) { // AUTHORITY MESSAGE
		message, trust := checked(pkcs7.Parse(p.read(a[1]))), smx509.NewCertPool()
		trust.AddCert(p.certificate(a[0]))
		p.Check(message.VerifyWithChain(trust))
		fmt.Fprintf(p.Stdout(), "%s", message.Content)
	},
	"cms-decrypt": func(p peer, a []string) { // KEY CERTIFICATE MESSAGE
		message := checked(pkcs7.Parse(p.read(a[2])))
		if len(message.Signers) > 0 {
			fmt.Fprintf(p.Stdout(), "%s", checked(message.DecryptAndVerify(p.certificate(a[1]), p.sm2(a[0]), message.Verify)))
			return
		}
		fmt.Fprintf(p.Stdout(), "%s", checked(message.Decrypt(p.certificate(a[1]), p.sm2(a[0]))))
	},
	"cms-write": func(p peer, a []string) { // KEY CERTIFICATE RECIPIENT CONTENT; writes theirs.*
		key, own, recipients, content := p.sm2(a[0]), p.certificate(a[1]), []*smx509.Certificate{p.certificate(a[1]), p.certificate(a[2])}, p.read(a[3])
		signed := checked(pkcs7.NewSMSignedData(content))
		p.Check(signed.SignWithoutAttr(own, key, pkcs7.SignerInfoConfig{}))
		p.write("theirs.signed", checked(signed.Finish()))
		p.write("theirs.gcm", checked(pkcs7.EncryptSM(pkcs.SM4GCM, content, recipients)))
		p.write("theirs.cfca", checked(pkcs7.EncryptCFCA(pkcs.SM4CBC, content, recipients)))
		p.write("theirs.by-key-id", checked(pkcs7.EnvelopeMessageCFCA(pkcs.SM4CBC, content, recipients)))
		both := checked(pkcs7.NewSMSignedAndEnvelopedData(content, pkcs.SM4CBC))
		p.Check(both.AddSigner(own, key))
		p.Check(both.AddRecipient(recipients[1]))
		p.write("theirs.both", checked(both.Finish()))
	},

	// These readers follow the manual's descriptions of the formats.
	"open-chunks": func(p peer, a []string) { // CIPHER KEY FILE; writes opened
		gcm, file := checked(cipher.NewGCM(p.block(a[0], a[1]))), p.read(a[2])
		var plain []byte
		for number, chunk := range slices.Collect(slices.Chunk(file[20:], 1<<20+16)) {
			nonce := slices.Clone(file[8:20])
			nonce[11] ^= byte(number)
			plain = checked(gcm.Open(plain, nonce, chunk, slices.Concat([]byte("WarpHSM\x01"), file[8:20])))
		}
		p.write("opened", plain)
	},
	"open-line": func(p peer, a []string) { // CIPHER KEY LINE
		line := p.hex(a[2])
		fmt.Fprintf(p.Stdout(), "%s\n", checked(checked(cipher.NewGCM(p.block(a[0], a[1]))).Open(nil, line[:12], line[12:], nil)))
	},
}
