package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// An openssl is the system's command, or that of -openssl4, beside a token with the SM2 keys "ca" and "leaf".
type openssl struct {
	*harness.Home
	prefix string
}

func generateSM2(h *harness.Home, labels ...string) {
	h.T.Helper()
	for _, label := range labels {
		h.Tool("--keypairgen", "--key-type", "EC:prime256v1", "-m", "0x80008001", "--label", label, "--usage-sign", "--usage-decrypt")
	}
}

func newOpenSSL(t testing.TB) openssl {
	t.Helper()
	o := openssl{programHome(t), cmp.Or(*harness.OpenSSL4, "/usr")}
	generateSM2(o.Home, "ca", "leaf")
	return o
}

func (o openssl) program() string { return filepath.Join(o.prefix, "bin/openssl") }

func (o openssl) modules() string { return filepath.Dir(harness.Built(o.T, "ossl-modules/warphsm.so")) }

func (o openssl) withProvider(line string) []string {
	words := strings.Fields(line)
	return append([]string{words[0], "-provider", "default", "-provider-path", o.modules(), "-provider", "warphsm"}, words[1:]...)
}

// token runs a command with the provider, and plain without it.
func (o openssl) token(line string) string {
	o.T.Helper()
	return o.Run(o.program(), o.withProvider(line)...)
}

func (o openssl) plain(line string) string {
	o.T.Helper()
	return o.Run(o.program(), strings.Fields(line)...)
}

func (o openssl) refuses(arguments []string, cause string) {
	o.T.Helper()
	output, err := o.Try(o.program(), arguments...)
	if err == nil {
		o.T.Errorf("%q succeeded", arguments)
	}
	wantText(o.T, output, cause)
}

// issue makes root.pem for the key "ca", and under it leaf.pem for the key "leaf".
func (o openssl) issue() {
	o.T.Helper()
	o.Write("index.txt", nil)
	o.Write("ca.cnf", []byte("[ca]\ndefault_ca = own\n[own]\ndatabase = index.txt\nnew_certs_dir = .\nrand_serial = yes\n"+
		"certificate = root.pem\nprivate_key = pkcs11:object=ca\ndefault_md = sm3\ndefault_days = 30\ndefault_crl_days = 7\n"+
		"policy = policy\n[policy]\ncommonName = supplied\n"))
	o.token("req -x509 -key pkcs11:object=ca -subj /CN=root -addext basicConstraints=critical,CA:true -config /dev/null -out root.pem")
	o.token("req -new -key pkcs11:token=test;object=leaf;type=private -subj /CN=leaf -config /dev/null -out leaf.csr")
	o.token("ca -config ca.cnf -batch -in leaf.csr -out leaf.pem")
}

func TestProviderRunsACA(t *testing.T) {
	o := newOpenSSL(t)
	o.issue()
	wantText(t, o.plain("req -verify -in leaf.csr -config /dev/null -noout"), "verify OK")
	o.plain("verify -check_ss_sig -CAfile root.pem leaf.pem")

	// A key in a file goes on working beside the provider.
	o.token("genpkey -algorithm SM2 -out file.key")
	o.token("req -new -key file.key -subj /CN=file -config /dev/null -out file.csr")
	o.token("x509 -req -in file.csr -CA root.pem -CAkey pkcs11:object=ca -out file.pem")

	o.token("ca -config ca.cnf -revoke leaf.pem")
	o.token("ca -config ca.cnf -gencrl -out list.crl")
	o.plain("verify -crl_check -CRLfile list.crl -CAfile root.pem file.pem")
	o.refuses(strings.Fields("verify -crl_check -CRLfile list.crl -CAfile root.pem leaf.pem"), "certificate revoked")
	o.refuses(o.withProvider("x509 -req -in file.csr -CA root.pem -CAkey pkcs11:object=leaf"), "mismatch")

	o.plain("x509 -in root.pem -outform DER -out root.der")
	o.Tool("--write-object", "root.der", "--type", "cert", "--label", "ca")
	o.token("x509 -in pkcs11:object=ca -outform DER -out stored.der")
	wantSameFiles(o.Home, "root.der", "stored.der")
	wantText(t, o.token("storeutl -noout pkcs11:object=ca"), "Total found: 3")

	if *harness.OpenSSL4 != "" {
		o.signCMSAndServeTLS()
	}
}

func TestProviderSignsAndDecrypts(t *testing.T) {
	o := newOpenSSL(t)
	o.token("pkey -pubin -in pkcs11:object=ca -out public.pem")
	o.token("pkey -in pkcs11:object=ca -pubout -out again.pem")
	wantSameFiles(o.Home, "public.pem", "again.pem")

	// The longest message is streamed to the token, and the others are not.
	for size, id := range map[int]string{0: "", 100: "-sigopt distid:alice", 300_000: "-sigopt distid:1234567812345678"} {
		o.Write("message", bytes.Repeat([]byte{'m'}, size))
		o.token("dgst -sm3 -sign pkcs11:object=ca -out signature " + id + " message")
		o.plain("dgst -sm3 -verify public.pem -signature signature " + id + " message")
		o.token("dgst -sm3 -prverify pkcs11:object=ca -signature signature " + id + " message")
	}
	o.refuses(o.withProvider("dgst -sm3 -prverify pkcs11:object=ca -signature signature -sigopt distid:bob message"), "signature is bad")

	o.Write("digest", bytes.Repeat([]byte{'d'}, 32))
	for _, form := range []string{"-in digest", "-in message -rawin -digest sm3 -pkeyopt distid:alice"} {
		o.token("pkeyutl -sign -inkey pkcs11:object=ca -out signature " + form)
		o.plain("pkeyutl -verify -pubin -inkey public.pem -sigfile signature " + form)
	}

	for _, encrypt := range []func(){
		func() { o.plain("pkeyutl -encrypt -pubin -inkey public.pem -in digest -out sealed") },
		func() { o.token("pkeyutl -encrypt -inkey pkcs11:object=ca -in digest -out sealed") },
	} {
		encrypt()
		o.token("pkeyutl -decrypt -inkey pkcs11:object=ca -in sealed -out opened")
		wantSameFiles(o.Home, "digest", "opened")
	}
	o.refuses(o.withProvider("pkeyutl -decrypt -inkey pkcs11:object=leaf -in sealed"), "cannot decrypt")
	o.refuses(o.withProvider("pkeyutl -encrypt -inkey pkcs11:object=ca -in /dev/null"), "no empty message")
}

func TestProviderNamesTheCause(t *testing.T) {
	o := newOpenSSL(t)
	o.Env = append(o.Env, "WARPHSM_PIN=")
	o.Write("pin", []byte("\ufeff"+harness.PIN+"\r\n"))
	for _, key := range []string{"pkcs11:object=ca?pin-source=file:pin", "pkcs11:object=%63a -passin pass:" + harness.PIN} {
		o.token("dgst -sm3 -out signature -sign " + key + " pin")
	}
	for key, cause := range map[string]string{
		"pkcs11:object=ca?pin-value=wrong":         "PIN is incorrect",
		"pkcs11:object=ca?pin-source=absent":       "cannot read the PIN from absent",
		"pkcs11:object=ca -passin pass:":           "no PIN",
		"pkcs11:token=other":                       "no token matches",
		"pkcs11:objcet=ca":                         "RFC 7512",
		"pkcs11:object=%zz":                        "bad pkcs11: URI",
		"pkcs11:object=absent?pin-source=pin":      "no SM2 key",
		"pkcs11:token=test?pin-source=pin":         "2 private keys match",
		"pkcs11:object=ca?pin-source=pin -sha256 ": "signs with SM3",
	} {
		o.refuses(o.withProvider("dgst -sign "+key+" pin"), cause)
	}
	if output, err := o.Try(o.program(), o.withProvider("pkey -in pkcs11:object=ca?pin-source=pin")...); err == nil || strings.Contains(output, "PRIVATE KEY") {
		t.Errorf("the private key was written:\n%s", output)
	}
}

func TestProviderLeavesAnotherModulesURIAlone(t *testing.T) {
	o := newOpenSSL(t)
	o.Write("other.so", nil)
	o.Check(os.Symlink(o.Library, o.Path("link.so")))
	sign := func(parts, query, pin string) []string {
		return o.withProvider("dgst -sm3 -out signature -sign pkcs11:object=ca" + parts + "?" + query + "pin-value=" + pin + " other.so")
	}
	for _, query := range []string{"module-name=OpenSC", "module-name=warphsm2", "module-path=" + o.Path("other.so"), "module-path=" + o.Work} {
		o.refuses(sign("", query+"&", "another"), "another PKCS#11 module")
	}
	for part, cause := range map[string]string{
		"library-manufacturer=SoftHSM": "another PKCS#11 module",
		"library-description=Other":    "another PKCS#11 module",
		"library-version=99.1":         "another PKCS#11 module",
		"slot-description=Reader":      "no token matches",
		"slot-manufacturer=Other":      "no token matches",
		"manufacturer=Other":           "no token matches",
		"model=Other":                  "no token matches",
	} {
		o.refuses(sign(";"+part, "", "another"), cause)
	}
	if slots := o.Run("pkcs11-tool", "--module", o.Library, "--list-slots"); strings.Contains(slots, "PIN count low") {
		t.Errorf("another module's PIN was tried:\n%s", slots)
	}
	const ours = ";library-manufacturer=WarpHSM;library-description=WarpHSM%20software%20token" +
		";slot-manufacturer=WarpHSM;slot-description=WarpHSM%20slot%200"
	for _, query := range []string{"module-name=WarpHSM", "module-name=libwarphsm.so", "module-path=" + o.Path("link.so"), "module-path=" + filepath.Dir(o.Library)} {
		o.Run(o.program(), sign(ours, query+"&", harness.PIN)...)
	}
}

func (o openssl) signCMSAndServeTLS() {
	o.T.Helper()
	o.Write("message", []byte("message"))
	o.token("cms -sign -binary -nodetach -md sm3 -in message -signer leaf.pem -inkey pkcs11:object=leaf -out signed")
	o.plain("cms -verify -binary -in signed -CAfile root.pem -out verified")
	wantSameFiles(o.Home, "message", "verified")

	const suite = " -tls1_3 -ciphersuites TLS_SM4_GCM_SM3 -groups curveSM2 -sigalgs sm2sig_sm3"
	o.Start(o.program(), o.withProvider("s_server -unix socket -www -cert leaf.pem -key pkcs11:object=leaf"+suite)...)
	o.Await("the server", func() bool { _, err := os.Stat(o.Path("socket")); return err == nil })
	session := o.plain("s_client -unix socket -CAfile root.pem -verify_return_error -brief" + suite)
	wantText(o.T, session, "TLS_SM4_GCM_SM3", "sm2sig_sm3", "Verification: OK")
}

// evp builds a program that uses the provider through libcrypto, and returns a way to run it.
func (o openssl) evp() func(arguments ...string) string {
	o.T.Helper()
	var flags []string
	if o.prefix != "/usr" {
		flags = []string{"-I" + o.prefix + "/include", "-L" + o.prefix + "/lib", "-Wl,-rpath," + o.prefix + "/lib"}
	}
	program := o.Compile("conformance/testdata/providers/evp.c", append(flags, "-lcrypto")...)
	return func(arguments ...string) string {
		o.T.Helper()
		return o.Run(program, append([]string{o.modules()}, arguments...)...)
	}
}

func TestProviderKeysSurviveThreadsAndFork(t *testing.T) {
	o := newOpenSSL(t)
	wantText(t, o.evp()(), "parent and child verified")
}

func TestProviderChecksEachPINInAURI(t *testing.T) {
	o := newOpenSSL(t)
	request := "req -new -sm3 -subj /CN=leaf -key pkcs11:object=leaf -CA root.pem -CAkey pkcs11:object=ca?pin-value="
	o.token("req -new -x509 -sm3 -subj /CN=root -key pkcs11:object=ca -out root.pem")
	o.refuses(o.withProvider(request+"wrong"), "PIN is incorrect")
	o.token(request + harness.PIN)
}

func TestProviderChildSignsWithItsParentsKeyOrNone(t *testing.T) {
	o := newOpenSSL(t)
	o.plain("genpkey -algorithm SM2 -out ca.pem")
	replace := func(keys string) string {
		return fmt.Sprintf("export WARPHSM_SERVER= WARPHSM_SO_PIN=%s; w=%s; $w token delete test -y && $w init test && %s",
			harness.SOPIN, harness.Built(t, "warphsm"), keys)
	}
	o.Run("sh", "-c", replace("$w import ca ca.pem"))
	evp := o.evp()
	wantText(t, evp(replace("$w keygen first && $w import ca ca.pem")), "the child signed")
	wantText(t, evp(replace("$w keygen first && $w keygen ca")), "the child was refused")
}
