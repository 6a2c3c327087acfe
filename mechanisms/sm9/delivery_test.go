package sm9

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/sm2"
	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/sm9/sm9test"
)

// deliveries returns a job for each kind of key and of delivery.
func (w *world) deliveries(transport []byte, identities ...[]byte) (tasks []task) {
	for _, begin := range []func([]byte) *Delivery{SharedDelivery, DeviceDelivery} {
		signing := w.job(only(w.signMaster), identities).widths(DeliveryOverhead + SigningKeySize)
		decryption := w.job(only(w.encMaster), identities).widths(DeliveryOverhead + DecryptionKeySize)
		signing.Delivery, decryption.Delivery = begin(transport), begin(transport)
		tasks = append(tasks, task{ExtractSigning, signing}, task{ExtractDecryption, decryption})
	}
	return tasks
}

func delivers(w *world) {
	// Behind the root, 23 bytes end SM3's first block with its padding, and 32 without.
	identities := append(w.identities(), w.bytes(23), w.bytes(24), w.bytes(32), nil)
	malformed, nonces := len(identities)-1, map[string]bool{}
	for _, transport := range [][]byte{w.bytes(16), w.bytes(32)} {
		for _, c := range w.deliveries(transport, identities...) {
			for i, wrapped := range w.do(c.op.Run, c.job, failures{malformed: batch.Malformed})[0][:malformed] {
				identity, nonce, secret := identities[i], wrapped[:16], transport
				if c.job.Delivery.perDevice {
					secret = sm9test.DeviceSecret(transport, identity)
				}
				want := w.gmsmSigner(identity).Bytes()
				if c.op == ExtractDecryption {
					want = w.gmsmRecipient(identity).Bytes()
				}
				w.same("delivered key", i, wrapped, sm9test.Wrap(want, secret, nonce, identity))
				if nonces[string(nonce)] {
					w.Error("two deliveries share a nonce")
				}
				nonces[string(nonce)] = true
			}
		}
	}
}

func TestWhoOpensADelivery(t *testing.T) {
	w := newWorld(t, 0, OnThisThread)
	transport, alice, bob := w.bytes(16), []byte("Alice"), []byte("Bob")
	for _, c := range w.deliveries(transport, alice) {
		wrapped := w.do(c.op.Run, c.job, nil)[0][0]
		for name, try := range map[string]struct {
			wrapped, secret, identity []byte
			opens                     bool
		}{
			"the transport key":         {wrapped, transport, alice, true},
			"the device's secret":       {wrapped, sm9test.DeviceSecret(transport, alice), alice, c.job.Delivery.perDevice},
			"another device's secret":   {wrapped, sm9test.DeviceSecret(transport, bob), alice, false},
			"another device as itself":  {wrapped, sm9test.DeviceSecret(transport, bob), bob, false},
			"another identity":          {wrapped, transport, bob, false},
			"another transport key":     {wrapped, w.bytes(16), alice, false},
			"a key with one bit turned": {flipped(wrapped, len(wrapped)-1), transport, alice, false},
		} {
			key := make([]byte, len(wrapped)-DeliveryOverhead)
			if opened := Unwrap(key, try.wrapped, try.secret, try.identity); opened != try.opens || opened != (slices.Max(key) > 0) {
				t.Errorf("%s, per device %v: opened is %v, with the key %x", name, c.job.Delivery.perDevice, opened, key)
			}
		}
	}
}

// manualsExample returns the named hex values under a heading.
func manualsExample(heading string) map[string][]byte {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../docs/sm9.md"))), "# "+heading)
	section, _, _ = strings.Cut(section, "\n#")
	example := map[string][]byte{}
	for _, line := range regexp.MustCompile(`(?m)^(\S+) +((?:[0-9a-f]{32,}\s+)+)`).FindAllStringSubmatch(section, -1) {
		example[line[1]] = fromHex(strings.Join(strings.Fields(line[2]), ""))
	}
	return example
}

func TestTheManualsDeliveryToAnSM2Key(t *testing.T) {
	w, example := newWorld(t, 0, OnThisThread), manualsExample("For a device's SM2 key")
	device := must(sm2.NewPrivateKey(example["d"]))
	w.same("public", 0, example["public"], must(sm2.PublicKeyToECDH(&device.PublicKey)).Bytes())
	w.same("key", 0, must(sm2.Decrypt(device, slices.Concat(example["04‖C1"], example["C3"], example["C2"]))), manualsExample("Under a transport key")["key"])
}

func TestTheManualsDelivery(t *testing.T) {
	w, example := newWorld(t, 0, OnThisThread), manualsExample("Under a transport key")
	identity, transport := []byte("Alice"), example["K"]
	master := must(gmsm.UnmarshalSignMasterPrivateKeyASN1(append([]byte{2, 31}, fromHex("0130e78459d78545cb54c587e02cf480ce0b66340f319f348a1d5b1f2dc5f4")...)))
	key, secret := must(master.GenerateUserKey(identity, SigningHID)).Bytes(), sm9test.DeviceSecret(transport, identity)
	wrapped := slices.Concat(example["nonce"], example["C3"], example["C2"])
	w.same("R", 0, example["R"], sm9test.Root(transport))
	w.same("D", 0, example["D"], secret)
	w.same("T", 0, example["T"], sm9test.DeliveryKey(secret))
	w.same("key", 0, example["key"], key)
	w.same("result", 0, wrapped, sm9test.Wrap(key, secret, example["nonce"], identity))

	var ours [DeviceSecretSize]byte
	DeviceDelivery(transport).DeviceSecret(&ours, identity)
	w.same("our D", 0, ours[:], secret)
	opened := make([]byte, SigningKeySize)
	Unwrap(opened, wrapped, secret, identity)
	w.same("our key", 0, opened, key)
}
