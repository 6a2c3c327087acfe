// Package token decides who may use which key how: login, objects and their attribute rules.
//
// The library, the command and the server reach tokens through the interfaces in this file. Local
// implements them on a keystore, and the network client implements them too, so every argument is
// flat data. No method keeps or changes the memory of its arguments, other than outputs.
package token

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
)

// The limits on PINs and labels, in bytes.
const (
	MinPINLength   = 4
	MaxPINLength   = 255
	MaxLabelLength = 32
)

// A Provider is a set of slots. Its methods, and those of its tokens, are safe for concurrent use.
type Provider interface {
	// Slots lists the slot IDs in order. The last slot holds an uninitialised token.
	Slots() ([]uint64, error)
	// Open returns a new client's view of the token in a slot. It is cheap, and does not yet read
	// the token.
	Open(slot uint64) (Token, error)
	// Close closes every view and wipes every key from memory.
	Close() error
}

// A Token is one client's view of a token. The login, the session objects and the operations
// belong to the view, and to one incarnation of the token: they end when it is initialised again,
// restored or given a new token key. The handle of a token object is the same in every view, process
// and server, and never names another object: see Number.
type Token interface {
	Neutral

	Create(s Session, template ck.Template) (ck.Handle, error)
	Copy(s Session, object ck.Handle, changes ck.Template) (ck.Handle, error)
	SetAttributes(s Session, object ck.Handle, changes ck.Template) error
	// Attributes returns one value for each type, in order. With no types, it returns every
	// attribute of the object that is not key material. The caller must not change the values.
	Attributes(object ck.Handle, types []ck.Attribute) ([]Value, error)
	// Find returns every visible object that matches the template.
	Find(template ck.Template) ([]ck.Handle, error)

	GenerateKey(s Session, call ck.Call, template ck.Template) (ck.Handle, error)
	GenerateKeyPair(s Session, call ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error)
	Wrap(call ck.Call, wrapping, key ck.Handle) ([]byte, error)
	Unwrap(s Session, call ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error)
	Derive(s Session, call ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error)
	// Encapsulate writes the new key's ciphertext. If out is too short, it makes no key, and returns the
	// length that it needs with ck.BufferTooSmall.
	Encapsulate(s Session, call ck.Call, public ck.Handle, out []byte, template ck.Template) (n int, key ck.Handle, err error)
	Decapsulate(s Session, call ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error)

	// NewOperation returns an idle operation. Keep it and use it again: running it allocates nothing.
	NewOperation() Operation
	// RunBatch runs a batch, and writes its outputs and statuses in place.
	RunBatch(call *Batch) error
}

// Neutral is the calls of a Token that name no mechanism and no key type.
type Neutral interface {
	Info() (Info, error)
	// Init is C_InitToken. The label has no padding.
	Init(soPIN []byte, label string) error
	// InitPIN lets the SO set the user's PIN, which also unlocks it.
	InitPIN(pin []byte) error
	// SetPIN changes the SO's PIN if the SO is logged in, and the user's otherwise.
	SetPIN(oldPIN, newPIN []byte) error
	// SetWrapping lets the SO choose the token's rules for wrapping.
	SetWrapping(policy Wrapping) error
	// Login takes ck.UserSO, ck.UserNormal or ck.UserCheckPIN.
	Login(user ck.User, pin []byte) error
	// Logout ends the operations that need the login, and destroys the private session objects.
	Logout() error
	// User says who is logged in, if anyone is.
	User() (user ck.User, loggedIn bool)

	Destroy(s Session, object ck.Handle) error
	// Resolve returns the whole handle of the object that has a number now.
	Resolve(number ck.Handle) (ck.Handle, error)

	// EndSession destroys the session objects that were made under that Session.ID.
	EndSession(id uint64) error
	// Close logs out, ends the operations and destroys the session objects.
	Close() error
}

// Info is what CK_TOKEN_INFO needs.
type Info struct {
	Label  string
	Serial string // 16 hex digits; empty until the token is initialised
	Flags  ck.Flags
	// Objects counts the token objects, the private ones too.
	Objects  uint64
	Wrapping Wrapping
}

// A Session is what a token needs to know about the PKCS#11 session behind a call.
type Session struct {
	// ID is any number that the client chooses. It owns the session objects that the call makes.
	ID        uint64
	ReadWrite bool
	// Request, unless it is zero, makes a call that creates token objects safe to repeat: a repeat
	// returns the objects that the first one made. It must be random.
	Request [16]byte
	// Handle, unless it is zero, is where the search for the handles of new session objects starts. It
	// lets a client that outlives its view keep the new ones apart from the old.
	Handle ck.Handle
}

// A Value is an attribute of an object, or the reason why it is not given.
type Value struct {
	ck.Attr
	// Refusal is 0, ck.AttributeSensitive or ck.AttributeTypeInvalid.
	Refusal ck.Error
}

// An Operation runs one digest, signature, verification, encryption or decryption after another. A
// single-part call is Begin, then Final or Verify with the whole input.
//
// When out is too short, Update and Final return the length they need with ck.BufferTooSmall, and
// the operation stays as it was. So it does after the ck.UserNotLoggedIn that asks for
// Authenticate. Any other error ends it, as do Final and Verify. An idle operation answers
// ck.OperationNotInitialized.
type Operation interface {
	// Begin drops whatever was running, and starts anew. A digest takes the key 0.
	Begin(use mechanisms.Use, call ck.Call, key ck.Handle) error
	// Authenticate is the context-specific login that CKA_ALWAYS_AUTHENTICATE asks for.
	Authenticate(pin []byte) error
	// Size returns a length of out that is enough for Update, or for Final, with this input.
	Size(in []byte, final bool) (int, error)
	// Update takes more input and returns the bytes written, which only ciphers do.
	Update(out, in []byte) (int, error)
	// DigestKey feeds the value of a secret key to a digest. After ck.KeyHandleInvalid the operation goes on.
	DigestKey(key ck.Handle) error
	Final(out, in []byte) (int, error)
	Verify(in, signature []byte) error
	// Save returns the state of a digest. Whatever it answers, the operation goes on.
	Save() ([]byte, error)
	// Restore gives a digest a state that one of the same mechanism has saved.
	Restore(state []byte) error
	// End makes the operation idle.
	End()
	// Close ends it for good.
	Close()
}

// A Batch is a mechanisms.Batch with handles for its keys.
type Batch struct {
	// Operation is the ID of a mechanisms.BatchOperation.
	Operation uint32
	Items     int
	Keys      []ck.Handle
	// KeyIndex gives each item's place in Keys. Without it, there is one key for all.
	KeyIndex []uint32
	Wrapping ck.Handle
	Param    []byte
	In, Out  []batch.Column
	Status   []batch.Status
}
