package mechanisms

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// MaxBatchItems is the most items in one call.
const MaxBatchItems = 1 << 26

// A BatchOperation describes an operation over columns of items. The vendor interface, the network service
// and the command carry its calls without knowing which operation it is.
type BatchOperation struct {
	ID   uint32
	Name string // such as "sm2-sign"
	// Use is what the token must permit on each key, or Digest for an operation that takes none.
	Use Use
	// Keys narrows the key types of the mechanism, and Suits its keys: to one parameter set, which
	// then fixes the widths of the columns.
	Keys  []ck.KeyType
	Suits func(key *Key) error
	// Mechanism is the one whose descriptor lists this operation. The catalog sets it.
	Mechanism *Mechanism
	// Wrapping lists the types of the key that wraps the results, if the operation takes one, and
	// WrapsBy is the mechanism that unwraps them.
	Wrapping []ck.KeyType
	WrapsBy  ck.Mechanism
	// Yields describes the key that each item writes out, if it writes one, for the token to judge as
	// it would a single call that makes such a key and exports it.
	Yields func(param []byte) ck.Template
	// Then is what each item does with the key that it derives, if that key stays inside.
	Then struct {
		Use       Use
		Mechanism ck.Mechanism
	}
	// Param checks the flat parameter. Without it, the operation takes none.
	Param   func(param []byte) error
	In, Out []Field
	// Run serves a call that has passed Check. It sets the status of every item, and returns
	// an error only when the call as a whole fails.
	Run func(call *Batch) error
}

// A Field describes one column of a BatchOperation.
type Field struct {
	Name string
	// Width is the length of every item. An input without one takes items of any length.
	Width int
	// Size gives the length of an output without a Width, from the checked parameter and the
	// length of the same item in input column Follows.
	Size    func(param []byte, input int) int
	Follows int
}

// MessageField is an input of any length.
var MessageField = Field{Name: "message"}

// YieldsPrivate is the Yields of an operation whose items are private keys of a type.
func YieldsPrivate(keyType ck.KeyType, more ...ck.Attr) func([]byte) ck.Template {
	return func([]byte) ck.Template {
		return append(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, keyType)}, more...)
	}
}

// A Batch is one batch of work for a BatchOperation. Its columns are usually the caller's own memory.
type Batch struct {
	Items int
	Keys  []*Key
	// KeyIndex gives each item's place in Keys. Without it, there is one key for all.
	KeyIndex []uint32
	Wrapping *Key
	Param    []byte
	In, Out  []batch.Column
	Status   []batch.Status
}

// Key returns the key of item i.
func (c *Batch) Key(i int) *Key {
	if c.KeyIndex == nil {
		return c.Keys[0]
	}
	return c.Keys[c.KeyIndex[i]]
}

// Do checks a call and runs it.
func (b *BatchOperation) Do(call *Batch) error {
	if err := b.Check(call); err != nil {
		return err
	}
	return b.Run(call)
}

// Check checks a call's columns, keys and key indexes.
func (b *BatchOperation) Check(call *Batch) error {
	if err := b.CheckShape(call); err != nil {
		return err
	}
	return b.CheckKeys(call)
}
