package token

import (
	"maps"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// An operation is the local Operation. Its lock is its own, and only a logout ever competes for it.
type operation struct {
	view *View
	turn scheduler.Turn

	mu      sync.Mutex
	running mechanisms.Operation // nil while idle
	use     mechanisms.Use
	object  *object
	key     *pinnedKey
	owesPIN bool
	// used is what to count for the key when the operation ends.
	used keystore.Uses
	// digestedKey says that the state of a digest has part of a key.
	digestedKey bool
	// restored says that the caller has chosen that state.
	restored bool
}

var errOwesPIN = ck.UserNotLoggedIn.Errorf("the key has %v, and needs a context-specific login", ck.AlwaysAuthenticate)

// NewOperation implements Token.
func (v *View) NewOperation() Operation {
	op := &operation{view: v}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.operations[op] = struct{}{}
	return op
}

func (v *View) endOperations(which func(*operation) bool) {
	v.mu.Lock()
	operations := slices.Collect(maps.Keys(v.operations))
	v.mu.Unlock()
	for _, op := range operations {
		op.mu.Lock()
		if which(op) {
			op.end()
		}
		op.mu.Unlock()
	}
}

func (op *operation) Begin(use mechanisms.Use, call ck.Call, handle ck.Handle) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.end()
	op.turn.Pass()
	// Wrapping has rules of its own, and an operation would get round them.
	if !use.IsOperation() {
		return ck.ArgumentsBad.Errorf("use %d is not an operation", uint8(use))
	}
	m, err := mechanismTo(use, call.Mechanism)
	if err != nil {
		return err
	}
	var key *mechanisms.Key
	if use != mechanisms.Digest {
		if op.object, op.key, err = op.view.pinKey(handle, use, m.ID); err != nil {
			return err
		}
		key, op.owesPIN = op.key.Key, op.object.alwaysAuthenticate
	}
	running, err := m.Start(use, key, call.Param)
	if err != nil {
		op.end()
		return err
	}
	op.running, op.use = running, use
	return nil
}

// pinKey is access.pinKey, but does not enter for a key that is unsealed already.
func (v *View) pinKey(handle ck.Handle, use mechanisms.Use, id ck.Mechanism) (*object, *pinnedKey, error) {
	if err := v.ready(); err != nil {
		return nil, nil, err
	}
	if o, key := v.pinUnsealed(v.current(), handle, use, id); key != nil {
		return o, key, nil
	}
	a, err := v.enter()
	if err != nil {
		return nil, nil, err
	}
	defer a.leave()
	return a.pinKey(handle, use, id)
}

func (op *operation) Authenticate(pin []byte) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.running == nil {
		return ck.OperationNotInitialized
	}
	if err := op.view.checkPIN(pin); err != nil {
		return err
	}
	op.owesPIN = false
	return nil
}

// check reports whether the operation can take input.
func (op *operation) check() error {
	if op.running == nil {
		return ck.OperationNotInitialized
	}
	if op.owesPIN {
		return errOwesPIN
	}
	return nil
}

// step runs a part of the operation, and leaves no trace of a private or secret key.
func (op *operation) step(part func() (int, error)) (n int, err error) {
	if !op.digestedKey && (op.object == nil || !op.object.class.HasSecret()) {
		return part()
	}
	erase.After(func() { n, err = part() })
	return n, err
}

// settle ends the operation after an error, unless that only asks for more room.
func (op *operation) settle(n int, err error) (int, error) {
	if err != nil && ck.Code(err) != ck.BufferTooSmall {
		op.used = keystore.Uses{Failures: 1}
		op.end()
	}
	return n, err
}

// cancelled is the count of an operation that has had input, until it comes to an end.
var cancelled = keystore.Uses{OtherUses: 1}

func (op *operation) Size(in []byte, final bool) (int, error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.running == nil {
		return 0, ck.OperationNotInitialized
	}
	if op.use == mechanisms.Decrypt { // the length may be found by decrypting
		op.used = cancelled
	}
	return op.settle(op.step(func() (int, error) { return op.running.Size(in, final) }))
}

func (op *operation) Update(out, in []byte) (int, error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if err := op.check(); err != nil {
		return 0, err
	}
	op.used = cancelled
	return op.settle(op.step(func() (int, error) { return op.running.Update(out, in) }))
}

// A counter is an operation on many items, such as a batch twin.
type counter interface{ Items() int }

func (op *operation) Final(out, in []byte) (int, error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if err := op.check(); err != nil {
		return 0, err
	}
	op.used = cancelled
	n, err := op.step(func() (int, error) { return op.running.Final(out, in) })
	if err != nil {
		return op.settle(n, err)
	}
	items := 1
	if many, ok := op.running.(counter); ok {
		items = many.Items()
	}
	op.used = outcome(op.use, uint64(items), nil)
	op.end()
	return n, nil
}

func (op *operation) Verify(in, signature []byte) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	if err := op.check(); err != nil {
		return err
	}
	defer op.end()
	_, err := op.step(func() (int, error) { return 0, op.running.Verify(in, signature) })
	op.used = outcome(op.use, 1, err)
	return err
}

// maxDigestibleSecret is the block size of most hashes. HMAC hashes a longer key before use, so its
// digest would be as good as the key.
const maxDigestibleSecret = 64

func (op *operation) DigestKey(handle ck.Handle) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.running == nil || op.use != mechanisms.Digest {
		return ck.OperationNotInitialized
	}
	_, err := within(op.view, func(a access) (int, error) {
		o, err := a.object(handle, ck.KeyHandleInvalid)
		if err != nil {
			return 0, err
		}
		if o.class != ck.ClassSecretKey {
			return 0, ck.KeyIndigestible.Errorf("object %d is not a secret key", o.number)
		}
		return 0, a.withSecrets(o, func(attrs ck.Template) error {
			value, _ := attrs.Get(ck.Value)
			if (len(value) > maxDigestibleSecret || op.restored) && !readable(attrs) {
				return ck.KeyIndigestible.Errorf("the digest of sensitive key %d could stand in for it, or give it away", o.number)
			}
			op.digestedKey = true
			_, err := op.running.Update(nil, value)
			a.slot.count(o, outcome(mechanisms.Digest, 1, err))
			return err
		})
	})
	if ck.Code(err) != ck.KeyHandleInvalid {
		_, err = op.settle(0, err)
	}
	return err
}

// TwinBatch returns the batch operation that serves a running twin, unless its key is owed a PIN, which
// no batch can bring. A server's client then sends the items as batches.
func (op *operation) TwinBatch() *mechanisms.BatchOperation {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.owesPIN {
		return nil
	}
	return mechanisms.BatchOf(op.running)
}

// Held returns the bytes of input that the operation keeps, for a server that caps its memory.
func (op *operation) Held() int {
	op.mu.Lock()
	defer op.mu.Unlock()
	if holder, ok := op.running.(interface{ Held() int }); ok {
		return holder.Held()
	}
	return 0
}

func (op *operation) End() {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.end()
}

func (op *operation) end() {
	if op.running != nil {
		op.running.End()
	}
	op.view.slot.count(op.object, op.used)
	op.key.unpin()
	op.running, op.object, op.key, op.owesPIN, op.used = nil, nil, nil, false, keystore.Uses{}
	op.digestedKey, op.restored = false, false
}

func (op *operation) Close() {
	op.End()
	op.view.mu.Lock()
	defer op.view.mu.Unlock()
	delete(op.view.operations, op)
}
