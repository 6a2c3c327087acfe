package main

import (
	"fmt"

	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/smx509"
)

func init() {
	gmsmVerbs["cms-verify"] = func(p peer, a []string) { // AUTHORITY MESSAGE
		message, trust := checked(pkcs7.Parse(p.read(a[1]))), smx509.NewCertPool()
		trust.AddCert(p.certificate(a[0]))
		p.Check(message.VerifyWithChain(trust))
		fmt.Fprintf(p.Stdout(), "%s", message.Content)
	}
	gmsmVerbs["cms-decrypt"] = func(p peer, a []string) { // KEY CERTIFICATE MESSAGE
		message := checked(pkcs7.Parse(p.read(a[2])))
		if len(message.Signers) > 0 {
			fmt.Fprintf(p.Stdout(), "%s", checked(message.DecryptAndVerify(p.certificate(a[1]), p.sm2(a[0]), message.Verify)))
			return
		}
		fmt.Fprintf(p.Stdout(), "%s", checked(message.Decrypt(p.certificate(a[1]), p.sm2(a[0]))))
	}
	gmsmVerbs["cms-write"] = func(p peer, a []string) { // KEY CERTIFICATE RECIPIENT CONTENT; writes theirs.*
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
	}
}
