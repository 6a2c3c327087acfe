package module

import (
	"math/bits"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// A Kind is a kind of operation, of which a session runs one at a time. Its value is its flag in
// C_SessionCancel, so kinds combine into sets.
type Kind ck.Flags

// The kinds.
const (
	MessageEncrypt = Kind(ck.FlagMessageEncrypt)
	MessageDecrypt = Kind(ck.FlagMessageDecrypt)
	MessageSign    = Kind(ck.FlagMessageSign)
	MessageVerify  = Kind(ck.FlagMessageVerify)
	Find           = Kind(ck.FlagFindObjects)
	Encrypt        = Kind(ck.FlagEncrypt)
	Decrypt        = Kind(ck.FlagDecrypt)
	Digest         = Kind(ck.FlagDigest)
	Sign           = Kind(ck.FlagSign)
	SignRecover    = Kind(ck.FlagSignRecover)
	Verify         = Kind(ck.FlagVerify)
	VerifyRecover  = Kind(ck.FlagVerifyRecover)

	messageKinds = MessageEncrypt | MessageDecrypt | MessageSign | MessageVerify
	kindBits     = 15
)

var uses = func() (table [kindBits]mechanisms.Use) {
	for kind, use := range map[Kind]mechanisms.Use{
		Encrypt: mechanisms.Encrypt, Decrypt: mechanisms.Decrypt, Digest: mechanisms.Digest,
		MessageEncrypt: mechanisms.Encrypt, MessageDecrypt: mechanisms.Decrypt,
		Sign: mechanisms.Sign, SignRecover: mechanisms.SignRecover, MessageSign: mechanisms.Sign,
		Verify: mechanisms.Verify, VerifyRecover: mechanisms.VerifyRecover, MessageVerify: mechanisms.Verify,
	} {
		table[kind.bit()] = use
	}
	return table
}()

func (k Kind) bit() int { return bits.TrailingZeros64(uint64(k)) }

// Use returns what an operation of this kind does with its key.
func (k Kind) Use() mechanisms.Use { return uses[k.bit()] }
