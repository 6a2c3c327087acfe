package tokens

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/binary"
	"fmt"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// noCollections leaves only the collections that the product asks for. So nothing is erased, and
// little is overwritten, by luck.
const noCollections = "GOGC=off"

// survivor marks the needles of session keys that are not private.
const survivor = "not private: "

// formsInUse must be found during the login, which shows that the needles are right.
var formsInUse = []string{
	"token key", "SM2", "(1+d)^-1", "P-256", "P-384", "P-521", "Ed25519", "Ed25519 scalar", "Ed25519 prefix",
	"SM4", "SM4 round keys", "AES", "AES round keys", "AES inverse round keys", "GHASH key", "HMAC", "HMAC pad", "HMAC midstate",
	"CKA_PRIVATE_EXPONENT", "CKA_PRIME_1", "CKA_PRIME_2", "CKA_EXPONENT_1", "CKA_EXPONENT_2", "CKA_COEFFICIENT",
	"CKK_SM4_XTS", "CKK_ZUC", "CKK_CHACHA20", "CKK_EC_MONTGOMERY", "Ed448",
	"RSA Montgomery constants", "RSA prime in limbs", "SM9 master key", survivor + "AES", survivor + "Ed25519 scalar", survivor + "CKA_PRIME_1",
}

// A residue is a run of residue.c, and all the secrets that it has used.
type residue struct {
	*host
	secrets *needles
	pin     []byte
}

func noise(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

func keyOf(class ck.Class, keyType ck.KeyType, more ...ck.Attr) ck.Template {
	return append(more, ck.Sensitive.Bool(false), ck.Extractable.Bool(true), ck.Derive.Bool(true),
		ck.Ulong(ck.KeyTypeAttr, keyType), ck.Ulong(ck.ClassAttr, class))
}

// keysToImport returns a key of each type, and an RSA key without its primes.
func keysToImport() (keys []ck.Template) {
	for _, row := range []struct {
		keyType ck.KeyType
		size    int
		curve   string
	}{
		{ck.KeySM4, 16, ""},
		{ck.KeyAES, 24, ""},
		{ck.KeyGenericSecret, 40, ""},
		{ck.KeyHKDF, 200, ""},
		{ck.KeySM4XTS, 32, ""},
		{ck.KeyZUC, 16, ""},
		{ck.KeyChaCha20, 32, ""},
		{ck.KeySM2, 32, "\x06\x08\x2a\x81\x1c\xcf\x55\x01\x82\x2d"},
		{ck.KeyEC, 32, "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"},
		{ck.KeyEC, 48, "\x06\x05\x2b\x81\x04\x00\x22"},
		{ck.KeyEC, 66, "\x06\x05\x2b\x81\x04\x00\x23"},
		{ck.KeyECEdwards, 32, "\x06\x03\x2b\x65\x70"},
		{ck.KeyECEdwards, 57, "\x06\x03\x2b\x65\x71"},
		{ck.KeyECMontgomery, 32, "\x06\x03\x2b\x65\x6e"},
		{ck.KeyECMontgomery, 56, "\x06\x03\x2b\x65\x6f"},
	} {
		value := noise(row.size)
		if row.curve == "" {
			keys = append(keys, keyOf(ck.ClassSecretKey, row.keyType, ck.Value.Bytes(value)))
			continue
		}
		value[0] &= 1 // below every order
		keys = append(keys, keyOf(ck.ClassPrivateKey, row.keyType, ck.Value.Bytes(value), ck.ECParams.Text(row.curve)))
	}
	for _, count := range []int{8, 3} {
		key := harness.Must(rsa.GenerateKey(rand.Reader, 2048))
		numbers := []*big.Int{
			key.N, big.NewInt(int64(key.E)), key.D, key.Primes[0], key.Primes[1], key.Precomputed.Dp, key.Precomputed.Dq, key.Precomputed.Qinv,
		}
		var template ck.Template
		for i, a := range []ck.Attribute{ck.Modulus, ck.PublicExponent, ck.PrivateExponent, ck.Prime1, ck.Prime2, ck.Exponent1, ck.Exponent2, ck.Coefficient}[:count] {
			template.Set(a.Bytes(numbers[i].Bytes()))
		}
		keys = append(keys, keyOf(ck.ClassPrivateKey, ck.KeyRSA, template...))
	}
	return keys
}

// startResidue runs the host up to its first stop, where it is logged in.
func startResidue(h *harness.Home, extractions string) *residue {
	r := &residue{secrets: newNeedles(), pin: noise(32)}
	master := harness.Must(sm9.GenerateSignMasterKey(rand.Reader))
	alice := harness.Must(master.GenerateUserKey([]byte("Alice"), 1))
	imports := keyOf(ck.ClassPrivateKey, ck.KeySM9SignMaster, ck.Value.Bytes(master.Bytes()), ck.DeriveTemplate.Bytes(nil))
	for i, key := range keysToImport() {
		imports = slices.Concat(imports, ck.Template{ck.Token.Bool(i%2 == 0)}, key)
	}
	survivors := keysToImport()
	survivors = survivors[:len(survivors)-1] // only the token knows the last one's primes
	for _, key := range survivors {
		imports = slices.Concat(imports, ck.Template{ck.Private.Bool(false)}, key)
	}
	flat := imports.Flatten()
	h.Env = append(h.Env, noCollections, "WARPHSM_LOG="+filepath.Join(h.Dir, "log"))
	given := slices.Concat(r.pin, binary.NativeEndian.AppendUint64(nil, uint64(len(flat))), flat)
	r.host = startHost(h, given, compile(h, "residue"), h.Library, extractions)

	store := readStore(h, r.pin)
	r.secrets.add("the PIN", r.pin)
	r.secrets.add("the PIN's hash", store.pinKey)
	r.secrets.add("token key", store.tokenKey)
	r.secrets.add("SM9 master key", master.Bytes())
	r.secrets.add("SM9 user key", alice.Bytes())
	for _, key := range store.keys() {
		r.secrets.addKey(key)
	}
	r.secrets.prefix = survivor
	for _, key := range survivors {
		r.secrets.addKey(key)
	}
	return r
}

func withoutSurvivors(found map[string]int) map[string]int {
	maps.DeleteFunc(found, func(name string, _ int) bool { return strings.HasPrefix(name, survivor) })
	return found
}

func TestNoSecretInFilesOrAfterLogout(t *testing.T) {
	onEachBackend(t, func(h *harness.Home) {
		r := startResidue(h, "20")
		r.wantFound(r.search(r.secrets), formsInUse...)
		r.runOn([]byte{'L'})
		r.wantNone("memory after C_Logout", withoutSurvivors(r.search(r.secrets)))
		r.runOn([]byte{0})
		r.wantNone("memory after C_Finalize", r.secrets.inProcess(h, r.command.Process.Pid))
		r.end()

		r.secrets.add("hex", fmt.Appendf(nil, "%x%X", r.pin, r.pin))
		files, found := allFiles(h), map[string]int{}
		r.secrets.search(files, found)
		if len(found) > 0 || bytes.Contains(files, []byte(harness.SOPIN)) || bytes.Contains(files, []byte("imported")) {
			h.T.Errorf("a file holds a PIN, the label of a private key, or pieces of secrets: %v", found)
		}
	})
}

func TestNoSecretAfterFinalizeWithoutLogout(t *testing.T) {
	t.Parallel()
	r := startResidue(newHome(t), "20")
	r.runOn([]byte{0})
	r.wantNone("memory after C_Finalize", r.search(r.secrets))
	r.end()
}

// serve puts a server in front of the home's token, and returns its process ID.
func serve(h *harness.Home, overTLS bool) int {
	address := "unix:" + filepath.Join(h.SocketFolder(), "socket")
	program, arguments := harness.Built(h.T, "warphsm"), []string{"serve"}
	if overTLS {
		h.Run(program, "certs", "pki", "--host", "127.0.0.1", "--client", "default")
		address, arguments = h.FreeAddresses(1)[0], append(arguments, "--tls", "pki/server")
	}
	if os.Geteuid() != 0 { // the server is not dumpable, so only the owner of its user namespace reads it
		program, arguments = "unshare", append([]string{"--map-root-user", program}, arguments...)
	}
	h.Env = append(h.Env, noCollections)
	server := h.Start(program, append(arguments, "--listen", address)...)
	h.AwaitListener(address)
	h.Env = append(h.Env, "WARPHSM_SERVER="+address, "WARPHSM_TLS="+h.Path("pki/clients/default"))
	return server.Pid
}

func TestNoSecretAtEitherEndOfAConnection(t *testing.T) {
	t.Parallel()
	for name, overTLS := range map[string]bool{"unix": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			server := serve(h, overTLS)
			r := startResidue(h, "10000") // enough for the buffers that lie outside the heap
			inServer := func() map[string]int { return r.secrets.inProcess(h, server) }
			r.wantFound(inServer(), formsInUse...)
			r.wantFound(r.search(r.secrets), "the PIN") // for logging in to another server
			r.runOn([]byte{'L'})
			r.wantNone("the server after C_Logout", withoutSurvivors(inServer()))
			r.wantNone("the client after C_Logout", r.search(r.secrets))
			r.runOn([]byte{0})
			r.wantNone("the client after C_Finalize", r.search(r.secrets))
			// C_Finalize hangs up, and does not wait for the server.
			h.Await("the server to erase the keys that are not private", func() bool { return len(inServer()) == 0 })
			r.end()
		})
	}
}
