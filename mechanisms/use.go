package mechanisms

import "github.com/warphsm/warphsm/ck"

// A Use is something that a mechanism does with a key.
type Use uint8

// The uses. Digest stands for every use that needs no key.
const (
	Digest Use = iota
	Sign
	Verify
	SignRecover
	VerifyRecover
	Encrypt
	Decrypt
	Wrap
	Unwrap
	Derive
	Encapsulate
	Decapsulate
)

var uses = [...]struct {
	name     string
	permit   ck.Attribute
	flag     ck.Flags
	class    ck.Class // the half of a key pair that serves it
	wrongKey ck.Error
}{
	Digest:        {name: "digest", flag: ck.FlagDigest},
	Sign:          {"sign", ck.Sign, ck.FlagSign, ck.ClassPrivateKey, ck.KeyTypeInconsistent},
	Verify:        {"verify", ck.Verify, ck.FlagVerify, ck.ClassPublicKey, ck.KeyTypeInconsistent},
	SignRecover:   {"sign with recovery", ck.SignRecover, ck.FlagSignRecover, ck.ClassPrivateKey, ck.KeyTypeInconsistent},
	VerifyRecover: {"verify with recovery", ck.VerifyRecover, ck.FlagVerifyRecover, ck.ClassPublicKey, ck.KeyTypeInconsistent},
	Encrypt:       {"encrypt", ck.Encrypt, ck.FlagEncrypt, ck.ClassPublicKey, ck.KeyTypeInconsistent},
	Decrypt:       {"decrypt", ck.Decrypt, ck.FlagDecrypt, ck.ClassPrivateKey, ck.KeyTypeInconsistent},
	Wrap:          {"wrap", ck.Wrap, ck.FlagWrap, ck.ClassPublicKey, ck.WrappingKeyTypeInconsistent},
	Unwrap:        {"unwrap", ck.Unwrap, ck.FlagUnwrap, ck.ClassPrivateKey, ck.UnwrappingKeyTypeInconsistent},
	Derive:        {"derive", ck.Derive, ck.FlagDerive, ck.ClassPrivateKey, ck.KeyTypeInconsistent},
	Encapsulate:   {"encapsulate", ck.Encapsulate, ck.FlagEncapsulate, ck.ClassPublicKey, ck.KeyTypeInconsistent},
	Decapsulate:   {"decapsulate", ck.Decapsulate, ck.FlagDecapsulate, ck.ClassPrivateKey, ck.KeyTypeInconsistent},
}

// Valid reports whether u is one of the uses, for values that came from outside.
func (u Use) Valid() bool { return int(u) < len(uses) }

// IsOperation reports whether u is a use with an Init call, rather than one that moves or makes a key.
func (u Use) IsOperation() bool { return u <= Decrypt }

// Permit returns the attribute that must be true on a key for this use. Digest has none.
func (u Use) Permit() ck.Attribute { return uses[u].permit }

func (u Use) String() string { return uses[u].name }
