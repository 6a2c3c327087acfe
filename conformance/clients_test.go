package conformance

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// Each test in the clients_ files runs a real program against a token of its own, and has another
// program check the result.

// sample is long enough that pkcs11-tool sends it in parts.
var sample = bytes.Repeat([]byte("sixteen bytes.. "), 200)

// programHome returns a token for programs that take its PIN from the environment. It makes a test parallel.
func programHome(t testing.TB) *harness.Home {
	if t, isTest := t.(*testing.T); isTest {
		t.Parallel()
	}
	h := harness.Cheap(t)
	h.Env = append(h.Env, "WARPHSM_PIN="+harness.PIN)
	return h
}

// clientHome returns a token and a working folder that holds sample as "message".
func clientHome(t *testing.T) *harness.Home {
	t.Helper()
	t.Parallel()
	h := harness.Cheap(t)
	h.Write("message", sample)
	return h
}

// words splits a command line whose arguments hold no spaces.
func words(format string, values ...any) []string {
	return strings.Fields(fmt.Sprintf(format, values...))
}

func wantText(t testing.TB, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, output)
		}
	}
}

func wantSameFiles(h *harness.Home, a, b string) {
	h.T.Helper()
	if !bytes.Equal(h.Read(a), h.Read(b)) {
		h.T.Errorf("the files %q and %q differ", a, b)
	}
}

func keyURI(label, class string) string {
	return fmt.Sprintf("pkcs11:token=%s;object=%s;type=%s", harness.Label, label, class)
}

func TestOpenSSLEngine(t *testing.T) {
	h := clientHome(t)
	useEngine(h)
	onToken := func(label string) string { return keyURI(label, "private") + ";pin-value=" + harness.PIN }
	for id, kind := range []string{"rsa:2048", "EC:prime256v1", "EC:secp384r1"} {
		label := fmt.Sprint("key", id)
		h.Tool(words("--keypairgen --key-type %s --label %s --id 0%d", kind, label, id)...)
		h.Run("openssl", words("req -x509 -engine pkcs11 -keyform engine -key %s -subj /CN=%s -out %[2]s.pem", onToken(label), label)...)
		h.Run("openssl", words("verify -check_ss_sig -CAfile %s.pem %[1]s.pem", label)...)
	}
	const pss, oaep = "-rawin -digest sha256 -pkeyopt rsa_padding_mode:pss", "-pkeyopt rsa_padding_mode:oaep"
	h.Run("openssl", words("dgst -sha256 -engine pkcs11 -keyform engine -sign %s -sigopt rsa_padding_mode:pss -out signature message", onToken("key0"))...)
	h.Run("openssl", words("pkeyutl -verify -certin -inkey key0.pem %s -in message -sigfile signature", pss)...)

	h.Write("short", sample[:100])
	h.Run("openssl", words("pkeyutl -encrypt -certin -inkey key0.pem %s -in short -out sealed", oaep)...)
	h.Run("openssl", words("pkeyutl -decrypt -engine pkcs11 -keyform engine -inkey %s %s -in sealed -out opened", onToken("key0"), oaep)...)
	wantSameFiles(h, "short", "opened")
}

func TestGnuTLS(t *testing.T) {
	h := clientHome(t)
	h.Env = append(h.Env, "GNUTLS_PIN="+harness.PIN)
	p11tool := func(format string, values ...any) string {
		return h.Run("p11tool", append(words("--provider %s --login", h.Library), words(format, values...)...)...)
	}
	for _, kind := range []string{"rsa", "ecdsa"} {
		p11tool("--generate-privkey %s --label %[1]s pkcs11:token=%s", kind, harness.Label)
		wantText(t, p11tool("--test-sign %s", keyURI(kind, "private")), "Verifying against public key in the token... ok")
	}
	p11tool("--generate-privkey ed25519 --label ed25519 pkcs11:token=%s", harness.Label)
	wantText(t, p11tool("--test-sign --hash SHA512 %s", keyURI("ed25519", "private")), "Verifying against public key in the token... ok")

	h.Write("template", []byte("cn = gnutls\nca\ncert_signing_key\n"))
	h.Run("certtool", words("--provider %s --generate-self-signed --template template --load-privkey %s --load-pubkey %s --outfile certificate",
		h.Library, keyURI("ecdsa", "private"), keyURI("ecdsa", "public"))...)
	h.Run("openssl", words("verify -check_ss_sig -CAfile certificate certificate")...)

	p11tool("--write --load-certificate certificate --label ecdsa pkcs11:token=%s", harness.Label)
	p11tool("--export %s --outfile exported", keyURI("ecdsa", "cert"))
	wantText(t, string(h.Read("exported")), strings.TrimSpace(string(h.Read("certificate"))))
	p11tool("--batch --delete %s", keyURI("rsa", "private"))
	if listed := p11tool("--list-all-privkeys pkcs11:token=%s", harness.Label); strings.Count(listed, "URL:") != 2 {
		t.Errorf("two private keys should be left:\n%s", listed)
	}
}

func TestNSS(t *testing.T) {
	h := clientHome(t)
	h.Write("pin", []byte(harness.PIN))
	h.Run("certutil", words("-N -d sql:. --empty-password")...)
	h.Run("modutil", words("-force -dbdir sql:. -add warphsm -libfile %s", h.Library)...)
	for name, kind := range map[string]string{"nss-rsa": "rsa", "nss-ec": "ec -q nistp256"} {
		h.Run("certutil", words("-S -d sql:. -h %s -f pin -z message -k %s -n %s -s CN=%[3]s -x -t ,,", harness.Label, kind, name)...)
		h.Tool(words("--read-object --type cert --label %s -o der", name)...)
		h.Run("openssl", words("x509 -inform DER -in der -out pem")...)
		h.Run("openssl", words("verify -check_ss_sig -CAfile pem pem")...)
	}
	wantText(t, h.Run("certutil", words("-K -d sql:. -h %s -f pin", harness.Label)...), "nss-rsa", "nss-ec")
}

func TestOpenSSH(t *testing.T) {
	h := clientHome(t)
	h.Tool(words("--keypairgen --key-type EC:prime256v1 --label ecdsa --id 01")...)
	h.Tool(words("--keypairgen --key-type rsa:2048 --label rsa --id 02")...)
	h.Tool(words("--keypairgen --key-type EC:prime256v1 -m 0x80008001 --label sm2 --id 03")...) // which it must pass over
	askpass := h.Path("askpass")
	h.Run("install", "-m", "700", h.Write("script", []byte("#!/bin/sh\necho "+harness.PIN)), askpass)
	h.Env = append(h.Env, "SSH_ASKPASS="+askpass, "SSH_ASKPASS_REQUIRE=force")
	h.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "user")

	listed := h.Printed("ssh-keygen", "-D", h.Library)
	wantText(t, listed, "ecdsa-sha2-nistp256 ", "ssh-rsa ")
	for authority := range strings.Lines(listed) {
		h.Write("authority.pub", []byte(authority))
		h.Run("ssh-keygen", words("-s authority.pub -D %s -I someone user.pub", h.Library)...)
		// To list a certificate, ssh-keygen verifies it.
		wantText(t, h.Run("ssh-keygen", words("-L -f user-cert.pub")...), `Key ID: "someone"`)
	}
}

// Java reads the result of ECDH, so that must not be sensitive.
const javaConfig = `name = WarpHSM
library = %q
slotListIndex = 0
attributes(generate, CKO_SECRET_KEY, CKK_GENERIC_SECRET) = {
  CKA_SENSITIVE = false
  CKA_EXTRACTABLE = true
}
`

func TestSunPKCS11(t *testing.T) {
	h := clientHome(t)
	config := h.Write("java.cfg", fmt.Appendf(nil, javaConfig, h.Library))
	h.Env = append(h.Env, "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // to start sooner
	store := words("-keystore NONE -storetype PKCS11 -storepass %s -addprovider SunPKCS11 -providerArg %s", harness.PIN, config)
	h.Run("jar", words("cf signed.jar message")...)
	for alias, kind := range map[string]string{"ec": "EC -groupname secp256r1", "rsa": "RSA"} {
		h.Run("keytool", append(words("-genkeypair -alias %s -dname CN=%[1]s -keyalg %s", alias, kind), store...)...)
		h.Run("jarsigner", append(store, "signed.jar", alias)...)
	}
	wantText(t, h.Run("jarsigner", words("-verify -verbose signed.jar")...), "jar verified", `Signed by "CN=ec"`, `Signed by "CN=rsa"`)
	wantText(t, h.Run("java", harness.Repository("conformance/testdata/clients/Algorithms.java"), config, harness.PIN), "all agree")
}

func TestPyKCS11(t *testing.T) {
	h := clientHome(t)
	// Debian's packages are for Debian's Python, which another on PATH may hide.
	h.Run("/usr/bin/python3", harness.Repository("conformance/testdata/clients/pykcs11.py"), h.Library, harness.PIN)
	h.Run("openssl", words("pkeyutl -verify -rawin -digest sm3 -pkeyopt distid:python -pubin -keyform DER -inkey public -in message -sigfile signature")...)
}
