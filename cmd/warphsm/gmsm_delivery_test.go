package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/smx509"
)

func (p peer) sm2(name string) *sm2.PrivateKey { return p.private(name).(*sm2.PrivateKey) }

func (p peer) certificate(name string) *smx509.Certificate {
	return checked(smx509.ParseCertificate(p.der(name)))
}

func (p peer) writePublic(key *sm2.PrivateKey) {
	p.writePEM("opened.pub", "PUBLIC KEY", checked(smx509.MarshalPKIXPublicKey(key.Public())))
}

// The verbs that open a key write its public half to opened.pub.
func init() {
	gmsmVerbs["open-envelope"] = func(p peer, a []string) { // KEY ENVELOPE
		p.writePublic(checked(sm2.ParseEnvelopedPrivateKey(p.sm2(a[0]), p.read(a[1]))))
	}
	gmsmVerbs["open-response"] = func(p peer, a []string) { // KEY RESPONSE
		p.writePublic(checked(smx509.ParseCSRResponse(p.sm2(a[0]), p.read(a[1]))).EncryptPrivateKey)
	}
	gmsmVerbs["response"] = func(p peer, a []string) { // SIGNING-CERTIFICATE KEY CERTIFICATE RESPONSE
		p.write(a[3], checked(smx509.MarshalCSRResponse([]*smx509.Certificate{p.certificate(a[0])}, p.sm2(a[1]), []*smx509.Certificate{p.certificate(a[2])})))
	}
	gmsmVerbs["key-message"] = func(p peer, a []string) { // RECIPIENT KEY SENDER-KEY SENDER MESSAGE
		message := checked(pkcs7.NewSMSignedAndEnvelopedData(p.sm2(a[1]).D.FillBytes(make([]byte, 32)), pkcs.SM4ECB))
		p.Check(message.AddSigner(p.certificate(a[3]), p.sm2(a[2])))
		p.Check(message.AddRecipient(p.certificate(a[0])))
		p.write(a[4], checked(message.Finish()))
	}
	// The offsets are those of ENVELOPEDKEYBLOB in GM/T 0016.
	gmsmVerbs["open-skf"] = func(p peer, a []string) { // KEY BLOB
		blob := p.read(a[1])
		block := checked(sm4.NewCipher(checked(sm2.Decrypt(p.sm2(a[0]), slices.Concat([]byte{4}, blob[240:272], blob[304:368], blob[372:])))))
		block.Decrypt(blob[44:], blob[44:])
		block.Decrypt(blob[60:], blob[60:])
		key := checked(sm2.NewPrivateKey(blob[44:76]))
		if want := skfBlob(key, blob[12:76], slices.Concat(blob[240:272], blob[304:368], blob[372:])); !bytes.Equal(blob, want) {
			p.Fatalf("the blob is %x, and not %x", blob, want)
		}
		p.writePublic(key)
	}
	gmsmVerbs["skf"] = func(p peer, a []string) { // RECIPIENT KEY LEFT-ALIGNED WHOLE
		key, cipherKey := p.sm2(a[1]), []byte(rand.Text()[:16])
		sealed := checked(sm2.Encrypt(rand.Reader, p.public(a[0]), cipherKey, nil))[1:]
		_, wide, err := pkcs.SM4ECB.Encrypt(nil, cipherKey, key.D.FillBytes(make([]byte, 64)))
		p.Check(err)
		p.write(a[2], skfBlob(key, slices.Concat(wide[32:64], make([]byte, 32)), sealed))
		p.write(a[3], skfBlob(key, wide[:64], sealed))
	}
}

func skfBlob(key *sm2.PrivateKey, private, c1c3c2 []byte) []byte {
	word, zeros := func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }, make([]byte, 32)
	return slices.Concat(word(1), word(0x401), word(256), private, word(256), key.X.FillBytes(make([]byte, 64)), key.Y.FillBytes(make([]byte, 64)),
		zeros, c1c3c2[:32], zeros, c1c3c2[32:96], word(16), c1c3c2[96:])
}
