package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestProviderSignsWithECDSAAndRSAKeys(t *testing.T) {
	o := openssl{programHome(t), cmp.Or(*harness.OpenSSL4, "/usr")}
	o.Write("short", []byte("pay 100 yuan"))
	o.Write("long", bytes.Repeat([]byte("a message that streams "), 4000))
	const pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:"
	for _, c := range []struct {
		key     []string
		schemes []string
	}{
		{[]string{"p256"}, []string{"-sha256"}},
		{[]string{"p384"}, []string{"-sha384"}},
		{[]string{"p521"}, []string{"-sha512"}},
		{[]string{"rsa", "--bits", "2048"}, []string{"-sha512", "-sha256 " + pss + "digest", "-sha384 " + pss + "max -sigopt rsa_mgf1_md:sha256"}},
	} {
		name := c.key[0]
		o.Warphsm(append([]string{"keygen", name, "--type"}, c.key...)...)
		o.token("req -x509 -key pkcs11:object=" + name + " -subj /CN=own -config /dev/null -out own.pem")
		o.plain("verify -check_ss_sig -CAfile own.pem own.pem")
		o.plain("x509 -in own.pem -pubkey -noout -out public.pem")
		for i, scheme := range c.schemes {
			message := []string{"long", "short"}[i%2]
			o.token(fmt.Sprintf("dgst -sign pkcs11:object=%s %s -out signature %s", name, scheme, message))
			o.plain(fmt.Sprintf("dgst -verify public.pem %s -signature signature %s", scheme, message))
		}
	}
	o.refuses(o.withProvider("dgst -sha1 -sign pkcs11:object=rsa short"), "SHA-512, not")
	o.refuses(o.withProvider("pkeyutl -decrypt -inkey pkcs11:object=rsa -in signature"), "only sign")

	// Keys in files go on working beside the provider.
	for _, algorithm := range []string{"RSA -pkeyopt bits:1024", "EC -pkeyopt group:P-256"} {
		o.token("genpkey -out file.key -algorithm " + algorithm)
		o.token("dgst -sha1 -sign file.key -out signature short")
	}
}
