package conformance

import (
	"crypto/aes"
	"crypto/rand"
	"crypto/sha256"
	"encoding"
	"fmt"
	"testing"
	"time"

	"github.com/emmansun/gmsm/mldsa"
	gmkem "github.com/emmansun/gmsm/mlkem"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// race runs one row of a benchmark.
func (c *caller) race(b *testing.B, name string, ours, peer func()) {
	b.Run(name, func(b *testing.B) {
		c.T = b
		harness.Race(b, 1, ours, peer)
	})
	c.T = b
}

// ok is Check without the cost of naming a helper.
func (c *caller) ok(_ any, err error) {
	if err != nil {
		c.T.Fatal(err)
	}
}

// BenchmarkLattices times ML-DSA-65 and ML-KEM-768 through the library, beside gmsm in this process.
func BenchmarkLattices(b *testing.B) {
	c, out, call := callerAt(harness.New(b)), make([]byte, 4096), ck.Call{Mechanism: ck.MLDSA}
	public, private := c.latticePair(mldsaSets[1])
	signer, _ := mldsa.GenerateKey65(rand.Reader)
	verifier := signer.Public().(*mldsa.PublicKey65)
	for _, size := range []int{32, 1 << 20} {
		message := make([]byte, size)
		ours, theirs := c.got(c.Sign(call, private, nil, message)), c.got(signer.Sign(rand.Reader, message, nil))
		c.race(b, fmt.Sprint("sign/", size), func() { c.ok(c.Sign(call, private, out, message)) }, func() { c.ok(signer.Sign(rand.Reader, message, nil)) })
		c.race(b, fmt.Sprint("verify/", size), func() { c.ok(nil, c.Verify(call, public, message, ours)) }, func() { verifier.VerifyWithOptions(theirs, message, nil) })
	}

	public, private = c.latticePair(mlkemSets[1])
	receiver, _ := gmkem.GenerateKey768(rand.Reader)
	sender := receiver.EncapsulationKey()
	_, ciphertext, _ := sender.Encapsulate(rand.Reader)
	c.race(b, "encapsulate-and-destroy", func() {
		key, _, err := c.Encapsulate(mlkem, public)
		c.ok(nil, err)
		c.ok(nil, c.Destroy(key))
	}, func() { _, _, _ = sender.Encapsulate(rand.Reader) })
	c.race(b, "decapsulate-and-destroy", func() {
		key, err := c.Decapsulate(mlkem, private, ciphertext)
		c.ok(nil, err)
		c.ok(nil, c.Destroy(key))
	}, func() { c.ok(receiver.Decapsulate(ciphertext)) })
}

// BenchmarkMessages times message-based calls beside SoftHSM's C_Encrypt and C_Decrypt, and beside Go in this process.
func BenchmarkMessages(b *testing.B) {
	c := callerAt(harness.New(b))
	soft := &caller{Session: c.SoftHSM(), Home: c.Home}
	iv, tag := make([]byte, 12), make([]byte, 16)
	key, softKey, softCall := c.importSecret(ck.KeyAES, aeadKey), soft.importSecret(ck.KeyAES, aeadKey), ck.Call{Mechanism: ck.AESGCM, Param: cStruct(iv, 12, 96, 0, 0, 128)}
	chacha, _ := chacha20poly1305.New(aeadKey)
	for _, size := range []int{16, 1 << 10, 1 << 20} {
		in, out, length := make([]byte, size), make([]byte, size+16), size
		sealed := gcmOver(aes.NewCipher(aeadKey)).Seal(nil, iv, in, nil)
		run := func(name string, param, in []byte) func() {
			return func() { c.ok(nil, c.Call(name, param, nil, 0, in, &out[0], &length)) }
		}
		c.expect(0, "C_MessageEncryptInit", gcmOfAES, key)
		c.expect(0, "C_MessageDecryptInit", gcmOfAES, key)
		gcm := gcmMessage(iv, 0, ck.NoGenerate, tag)
		c.race(b, fmt.Sprint("gcm-encrypt/", size), run("C_EncryptMessage", gcm, in), func() { c.ok(soft.Encrypt(softCall, softKey, out, in)) })
		copy(tag, sealed[size:])
		c.race(b, fmt.Sprint("gcm-decrypt/", size), run("C_DecryptMessage", gcm, sealed[:size]), func() { c.ok(soft.Decrypt(softCall, softKey, out, sealed)) })
		c.expect(0, "C_SessionCancel", ck.FlagMessageEncrypt|ck.FlagMessageDecrypt)
		c.expect(0, "C_MessageEncryptInit", ck.Call{Mechanism: ck.ChaCha20Poly1305}, c.importSecret(ck.KeyChaCha20, aeadKey))
		c.race(b, fmt.Sprint("chacha-encrypt/", size), run("C_EncryptMessage", cStruct(iv, 12, tag), in), func() { chacha.Seal(out[:0], iv, in, nil) })
		c.expect(0, "C_MessageEncryptFinal")
	}

	state, hash := make([]byte, 256), sha256.New()
	c.expect(0, "C_DigestInit", hashSHA256)
	c.race(b, "save-and-restore", func() {
		saved, _ := c.Output("C_GetOperationState", state)
		c.ok(nil, c.Call("C_SetOperationState", saved, 0, 0))
	}, func() {
		saved, _ := hash.(encoding.BinaryMarshaler).MarshalBinary()
		c.ok(nil, hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(saved))
	})
}

// BenchmarkRepeatedLogin is a client that logs in for each operation. Run it also with -remote.
func BenchmarkRepeatedLogin(b *testing.B) {
	c := callerAt(harness.New(b))
	key, pin := c.importSecret(ck.KeySM4, aDigest[:16], ck.Token.Bool(true)), []byte(harness.PIN)
	steps := map[string][]float64{}
	timed := func(name string, step func()) {
		start := time.Now()
		step()
		steps[name] = append(steps[name], float64(time.Since(start).Microseconds()))
	}
	for b.Loop() {
		timed("logout", func() { c.expect(0, "C_Logout") })
		timed("login", func() { c.expect(0, "C_Login", ck.UserNormal, pin) })
		timed("encrypt", func() { c.ok(c.Encrypt(cipherECB, key, nil, aDigest)) })
	}
	c.expect(0, "C_Logout")
	timed("wrong-PIN", func() { c.expect(ck.PINIncorrect, "C_Login", ck.UserNormal, append(pin, '0')) })
	for name, times := range steps {
		b.ReportMetric(harness.Median(times), name+"-µs")
	}
}
