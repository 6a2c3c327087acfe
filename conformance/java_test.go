package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

const bouncyCastle = "/usr/share/java/bcprov.jar"

var javaSeeds = flag.String("java-seeds", "10", "how many seeds TestJavaBehavesLikeTheJDK tries; SM4 gets ten times as many")

// A jdk runs Java's tools beside a token.
type jdk struct{ *harness.Home }

// program compiles a class of testdata/providers, and runs it.
func (j jdk) program(name string, flags ...string) string {
	j.T.Helper()
	sources, classes := harness.Repository("conformance/testdata/providers"), harness.Built(j.T, "warphsm.jar")+":"+bouncyCastle+":classes"
	j.Run("javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d", "classes", "-cp", classes, "-sourcepath", sources, sources+"/"+name+".java")
	return j.Run("java", append(flags, "-Dfile.encoding=UTF-8", "-cp", classes, name)...)
}

// checks runs a program that makes its own assertions.
func (j jdk) checks(name string, flags ...string) {
	j.T.Helper()
	wantText(j.T, j.program(name, append(flags, "-XX:TieredStopAtLevel=1", "-ea")...), "all checks passed")
}

func (j jdk) keytoolWith(line string, provider ...string) string {
	j.T.Helper()
	common := []string{"-J-XX:TieredStopAtLevel=1", "-keystore", "NONE", "-storepass:env", "WARPHSM_PIN", "-noprompt"}
	return j.Run("keytool", slices.Concat(strings.Fields(line), common, provider)...)
}

func (j jdk) keytool(line string) string {
	j.T.Helper()
	return j.keytoolWith(line, "-storetype", "WarpHSM", "-providerclass", "io.github.warphsm.WarpHSM",
		"-providerarg", harness.Label, "-providerpath", harness.Built(j.T, "warphsm.jar"))
}

func (j jdk) sunKeytool(line string) string {
	j.T.Helper()
	settings := j.Write("sun.cfg", []byte("name = test\nslotListIndex = 0\nlibrary = "+j.Library+"\n"))
	return j.keytoolWith(line, "-storetype", "PKCS11", "-addprovider", "SunPKCS11", "-providerarg", settings)
}

func TestJavaAgreesWithBouncyCastle(t *testing.T) {
	j := jdk{programHome(t)}
	generateSM2(j.Home, "ca")
	j.checks("Checks")
}

func TestJavaTakesBouncyCastlesNames(t *testing.T) {
	j := jdk{programHome(t)}
	j.Warphsm("keygen", "mac", "--type", "hmac")
	j.checks("Names")
}

func TestJavaBehavesLikeTheJDK(t *testing.T) {
	j := jdk{programHome(t)}
	j.Run("openssl", "genpkey", "-algorithm", "SM2", "-out", "shared.pem")
	j.Run("openssl", "pkcs8", "-topk8", "-nocrypt", "-in", "shared.pem", "-outform", "DER", "-out", "shared.der")
	j.Warphsm("import", "shared", "shared.pem")
	report := j.program("Sequences", "-XX:TieredStopAtLevel=1", "-Dseeds="+*javaSeeds)
	t.Log(report)
	// The counts of outcomes show that the sequences reach each kind of failure.
	wantText(t, report, "all sequences agreed", "ShortBufferException: ", "BadPaddingException: ", "AEADBadTagException: ",
		"IllegalBlockSizeException: ", "IllegalStateException: ", "DigestException: ", "SignatureException: ")
}

// temporaries gives the JVM so large a young generation that it has no cause of its own to collect.
// Threads' allocation buffers count as live heap, so they are kept small.
func (j jdk) temporaries(flags ...string) {
	j.T.Helper()
	j.checks("Temporaries", append(flags, "-XX:+UseSerialGC", "-Xms1100m", "-Xmn1g", "-XX:-ResizeTLAB", "-XX:TLABSize=64k")...)
}

func TestJavaLeavesFewKeysOnTheToken(t *testing.T) {
	jdk{programHome(t)}.temporaries()
}

func TestJavaKeepsWithinAServersQuota(t *testing.T) {
	j := jdk{programHome(t)}
	// One connection gets a quarter, which holds about 1,700 keys.
	j.ServeClients("--config", j.Write("server.toml", []byte("[quota]\nmemory_mib = 16\nrequest_kib = 1024\n")))
	j.temporaries("-Dquota=true")
}

func TestKeytoolRunsACABesideSunPKCS11(t *testing.T) {
	j := jdk{programHome(t)}
	const sm2 = " -sigalg SM3withSM2 -keypass:env WARPHSM_PIN"
	j.sunKeytool("-genkeypair -alias p256 -keyalg EC -groupname secp256r1 -dname CN=p256")
	j.keytool("-genkeypair -alias ca -keyalg SM2 -dname CN=ca -ext bc:c" + sm2)
	j.keytool("-genkeypair -alias leaf -keyalg SM2 -dname CN=leaf" + sm2)
	j.keytool("-genseckey -alias secret -keyalg SM4 -keysize 128 -keypass:env WARPHSM_PIN")
	j.keytool("-certreq -alias leaf -file leaf.csr" + sm2)
	j.keytool("-gencert -alias ca -infile leaf.csr -outfile leaf.pem -rfc" + sm2)
	j.keytool("-importcert -alias leaf -file leaf.pem")
	j.keytool("-exportcert -alias ca -file ca.pem -rfc")
	j.Run("openssl", "verify", "-vfyopt", "distid:1234567812345678", "-CAfile", "ca.pem", "leaf.pem")

	listed := j.keytool("-list -v")
	wantText(t, listed, "contains 3 entries", "Certificate chain length: 2", "SecretKeyEntry")

	// An SM2 certificate that another client wrote is no different.
	j.Run("openssl", "x509", "-in", "leaf.pem", "-outform", "DER", "-out", "leaf.der")
	j.Tool("--write-object", "leaf.der", "--type", "cert", "--label", "written", "--id", "01")
	wantText(t, j.Tool("--list-objects", "--type", "cert"), "written")
	wantText(t, j.sunKeytool("-certreq -alias p256"), "CERTIFICATE REQUEST")
}

func TestSM4KeyWrapAgreesWithBouncyCastle(t *testing.T) {
	o := newOwner(t)
	value, call := bytes.Repeat([]byte("SM4 key wrap, by RFC 5649. "), 3), ck.Call{Mechanism: ck.SM4KeyWrapKWP}
	kek, key := o.importSecret(ck.KeySM4, value[:16], wrapsOnly...), value[16:]
	theirs := strings.Fields(jdk{o.Home}.program("KeyWrap", fmt.Sprintf("-Dkek=%x", value[:16]), fmt.Sprintf("-Dkey=%x", key)))
	for i := range key {
		o.gives(i+1, unhex(theirs[i]))(o.wrap(call, kek, o.importSecret(ck.KeyGenericSecret, key[:i+1], readableKey...)))
		o.made(o.unwrap(call, kek, unhex(theirs[i]), ck.ClassSecretKey, ck.KeyGenericSecret))
	}
}
