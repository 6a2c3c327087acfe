// Package mechanisms is the core that every algorithm shares: the descriptors of mechanisms, key types
// and batches, their checks, and the parts from which operations are built. Each folder below describes
// one algorithm, and package catalog lists them.
//
// It knows no handles and decides no policy: the token says who may use a key, and this package says how.
package mechanisms

import (
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

// A Mechanism describes one PKCS#11 mechanism. It serves the uses whose functions are set.
type Mechanism struct {
	ID ck.Mechanism
	// Keys lists the key types that it takes. A generating mechanism makes Keys[0], unless the template names another.
	Keys []ck.KeyType
	// Param checks the flat parameter. Without it, the mechanism takes none.
	Param func(param []byte) error
	// Bare lists the uses that take no parameter although others do.
	Bare []Use

	// Suits, if set, refuses a key of the right type: in a single call, the twin and every batch.
	Suits func(key *Key) error

	Digest, Sign, Verify, SignRecover, VerifyRecover, Encrypt, Decrypt Starter
	// AEAD says that Encrypt and Decrypt also serve message-based calls. See InMessages.
	AEAD bool
	// Wrap and Unwrap encrypt and decrypt the bytes of another key.
	Wrap, Unwrap Starter
	// WrapUnit, if set, is the multiple to which zeros fill up a key before Wrap.
	WrapUnit int
	// Authenticated says that Unwrap refuses every wrapped key that was altered, and does so alike.
	// The failures of any other tell the caller about what it decrypts.
	Authenticated bool
	// UnwrapInto, if set, replaces Unwrap for a mechanism that must see the key which it makes.
	UnwrapInto func(unwrapping *Key, wrapped []byte, kind *KeyType, key *ck.Template) error

	// Generate fills a new key's value; GeneratePair and Derive put its material into its template. Callers use
	// GenerateKey, GenerateKeyPair and DeriveKey, which make the checks common to all.
	Generate     func(value []byte) error
	GeneratePair func(public, private *ck.Template) error
	Derive       func(base *Key, param []byte, key Draft) error
	// Completes says that the halves of a pair, or a derived private key, need no KeyType.Complete.
	Completes bool
	// InBits says that PKCS#11 gives its sizes in bits, although the key type has them in bytes.
	InBits bool
	// DeriveFromPublic admits a public base key, as key encapsulation needs.
	DeriveFromPublic bool
	KEM              *KEM

	// Twins has one entry for each parameter set that the batch twin serves, and Batches the other
	// batches that do this mechanism's work. A key that allows the mechanism allows them all.
	Twins   []*Twin
	Batches []*BatchOperation

	catalog *Catalog
}

// A Starter begins an operation. The key's type and class and the parameter are already checked.
// The key stays valid until the operation ends, but the parameter only until the Starter returns.
// The token erases what the steps leave of a key. A Starter that uses the key must do so itself.
type Starter func(key *Key, param []byte) (Operation, error)

// Start begins an operation. Digests take a nil key.
func (m *Mechanism) Start(use Use, key *Key, param []byte) (Operation, error) {
	start := m.starter(use)
	if start == nil {
		return nil, m.unsupported(use)
	}
	param = m.taken(use, param)
	if err := m.check(use, key, param); err != nil {
		return nil, err
	}
	return start(key, param)
}

// TakesParam reports whether the mechanism has a parameter in a use. Where it has none, clients
// leave rubbish in its place, so no one may read it.
func (m *Mechanism) TakesParam(use Use) bool { return m.Param != nil && !slices.Contains(m.Bare, use) }

func (m *Mechanism) taken(use Use, param []byte) []byte {
	if !m.TakesParam(use) {
		return nil
	}
	return param
}

// Supports reports whether the mechanism serves a use.
func (m *Mechanism) Supports(use Use) bool {
	return m.starter(use) != nil || use == Derive && m.Derive != nil || (use == Encapsulate || use == Decapsulate) && m.KEM != nil
}

// Info is CK_MECHANISM_INFO.
type Info struct {
	MinKeySize, MaxKeySize uint64
	Flags                  ck.Flags
}

// Info returns what C_GetMechanismInfo reports.
func (m *Mechanism) Info() (info Info) {
	for use := range uses {
		if m.Supports(Use(use)) {
			info.Flags |= uses[use].flag
		}
	}
	if m.AEAD { // the flags would promise C_WrapKey
		info.Flags &^= ck.FlagWrap | ck.FlagUnwrap
	}
	if m.Generate != nil {
		info.Flags |= ck.FlagGenerate
	}
	if m.GeneratePair != nil {
		info.Flags |= ck.FlagGenerateKeyPair
	}
	if len(m.Keys) > 0 {
		kind := m.catalog.keyTypes[m.Keys[0]]
		info.MinKeySize, info.MaxKeySize = kind.MinSize, kind.MaxSize
		info.Flags |= kind.Flags
	}
	if m.InBits {
		info.MinKeySize, info.MaxKeySize = 8*info.MinKeySize, 8*info.MaxKeySize
	}
	return info
}

func (m *Mechanism) starter(use Use) Starter {
	return [len(uses)]Starter{
		Digest: m.Digest, Sign: m.Sign, Verify: m.Verify, SignRecover: m.SignRecover, VerifyRecover: m.VerifyRecover,
		Encrypt: m.Encrypt, Decrypt: m.Decrypt, Wrap: m.Wrap, Unwrap: m.Unwrap,
	}[use]
}

func (m *Mechanism) unsupported(use Use) error {
	return ck.MechanismInvalid.Errorf("%v cannot %v", m.ID, use)
}

func (m *Mechanism) check(use Use, key *Key, param []byte) error {
	if use != Digest {
		if err := m.checkKey(use, key, m.Keys); err != nil {
			return err
		}
	}
	return checkParam(m.Param, param)
}

// checkKey is the one check of a key for a mechanism, whichever way the work comes.
func (m *Mechanism) checkKey(use Use, key *Key, types []ck.KeyType) error {
	half := uses[use].class
	if use == Derive && m.DeriveFromPublic {
		half = key.Class
	}
	if err := key.suits(use, half, types); err != nil || m.Suits == nil {
		return err
	}
	return m.Suits(key)
}

func checkParam(check func([]byte) error, param []byte) error {
	if check == nil {
		check = NoParam
	}
	return check(param)
}

// NoParam accepts only an empty parameter.
var NoParam = BytesBetween(0, 0)

// BytesBetween accepts a parameter of least to most bytes.
func BytesBetween(least, most int) func([]byte) error {
	return func(param []byte) error {
		if len(param) < least || len(param) > most {
			return ck.MechanismParamInvalid.Errorf("the parameter has %d bytes, and must have %s", len(param), Span(least, most))
		}
		return nil
	}
}

// Span words a range of lengths for an error message.
func Span(least, most int) string {
	if least == most {
		return fmt.Sprint(least)
	}
	return fmt.Sprintf("%d to %d", least, most)
}

// Cipher describes a mechanism that encrypts and decrypts.
func Cipher(id ck.Mechanism, keyType ck.KeyType, param func([]byte) error, encrypt, decrypt Starter) *Mechanism {
	return &Mechanism{ID: id, Keys: []ck.KeyType{keyType}, Param: param, Encrypt: encrypt, Decrypt: decrypt}
}

// Wrapping lets a cipher wrap keys too. A stream mode must not: with its counter repeated, one
// known key would reveal any other.
func (m *Mechanism) Wrapping() *Mechanism {
	m.Wrap, m.Unwrap = m.Encrypt, m.Decrypt
	return m
}

// ParsedByStarter is the Param of a mechanism whose own functions parse and check the parameter.
func ParsedByStarter([]byte) error { return nil }

// Authenticating marks a wrapping mechanism as Authenticated.
func (m *Mechanism) Authenticating() *Mechanism {
	m.Authenticated = true
	return m
}
