package keystore

import (
	"crypto/sha256"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/erase"
)

// keptSize is that of a token key and the hash of the user's PIN.
const keptSize = keySize + sha256.Size

// A LoginMemo keeps the token key under the user's PIN from one login to the next.
type LoginMemo struct {
	Memo
	last atomic.Pointer[memoLogin]
}

type memoLogin struct{ serial, incarnation, ticket string }

// Remember keeps the key that Unlock has just given for the user's PIN. Recalled says that Recall had it.
func (v *Vault) Remember(m *LoginMemo, key *Key, pin []byte, recalled bool) {
	g := &v.guesses[User] // guards key.checked
	g.Lock()
	defer g.Unlock()
	now := memoLogin{key.serial, key.incarnation, key.Ticket(User)}
	if last := m.last.Swap(&now); !recalled || *last != now {
		erase.After(func() {
			var kept [keptSize]byte
			copy(kept[copy(kept[:], key.bytes()):], key.checked[User])
			m.Keep([]byte(now.ticket), pin, kept[:])
			clear(kept[:])
		})
	}
}

// Recall brings the token key back into memory if the memo has it under this PIN, and otherwise returns
// nil. That is no login: it only puts Unlock, which sees a PIN that has been changed or locked, on its fast
// path. Release the key afterwards.
func (v *Vault) Recall(m *LoginMemo, pin []byte) *Key {
	last := m.last.Load()
	if last == nil {
		return nil
	}
	key, err := blankKey(last.serial, last.incarnation)
	if err != nil || !m.Recall([]byte(last.ticket), pin, key.lease.Bytes[:keptSize]) {
		key.Release()
		return nil
	}
	copy(key.checked[User], key.lease.Bytes[keySize:keptSize])
	clear(key.checked[Officer])
	v.sharing.Lock()
	defer v.sharing.Unlock()
	if shared := v.Key(); shared != nil {
		key.Release()
		return shared
	}
	v.current.Store(key)
	return key
}
