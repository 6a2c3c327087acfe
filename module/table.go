package module

import (
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
)

// MaxSessions is how many sessions an application can have open, over all slots.
const MaxSessions = 1 << 16

// lastHandle outlives each module, so that a handle from before C_Finalize stays invalid after it.
var lastHandle atomic.Uint64

// A sessionTable finds a session by its handle without writing to memory that threads share. Its
// pages are made on first use, since a server has a table for each light client.
type sessionTable struct {
	last  *atomic.Uint64
	pages [MaxSessions / sessionsPerPage]atomic.Pointer[sessionPage]
}

const sessionsPerPage = 256

type sessionPage [sessionsPerPage]atomic.Pointer[Session]

func (t *sessionTable) page(handle uint64) *atomic.Pointer[sessionPage] {
	return &t.pages[handle%MaxSessions/sessionsPerPage]
}

// add gives the session the next handle whose place is free.
func (t *sessionTable) add(s *Session) error {
	for range 2 * MaxSessions {
		s.ID = t.last.Add(1)
		p := t.page(s.ID)
		if p.Load() == nil {
			p.CompareAndSwap(nil, new(sessionPage))
		}
		if p.Load()[s.ID%sessionsPerPage].CompareAndSwap(nil, s) {
			return nil
		}
	}
	return ck.SessionCount.Errorf("%d sessions are open", MaxSessions)
}

func (t *sessionTable) find(handle uint64) *Session {
	if p := t.page(handle).Load(); p != nil {
		if s := p[handle%sessionsPerPage].Load(); s != nil && s.ID == handle {
			return s
		}
	}
	return nil
}

func (t *sessionTable) remove(s *Session) { t.page(s.ID).Load()[s.ID%sessionsPerPage].Store(nil) }
