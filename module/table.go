package module

import (
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
)

// MaxSessions is how many sessions an application can have open, over all slots.
const MaxSessions = 1 << 16

// lastHandle outlives each module, so that a handle from before C_Finalize stays invalid after it.
var lastHandle atomic.Uint64

// A sessionTable finds a session by its handle without writing to memory that threads share.
type sessionTable [MaxSessions]atomic.Pointer[Session]

// add gives the session the next handle whose place is free.
func (t *sessionTable) add(s *Session) error {
	for range 2 * MaxSessions {
		s.ID = lastHandle.Add(1)
		if t[s.ID%MaxSessions].CompareAndSwap(nil, s) {
			return nil
		}
	}
	return ck.SessionCount.Errorf("%d sessions are open", MaxSessions)
}

func (t *sessionTable) find(handle uint64) *Session {
	if s := t[handle%MaxSessions].Load(); s != nil && s.ID == handle {
		return s
	}
	return nil
}

func (t *sessionTable) remove(s *Session) { t[s.ID%MaxSessions].Store(nil) }
