package keyfile

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/cfca"
	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs8"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm9"
	"github.com/emmansun/gmsm/smx509"
	"golang.org/x/text/encoding/unicode"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

const testPassword = "open sesame"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(key *sm2.PrivateKey) *Key { return must(SM2.fromScalar(key.D.Bytes())) }

func withPassword(password string) Options {
	return Options{Password: func() ([]byte, error) { return []byte(password), nil }}
}

// run runs a program in dir, with the password in $P, and returns its output.
func run(t testing.TB, dir, commandLine string) []byte {
	t.Helper()
	words := strings.Fields(commandLine)
	var stderr bytes.Buffer
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "P="+testPassword)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", commandLine, err, &stderr)
	}
	return out
}

// opensslKey has OpenSSL make key.pem, key.der and cert.pem, and returns their folder.
func opensslKey(t testing.TB, algorithm string) string {
	dir := t.TempDir()
	run(t, dir, "openssl genpkey -out key.pem -algorithm "+algorithm)
	run(t, dir, "openssl pkcs8 -topk8 -nocrypt -in key.pem -outform DER -out key.der")
	run(t, dir, "openssl req -x509 -key key.pem -subj /CN=test -out cert.pem")
	return dir
}

func onlyKey(t *testing.T, name string, data []byte, options Options) *Key {
	t.Helper()
	contents, err := Parse(data, options)
	if err != nil || len(contents.Keys) != 1 {
		t.Fatalf("%s: read %+v, %v", name, contents, err)
	}
	if strings.Contains(name, "pkcs12") || strings.HasSuffix(name, ".p12") {
		if len(contents.Certificates) != 1 || !bytes.HasSuffix(contents.Certificates[0].Template().Bytes(ck.Subject), []byte("test")) {
			t.Errorf("%s: read the certificates %v", name, contents.Certificates)
		}
	}
	return contents.Keys[0]
}

var (
	plainForms = []string{
		"pkey -in key.pem",
		"pkey -in key.pem -text",
		"pkey -in key.pem -outform DER",
		"pkcs8 -topk8 -nocrypt -in key.pem -outform DER",
		"pkcs12 -export -inkey key.pem -in cert.pem -passout pass: -keypbe NONE -certpbe NONE -nomac",
	}
	encryptedForms = []string{
		"pkcs8 -topk8 -in key.pem",
		"pkcs8 -topk8 -in key.pem -outform DER -v2 sm4-cbc",
		"pkcs8 -topk8 -in key.pem -v2 des3 -v2prf hmacWithSHA1",
		"pkcs8 -topk8 -in key.pem -v1 PBE-SHA1-3DES",
		"pkcs8 -topk8 -in key.pem -v1 PBE-SHA1-2DES",
		"pkcs8 -topk8 -in key.pem -v1 PBE-SHA1-RC4-128 -provider default -provider legacy",
		"pkcs8 -topk8 -in key.pem -v1 PBE-SHA1-RC4-40 -provider default -provider legacy",
		"pkcs8 -topk8 -in key.pem -scrypt -scrypt_N 16",
		"pkcs12 -export -inkey key.pem -in cert.pem",
		"pkcs12 -export -inkey key.pem -in cert.pem -legacy",
		"pkcs12 -export -inkey key.pem -in cert.pem -legacy -certpbe PBE-SHA1-RC2-128 -macalg sha512",
		"pkcs12 -export -inkey key.pem -in cert.pem -keypbe sm4-cbc -certpbe sm4-cbc -macalg sm3",
	}
)

func TestOpenSSLFiles(t *testing.T) {
	for kind, algorithm := range map[*Kind]string{
		SM2: "SM2", KindNamed("p256"): "EC -pkeyopt group:P-256", KindNamed("p384"): "EC -pkeyopt group:P-384", KindNamed("p521"): "EC -pkeyopt group:P-521",
		KindNamed("secp256k1"): "EC -pkeyopt group:secp256k1", Ed25519: "ED25519", RSA: "RSA -pkeyopt bits:2048",
	} {
		t.Run(kind.Name, func(t *testing.T) {
			dir := opensslKey(t, algorithm)
			public := run(t, dir, "openssl pkey -in key.pem -pubout -outform DER")
			want := onlyKey(t, "key.der", fileIn(dir, "key.der"), Options{})
			if der, _, err := MarshalPublic(want.Public); want.Kind != kind || !bytes.Equal(der, public) {
				t.Fatalf("read a %s key with the public half %x, %v", want.Kind.Name, der, err)
			}
			checkForm(t, "public", public, Options{}, &Key{Kind: kind, Public: want.Public})
			for _, form := range plainForms {
				checkForm(t, form, run(t, dir, "openssl "+form), Options{}, want)
			}
			if kind.Curve != nil {
				checkCurveForms(t, dir, want)
			}
			forms := encryptedForms
			if kind != SM2 {
				forms = forms[:1]
			}
			if traditional := map[*Kind]string{SM2: "ec", KindNamed("p256"): "ec", RSA: "rsa -traditional"}[kind]; traditional != "" {
				forms = append([]string{traditional + " -in key.pem -aes256"}, forms...)
			}
			for _, form := range forms {
				data := run(t, dir, "openssl "+form+" -passout env:P")
				checkForm(t, form, data, withPassword(testPassword), want)
				if _, err := Parse(data, withPassword("wrong")); !errors.Is(err, ErrPassword) {
					t.Errorf("%s: a wrong password gave %v", form, err)
				}
			}
		})
	}
}

// checkCurveForms tries the forms that only a key on a curve has.
func checkCurveForms(t *testing.T, dir string, want *Key) {
	for _, form := range []string{"ec -in key.pem", "ec -in key.pem -no_public -outform DER"} {
		checkForm(t, form, run(t, dir, "openssl "+form), Options{}, want)
	}
	public, compressed := &Key{Kind: want.Kind, Public: want.Public}, run(t, dir, "openssl ec -in key.pem -pubout -conv_form compressed -outform DER")
	checkForm(t, "public", run(t, dir, "openssl ec -in key.pem -pubout"), Options{}, public)
	checkForm(t, "compressed", compressed, Options{}, public)
	checkForm(t, "compressed hex", hex.AppendEncode(nil, compressed[len(compressed)-1-want.Kind.Curve.Size:]), Options{Kind: want.Kind}, public)
	for _, form := range []string{"x509 -in cert.pem", "crl2pkcs7 -nocrl -certfile cert.pem", "pkcs12 -export -inkey key.pem -in cert.pem -passout env:P"} {
		certificate := must(Parse(run(t, dir, "openssl "+form), withPassword(testPassword))).Certificates[0]
		if !bytes.Equal(certificate.Raw, run(t, dir, "openssl x509 -in cert.pem -outform DER")) || !reflect.DeepEqual(must(certificate.Key()), public) {
			t.Errorf("%s: the certificate reads as %+v", form, certificate)
		}
	}
}

func checkForm(t *testing.T, name string, data []byte, options Options, want *Key) {
	t.Helper()
	if got := onlyKey(t, name, data, options); !reflect.DeepEqual(got, want) {
		t.Errorf("%s: read %+v, want %+v", name, got, want)
	}
}

// wantRefusal checks that the error names its cause.
func wantRefusal(t *testing.T, name string, data []byte, options Options, cause string) {
	t.Helper()
	if _, err := Parse(data, options); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got %v, want %q", name, err, cause)
	}
}

func TestBouncyCastleFiles(t *testing.T) {
	dir := opensslKey(t, "SM2")
	want := onlyKey(t, "key.der", fileIn(dir, "key.der"), Options{})
	recipient := must(sm2.GenerateKey(rand.Reader))
	must(0, os.WriteFile(filepath.Join(dir, "recipient.der"), must(smx509.MarshalPKIXPublicKey(recipient.Public())), 0o600))
	const jars = "/usr/share/java/bcprov.jar:/usr/share/java/bcpkix.jar:/usr/share/java/bcutil.jar"
	run(t, dir, "java -XX:TieredStopAtLevel=1 -cp "+jars+" "+must(filepath.Abs("testdata/WriteKeys.java")))

	options := withPassword(testPassword)
	options.Kind = SM2
	files := must(filepath.Glob(filepath.Join(dir, "bc-*")))
	if len(files) != 9 {
		t.Fatalf("BouncyCastle wrote %v", files)
	}
	for _, file := range files {
		checkForm(t, filepath.Base(file), opened(must(os.ReadFile(file)), recipient), options, want)
	}
}

// opened returns the key in an envelope as a token unwraps it, and any other file as it is.
func opened(file []byte, recipient *sm2.PrivateKey) []byte {
	contents, err := Parse(file, Options{})
	if err != nil || !contents.Keys[0].Enveloped {
		return file
	}
	d, envelope := make([]byte, 32), must(scheme.ParseEnvelope(contents.Keys[0].Wrapped))
	must(0, envelope.Open(d, recipient.D.FillBytes(make([]byte, 32))))
	return SM2.Curve.MarshalPKCS8(d, envelope.Public)
}

func opener(recipient *sm2.PrivateKey) func([]byte) ([]byte, error) {
	return func(ciphertext []byte) ([]byte, error) { return recipient.Decrypt(nil, ciphertext, nil) }
}

// gmsmForms saves one SM2 key in the forms of gmsm and in those that people paste.
func gmsmForms(key, recipient *sm2.PrivateKey) map[string][]byte {
	der := must(smx509.MarshalPKCS8PrivateKey(key))
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	digits := hex.EncodeToString(key.D.FillBytes(make([]byte, 32)))
	return map[string][]byte{
		"PKCS#8":       der,
		"SEC 1":        must(smx509.MarshalSM2PrivateKey(key)),
		"SM PBES":      must(pkcs8.MarshalPrivateKey(key, []byte(testPassword), pkcs.NewSMPBESEncrypter(16, 10))),
		"SM4-GCM":      must(pkcs8.MarshalPrivateKey(key, []byte(testPassword), pkcs.NewPBESEncrypter(pkcs.SM4GCM, pkcs.NewScryptOpts(16, 4, 1, 1)))),
		"envelope":     must(sm2.MarshalEnvelopedPrivateKey(rand.Reader, &recipient.PublicKey, key)),
		"base64":       []byte(base64.StdEncoding.EncodeToString(der) + "\r\n"),
		"DER in hex":   []byte(hex.EncodeToString(der)),
		"hex":          []byte(digits + "\n"),
		"pasted hex":   []byte("\ufeff 0X" + strings.ToUpper(digits[:32]+"\r\n"+digits[32:])),
		"CRLF PEM":     []byte("\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")),
		"indented PEM": []byte("Bag Attributes\n\xc9\xe8\n  " + strings.ReplaceAll(clean, "\n", " \n\n  ")),
		"UTF-16 PEM":   must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(clean))),
	}
}

func TestGmsmFiles(t *testing.T) {
	key, recipient := must(sm2.GenerateKey(rand.Reader)), must(sm2.GenerateKey(rand.Reader))
	options := withPassword(testPassword)
	options.Kind = SM2
	want := keyOf(key)
	if value, _ := want.Private.Get(ck.Value); !bytes.Equal(value, key.D.FillBytes(make([]byte, 32))) {
		t.Fatalf("CKA_VALUE is %x", value)
	}
	for name, data := range gmsmForms(key, recipient) {
		checkForm(t, name, opened(data, recipient), options, want)
	}
	point := Point(want.Public)
	for _, public := range [][]byte{point, point[1:], append([]byte{2 + point[64]&1}, point[1:33]...)} {
		checkForm(t, "public hex", []byte(hex.EncodeToString(public)), options, &Key{Kind: SM2, Public: want.Public})
	}
}

func TestSM9Files(t *testing.T) {
	signMaster, encMaster := must(sm9.GenerateSignMasterKey(rand.Reader)), must(sm9.GenerateEncryptMasterKey(rand.Reader))
	signer, decrypter := must(signMaster.GenerateUserKey([]byte("Alice"), 1)), must(encMaster.GenerateUserKey([]byte("Bob"), 3))
	for kind, key := range map[*Kind]interface {
		Bytes() []byte
		MarshalASN1() ([]byte, error)
	}{SM9Sign: signMaster, SM9Enc: encMaster, SM9SignUser: signer, SM9EncUser: decrypter} {
		der := must(smx509.MarshalPKCS8PrivateKey(key))
		full := onlyKey(t, "PKCS#8", der, Options{})
		for _, got := range []*Key{
			full,
			onlyKey(t, "DER", must(key.MarshalASN1()), Options{Kind: kind}),
			onlyKey(t, "hex", []byte(hex.EncodeToString(key.Bytes())), Options{Kind: kind}),
			onlyKey(t, "PEM", pem.EncodeToMemory(&pem.Block{Type: sm9Forms[kind.Type].label, Bytes: must(key.MarshalASN1())}), Options{}),
		} {
			if value, _ := got.Private.Get(ck.Value); got.Kind != kind || !bytes.Equal(value, key.Bytes()) {
				t.Errorf("%s reads as %+v", kind.Name, got)
			}
		}
		if master, ok := full.Private.Get(ck.SM9MasterPublic); kind.IsSM9User() && (!ok || !bytes.Equal(MarshalSM9User(kind, key.Bytes(), master), der)) {
			t.Errorf("%s is not written as gmsm writes it", kind.Name)
		}
	}

	der, label, _ := MarshalPublic(must(fromSM9(encMaster)).Public)
	saved := pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})
	if !must(sm9.ParseEncryptMasterPublicKeyPEM(saved)).Equal(encMaster.PublicKey()) {
		t.Error("gmsm reads another master public key")
	}
	if got := onlyKey(t, "public", saved, Options{Kind: SM9Exchange}); KindOf(got.Public) != SM9Exchange || got.Private != nil {
		t.Errorf("a master public key for key exchange reads as %+v", got)
	}
}

func TestBadFilesNameTheirCause(t *testing.T) {
	dir := opensslKey(t, "SM2")
	clean := string(fileIn(dir, "key.pem"))
	p12 := run(t, dir, "openssl pkcs12 -export -inkey key.pem -in cert.pem -passout env:P")
	key := must(sm2.GenerateKey(rand.Reader))
	slow := pkcs.NewPBESEncrypter(pkcs.AES128CBC, pkcs.NewPBKDF2Opts(pkcs.SHA256, 8, 0))
	for _, test := range []struct {
		data string
		kind *Kind
		want string
	}{
		{"\r\n", nil, "empty"},
		{"Dear reader, here is no key.", nil, "not a key or certificate"},
		{clean[:100], nil, "cut off or damaged"},
		{strings.Replace(clean, "\n", "\n!", 1) + clean, nil, "cut off or damaged"},
		{string(p12[:len(p12)-9]), nil, "cut off"},
		{clean, KindNamed("p256"), "type sm2, not p256"},
		{string(run(t, dir, "openssl req -new -key key.pem -subj /CN=test")), nil, "certificate request"},
		{string(must(key.Sign(rand.Reader, make([]byte, 32), nil))), nil, "signature"},
		{"\x30\x80" + strings.Repeat("\x05\x00", maxNodes), nil, "ASN.1 values"},
		{"ssh-ed25519 AAAA user", nil, "OpenSSH"},
		{"\xfe\xed\xfe\xed\x00", nil, "Java keystore"},
		{string(must(pkcs8.MarshalPrivateKey(key, []byte("x"), slow))), nil, "0 iterations"},
		{strings.Repeat("ab", 32), nil, "--type"},
		{strings.Repeat("ab", 31), SM2, "62 hex digits"},
		{strings.Repeat("a", 63), SM2, "odd number"},
		{strings.Repeat("ff", 32), SM2, "out of range"},
		{strings.Repeat("04", 65), SM2, "not a point"},
	} {
		options := withPassword(testPassword)
		options.Kind = test.kind
		wantRefusal(t, "a bad file", []byte(test.data), options, test.want)
	}
}

func FuzzParse(f *testing.F) {
	key := must(sm2.GenerateKey(rand.Reader))
	for _, data := range gmsmForms(key, key) {
		f.Add(data, uint8(0))
	}
	dir, envelope := opensslKey(f, "SM2"), gmsmForms(key, key)["envelope"]
	for _, data := range [][]byte{
		must(MarshalSKF(envelope)), MarshalResponse([]*Certificate{{Raw: certify(key).Raw}}, envelope, certify(key).Raw), MarshalWrapped(AES, envelope),
		signedAndEnveloped(key.D.Bytes(), pkcs.SM4ECB, key), pbmac1File(fileIn(dir, "key.der"), 32), must(cfca.MarshalSM2([]byte(testPassword), key, certify(key))),
		run(f, dir, "openssl ec -in key.pem -param_enc explicit -outform DER"),
	} {
		f.Add(data, uint8(0))
	}
	f.Add(run(f, dir, "openssl crl2pkcs7 -nocrl -certfile cert.pem -outform DER"), uint8(0))
	for _, form := range []string{"-legacy -nomac -certpbe PBE-SHA1-RC2-40", "-keypbe NONE -certpbe NONE -nomac", ""} {
		f.Add(run(f, dir, "openssl pkcs12 -export -inkey key.pem -in cert.pem -passout env:P -iter 1 "+form), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, kind uint8) {
		options := withPassword(testPassword)
		if kind > 0 {
			options.Kind = Kinds[int(kind)%len(Kinds)]
		}
		if kind%2 == 0 {
			options.Decrypt = opener(key)
		}
		contents, err := Parse(data, options)
		if err != nil {
			return
		}
		for _, key := range contents.Keys {
			if kind > 0 && key.Kind != options.Kind || key.Private == nil && key.Public == nil {
				t.Fatalf("read %+v", key)
			}
		}
	})
}

func TestAKeyForPSSIsPublishedAsOpenSSLDoes(t *testing.T) {
	for _, algorithm := range []string{"RSA-PSS", "RSA"} {
		dir := opensslKey(t, algorithm+" -pkeyopt rsa_keygen_bits:1024")
		key, want := onlyKey(t, algorithm, run(t, dir, "cat key.pem"), Options{}), run(t, dir, "openssl pkey -in key.pem -pubout -outform DER")
		for _, half := range []ck.Template{key.Private, key.Public} {
			if got, _, err := PublishPublic(half); !bytes.Equal(got, want) {
				t.Errorf("%s: %x, %v", algorithm, got, err)
			}
		}
	}
}

func TestOddPEMBlocksAreReadOrNamed(t *testing.T) {
	dir := opensslKey(t, "RSA -pkeyopt bits:1024")
	certificate := run(t, dir, "openssl x509 -in cert.pem -outform DER")
	contents, err := Parse(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: append(certificate, 0xe1)}), Options{})
	if err != nil || len(contents.Certificates) != 1 || len(contents.Left) != 1 {
		t.Errorf("with a stray byte: %+v, %v", contents, err)
	}
	for want, data := range map[string][]byte{
		`block "PRIVATE KEY"`:      append(run(t, dir, "cat cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("junk")})...),
		"enveloped for an RSA key": run(t, dir, "openssl smime -encrypt -aes128 -in key.pem -outform PEM cert.pem"),
	} {
		wantRefusal(t, "an odd block", data, Options{}, want)
	}
}
