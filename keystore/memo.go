package keystore

import (
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/internal/erase"
)

// memoLifetime is how long a memo lasts after the slow check that it stands for.
const memoLifetime = 15 * time.Minute

// A Memo spares a right password the cost of Argon2id when it comes again. It keeps a secret, sealed
// under a keyed hash of the password, and the key of that hash in the arena. Whoever reads the arena
// can test guesses quickly, so a memo expires. The zero value is empty, and it is safe for concurrent use.
type Memo struct{ entry atomic.Pointer[memoEntry] }

type memoEntry struct {
	// lease is not pinned, so a full arena may take it.
	lease  *Lease
	sealed []byte
	expiry *time.Timer
}

// Keep remembers a password that a slow check has found right, in place of any other. The context is
// what it was checked against, such as a salt, and the secret may be empty.
func (m *Memo) Keep(context, password, secret []byte) {
	lease, err := NewLease(partSize)
	if err != nil {
		m.Forget()
		return
	}
	defer lease.Unpin()
	entry := &memoEntry{lease: lease}
	erase.After(func() {
		rand.Read(lease.Bytes)
		key := keyedHash(lease.Bytes, password)
		entry.sealed, _ = seal(key[:], secret, context) // the key has the right size
	})
	erase.Timed(func() { entry.expiry = time.AfterFunc(memoLifetime, lease.Retire) })
	m.entry.Swap(entry).end()
}

// Recall reports whether Keep had this context and password, and if so fills secret, which must be as long
// as it was then. False proves nothing: the slow check must follow, and count a wrong password.
func (m *Memo) Recall(context, password, secret []byte) bool {
	entry := m.entry.Load()
	if entry == nil || !entry.lease.Pin() {
		return false
	}
	defer entry.lease.Unpin()
	return erase.Error(func() error {
		key := keyedHash(entry.lease.Bytes, password)
		_, err := unseal(secret[:0], key[:], entry.sealed, context)
		return err
	}) == nil
}

// Forget empties the memo.
func (m *Memo) Forget() { m.entry.Swap(nil).end() }

func (e *memoEntry) end() {
	if e != nil {
		e.expiry.Stop()
		e.lease.Retire()
	}
}
