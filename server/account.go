package server

import (
	"sync"

	"github.com/warphsm/warphsm/server/wire"
)

const (
	// allowance is what an account may hold without drawing on its tenant's memory, so that small
	// requests pass however much others have taken.
	allowance = 64 << 10
	// accountShare keeps one account to this fraction of its tenant's memory.
	accountShare = 4
)

// An account is the memory that an RPC or a connection holds.
type account struct {
	tenant *tenant // nil for a connection that was not admitted

	mu     sync.Mutex
	held   int64
	closed bool
}

// Take reserves memory, or reports that there is none.
func (a *account) Take(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.adjust(int64(n), false)
}

// Give undoes Take.
func (a *account) Give(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.adjust(-int64(n), true)
}

// drawn is what an account draws from its tenant to hold that much. It goes in steps, so that most
// requests leave the count that all accounts share alone.
func drawn(held int64) int64 { return max(0, held-1) / allowance * allowance }

func (a *account) adjust(n int64, force bool) bool {
	charge := drawn(a.held+n) - drawn(a.held)
	switch {
	case a.closed || a.tenant == nil:
		if charge > 0 {
			return false
		}
	case force || charge <= 0:
		a.tenant.memory.add(charge)
	case a.held+n > a.tenant.memory.limit.Load()/accountShare || !a.tenant.memory.take(charge):
		return false
	}
	a.held += n
	return true
}

// settle gives everything back for good, and reports whether the account was open.
func (a *account) settle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	wasOpen := !a.closed
	a.adjust(-a.held, true)
	a.closed = true
	return wasOpen
}

// Lend returns memory for an answer, or nil if there is none. A short answer always gets it: it
// tells of something that has happened, and maxUnsent bounds them.
func (a *account) Lend(length int) *[]byte {
	size := wire.Capacity(length)
	a.mu.Lock()
	ok := a.adjust(int64(size), size == wire.Capacity(0))
	a.mu.Unlock()
	if !ok {
		return nil
	}
	return wire.Buffers.Get(length)
}

// TakeBack undoes Lend.
func (a *account) TakeBack(buffer *[]byte) {
	a.Give(cap(*buffer))
	wire.Buffers.Put(buffer)
}

// openView opens a token of the tenant, and charges for that until the view closes.
func (a *account) openView(slot uint64, who identity) (*view, error) {
	if !a.Take(stateOverhead) {
		return nil, a.tenant.noMemory()
	}
	opened, err := a.tenant.tokens.OpenView(slot, who.String())
	if err != nil {
		a.Give(stateOverhead)
		return nil, err
	}
	return &view{View: opened, slot: slot, account: a}, nil
}
