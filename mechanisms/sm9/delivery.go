package sm9

import (
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

// A key is wrapped for delivery with the standard's own stream cipher and MAC, which a GPU runs at
// full speed: nonce‖C3‖C2, where K1‖K2 = KDF(T‖nonce‖identity). T comes from the secret that the
// receiver holds: the centre's transport key, or the device secret that it gives for the identity.
// docs/sm9.md has a worked example.

const deliveryNonceSize = 16

// The messages of the HMACs that give T, and the root of the device secrets.
const (
	deliveryLabel = "SM9 key delivery"
	deviceLabel   = "SM9 device secrets"
)

// A Delivery says how a job wraps its keys. It is as secret as its transport key.
type Delivery struct {
	// key is T, or with perDevice, the root of the device secrets.
	key       [sm3.Size]byte
	perDevice bool
}

// SharedDelivery wraps every key under the transport key, which has at most 64 bytes.
func SharedDelivery(transport []byte) *Delivery {
	return newDelivery(transport, deliveryLabel, false)
}

// DeviceDelivery wraps each key under the DeviceSecret of its identity.
func DeviceDelivery(transport []byte) *Delivery { return newDelivery(transport, deviceLabel, true) }

func newDelivery(transport []byte, label string, perDevice bool) *Delivery {
	defer deepStack(pointStack)()
	d := &Delivery{perDevice: perDevice}
	hmacSM3(&d.key, transport, label)
	return d
}

// Wipe erases d.
func (d *Delivery) Wipe() { field.Wipe(&d.key) }

// hmacSM3 takes a key of at most one block. A plain hash would let C_DigestKey compute the result.
func hmacSM3(mac *[sm3.Size]byte, key []byte, message string) {
	var inner, outer [64]byte
	copy(inner[:], key)
	for i, b := range inner {
		inner[i], outer[i] = b^0x36, b^0x5c
	}
	sm3.Sum(mac[:], inner[:], []byte(message))
	sm3.Sum(mac[:], outer[:], mac[:])
	field.Wipe(&inner)
	field.Wipe(&outer)
}

// DeviceSecret writes the secret of an identity, for a DeviceDelivery: the first half of
// SM3(root‖identity). Without the other half, a device cannot extend the hash to a longer identity.
func (d *Delivery) DeviceSecret(secret *[DeviceSecretSize]byte, identity []byte) {
	var digest [sm3.Size]byte
	sm3.Sum(digest[:], d.key[:], identity)
	copy(secret[:], digest[:])
	field.Wipe(&digest)
}

// kdfInput returns T‖nonce‖identity, for the caller to clear.
func (d *Delivery) kdfInput(room *joinRoom, nonce, identity []byte) []byte {
	t := d.key
	defer field.Wipe(&t)
	if d.perDevice {
		var secret [DeviceSecretSize]byte
		d.DeviceSecret(&secret, identity)
		hmacSM3(&t, secret[:], deliveryLabel)
		field.Wipe(&secret)
	}
	return room.join(t[:], nonce, identity)
}

// wrap finds the nonce in place.
func (d *Delivery) wrap(wrapped, key, identity []byte) {
	z := d.kdfInput(new(joinRoom), wrapped[:deliveryNonceSize], identity)
	defer clear(z)
	seal(wrapped[deliveryNonceSize:], key, z)
}

func (d *Delivery) unwrap(key, wrapped, identity []byte) bool {
	z := d.kdfInput(new(joinRoom), wrapped[:deliveryNonceSize], identity)
	defer clear(z)
	return open(key, wrapped[deliveryNonceSize:], z)
}

// Unwrap writes a delivered key, which is DeliveryOverhead shorter than wrapped. The secret is the
// one that the key is under, or the transport key whose device secret that is. It returns false if
// the key is damaged, or is for another identity or secret.
func Unwrap(key, wrapped, secret, identity []byte) bool {
	defer deepStack(pointStack)()
	shared, perDevice := SharedDelivery(secret), DeviceDelivery(secret)
	defer shared.Wipe()
	defer perDevice.Wipe()
	return shared.unwrap(key, wrapped, identity) || perDevice.unwrap(key, wrapped, identity)
}
