package tokens

import (
	"crypto/rand"
	"io"
	"math/big"
	"os"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/mechanisms/sm9/sm9test"
)

// sm9HostVariable makes the test the process that is searched. Its input is two master secrets,
// then a byte for each stop.
const sm9HostVariable = "SM9_HOST"

var (
	sm9Identities = [][]byte{[]byte("Alice"), []byte("Bob")}
	// sm9Transport is no secret here, but what a delivery derives from it is.
	sm9Transport = []byte("sixteen bytes...")
)

func TestNoSM9KeyAfterLogout(t *testing.T) {
	if os.Getenv(sm9HostVariable) != "" {
		hostSM9(t)
		return
	}
	onEachBackend(t, func(h *harness.Home) {
		h.Env = append(h.Env, sm9HostVariable+"=1")
		secrets, masters := sm9Needles()
		host := startHost(h, masters, harness.Must(os.Executable()), "-test.run=^TestNoSM9KeyAfterLogout$")
		host.wantFound(host.search(secrets), "master key", "signing key", "decryption key")
		host.runOn([]byte{0})
		host.wantNone("memory after C_Logout", host.search(secrets))
		host.end()
	})
}

// sm9Needles draws two master secrets, and knows them and their users' keys.
func sm9Needles() (n *needles, masters []byte) {
	prime, _ := new(big.Int).SetString("b640000002a3a6f1d603ab4ff58ec74521f2934b1a7aeedbe56f9b27e351457d", 16)
	order, _ := new(big.Int).SetString("b640000002a3a6f1d603ab4ff58ec74449f2934b18ea8beee56ee19cd69ecf25", 16)
	n = newNeedles()
	add := func(name string, numbers []byte, modulus *big.Int) {
		for number := range slices.Chunk(numbers, 32) {
			n.addScalar(name, new(big.Int).SetBytes(number), modulus)
		}
	}
	signing, _ := sm9.GenerateSignMasterKey(rand.Reader)
	encryption, _ := sm9.GenerateEncryptMasterKey(rand.Reader)
	masters = slices.Concat(signing.Bytes(), encryption.Bytes())
	add("master key", masters, order)
	device := sm9test.DeviceSecret(sm9Transport, sm9Identities[1])
	for _, secret := range [][]byte{sm9test.DeliveryKey(sm9Transport), sm9test.Root(sm9Transport), device, sm9test.DeliveryKey(device)} {
		n.add("delivery secret", secret)
	}
	for _, identity := range sm9Identities {
		signer := harness.Must(signing.GenerateUserKey(identity, 1))
		recipient := harness.Must(encryption.GenerateUserKey(identity, 3))
		add("signing key", signer.Bytes()[1:], prime)
		add("decryption key", recipient.Bytes()[1:], prime)
	}
	return n, masters
}

// hostSM9 uses keys in every way, and stops before and after the logout. It never sees a user key.
func hostSM9(t *testing.T) {
	h := &harness.Home{T: t, Library: harness.Built(t, "libwarphsm.so")}
	s, secrets, onToken := h.Client(), make([]byte, 64), ck.Token.Bool(true)
	h.Check(failure(io.ReadFull(os.Stdin, secrets)))
	signers, recipients := h.SM9Master(s, ck.KeySM9SignMaster, secrets[:32], onToken), h.SM9Master(s, ck.KeySM9EncMaster, secrets[32:], onToken)
	clear(secrets)
	alice, bob := sm9Identities[0], sm9Identities[1]
	signer, recipient := signers.User(alice, onToken), recipients.User(alice, onToken)

	h.Check(failure(s.Sign(ck.Call{Mechanism: ck.SM9Sign}, signer, nil, bob)))
	ciphertext, err := s.Encrypt(ck.Call{Mechanism: ck.SM9Encrypt, Param: alice}, recipients.Public, nil, bob)
	h.Check(err)
	h.Check(failure(s.Decrypt(ck.Call{Mechanism: ck.SM9Encrypt}, recipient, nil, ciphertext)))
	point, sm4 := ciphertext[:64], ck.Ulong(ck.KeyTypeAttr, ck.KeySM4)
	once, err := s.Derive(ck.Call{Mechanism: ck.SM9Exchange, Param: bob}, recipient)
	h.Check(err)
	h.Check(failure(s.Derive(ck.Call{Mechanism: ck.SM9Exchange, Param: append([]byte{1}, point...)}, once, sm4)))

	transport, err := s.Create(ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), sm4, ck.Value.Bytes(sm9Transport), ck.Wrap.Bool(true), ck.Unwrap.Bool(true))
	h.Check(err)
	run := func(operation string, keys []ck.Handle, wrapping ck.Handle, param []byte, in ...[]byte) []byte {
		b := &client.Batch{Operation: operation, Items: 20, Keys: keys, Wrapping: wrapping, Param: param}
		for i := range b.Items {
			b.KeyIndex = append(b.KeyIndex, uint32(i%len(keys)))
		}
		for _, item := range in {
			b.In = append(b.In, client.Shared(item))
		}
		if h.Check(s.Run(b)); b.Failed() >= 0 {
			t.Fatalf("%s: %v", operation, b.Status)
		}
		return b.Out[0].At(0)
	}
	receive := func(operation string, master *harness.SM9Master, keyType ck.KeyType) (key ck.Handle) {
		public, err := s.Attribute(master.Public, ck.Value)
		h.Check(err)
		wrapped := run(operation, []ck.Handle{master.Private}, transport, nil, bob)
		h.Check(s.Call("C_UnwrapKey", ck.Call{Mechanism: ck.SM9KeyWrap, Param: bob}, transport, wrapped, ck.Template{
			ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, keyType), ck.SM9ID.Bytes(bob), ck.SM9MasterPublic.Bytes(public),
			ck.Sign.Bool(true), ck.Decrypt.Bool(true), ck.Derive.Bool(true),
		}, &key))
		return key
	}
	run("sm9-sign", []ck.Handle{signer, receive("sm9-deliver-sign", signers, ck.KeySM9Sign)}, 0, nil, bob)
	both := []ck.Handle{recipient, receive("sm9-deliver-device-enc", recipients, ck.KeySM9Enc)}
	run("sm9-decrypt", both[:1], 0, nil, ciphertext)
	run("sm9-exchange-start", both, 0, nil, bob)
	run("sm9-exchange-finish", both, 0, []byte{16, 0, 0, 0, 1}, bob, secrets[:32], point, nil)

	for _, logOut := range []bool{false, true} {
		if logOut {
			h.Check(s.Call("C_Logout"))
		}
		h.Check(failure(os.Stderr.Write([]byte{'\n'})))
		h.Check(failure(io.ReadFull(os.Stdin, secrets[:1])))
	}
}
