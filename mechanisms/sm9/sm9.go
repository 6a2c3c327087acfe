// Package sm9 is the identity-based cryptography of GB/T 38635.2: key extraction, signatures, key
// encapsulation, encryption and key exchange.
//
// Every operation works on columns of items, on one core, on eight vector lanes or on the GPU; a
// single call is a job of one item. Points are x‖y, with a leading 04 only where a layout says so.
package sm9

import (
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// Sizes in bytes.
const (
	MasterSecretSize = field.Size
	PointSize        = bn.G1Size
	// SigningKeySize and DecryptionKeySize are those of user keys, as 04‖point.
	SigningKeySize    = 1 + bn.G1Size
	DecryptionKeySize = 1 + bn.G2Size
	// SignatureSize is that of h‖04‖S.
	SignatureSize = field.Size + 1 + bn.G1Size
	// Overhead is how much longer C1‖C3‖C2 is than its message.
	Overhead = PointSize + sm3.Size
	// DeliveryOverhead is how much longer a key is when wrapped for delivery.
	DeliveryOverhead = deliveryNonceSize + sm3.Size
	DeviceSecretSize = sm3.Size / 2
	TicketSize       = 32
	ConfirmationSize = sm3.Size
	// MaxIdentitySize bounds an identity, which also must not be empty.
	MaxIdentitySize = 1<<16 - 1
)

// The values of hid in GB/T 38635.2, annex A.
const (
	SigningHID    = 1
	ExchangeHID   = 2
	EncryptionHID = 3
)

// Uncompressed is the byte before x‖y in the layouts that have one.
const Uncompressed = 4

// A Key is a master key or a user key. Its secret stays in the caller's locked memory.
type Key struct {
	// Owner is the number under which gpu.Forget wipes the key's tables.
	Owner  uint64
	Domain Domain
	// Secret is a master's number or a user's point, and is empty for a public key.
	Secret   []byte
	Identity []byte

	uses comb.Uses
}

// A Job is a batch of items for one operation, whose comment gives the columns. An item that fails
// has its outputs zeroed.
type Job struct {
	Items int
	Keys  []*Key
	// KeyIndex gives each item's place in Keys. Without it, the first serves all.
	KeyIndex []uint32
	In, Out  []batch.Column
	Status   []batch.Status
	// Initiator is the role in ExchangeFinish, Mode the cipher of EncryptSM4 and DecryptSM4, and
	// Delivery, if it is set, wraps the keys that an extraction makes.
	Initiator bool
	Mode      Mode
	Delivery  *Delivery

	// nonce replaces every random r, for the standard's worked examples.
	nonce []byte
	// eager gives keys and identities their tables on the GPU before they have been used enough.
	eager bool
	// alone gives an item one thread of the GPU, and not a team.
	alone bool
	// owner is that of the tables that end with the job, if it has any.
	owner uint64
	// sample is set in a job of one item that repeats the card's work, with the card's random numbers.
	sample *sample
	// run replaces scheduler.Run in the parts of a job that takes several.
	run gpu.Runner
}

func (j *Job) key(i int) *Key {
	if j.KeyIndex == nil {
		return j.Keys[0]
	}
	return j.Keys[j.KeyIndex[i]]
}

// ValidIdentity reports whether an identity has an acceptable length.
func ValidIdentity(identity []byte) bool {
	return len(identity) > 0 && len(identity) <= MaxIdentitySize
}
