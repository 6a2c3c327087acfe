package module

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/rescue"
	"github.com/warphsm/warphsm/token"
)

// MaxTickets is how many batches a session can have submitted and not collected.
const MaxTickets = 1024

// A ticket is a batch that runs in the background.
type ticket struct {
	done chan struct{}
	err  error
}

var lastTicket, batchesRun, itemsRun atomic.Uint64

// Run runs a batch in the caller's memory.
func (s *Session) Run(call *token.Batch) error {
	err := s.Slot.Token.RunBatch(call)
	if err == nil {
		batchesRun.Add(1)
		itemsRun.Add(uint64(call.Items))
	}
	return err
}

// Submit starts a batch, and returns a ticket for Module.Wait.
func (s *Session) Submit(call *token.Batch) (uint64, error) {
	if len(s.tickets) >= MaxTickets {
		return 0, ck.TokenResourceExceeded.Errorf("the session has %d batches to collect", MaxTickets)
	}
	if s.tickets == nil {
		s.tickets = map[uint64]*ticket{}
	}
	id, t := lastTicket.Add(1), &ticket{done: make(chan struct{})}
	s.tickets[id] = t
	go func() {
		defer close(t.done)
		defer rescue.With(func(cause any) { t.err = Panicked(cause) })
		debug.SetPanicOnFault(true)
		t.err = s.Run(call)
	}()
	return id, nil
}

// Wait collects a batch. It leaves the session free meanwhile, so that another thread can submit.
func (m *Module) Wait(session, id uint64, flags ck.Flags) error {
	t, err := m.ticket(session, id, false)
	if err != nil {
		return err
	}
	select {
	case <-t.done:
	default:
		if flags&ck.FlagDontBlock != 0 {
			return ck.NoEvent
		}
		<-t.done
	}
	if _, err := m.ticket(session, id, true); err != nil {
		return err
	}
	return t.err
}

func (m *Module) ticket(session, id uint64, collect bool) (*ticket, error) {
	s, err := m.Lock(session)
	if err != nil {
		return nil, err
	}
	defer s.Unlock()
	t := s.tickets[id]
	if t == nil {
		return nil, ck.OperationNotInitialized.Errorf("the session has no ticket %d", id)
	}
	if collect {
		delete(s.tickets, id)
	}
	return t, nil
}

// Panicked turns what recover returned into an error. A fault at an address, which
// debug.SetPanicOnFault makes recoverable, is a pointer or a length that the caller got wrong.
func Panicked(cause any) error {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		return ck.ArgumentsBad.Errorf("the address %#x is not the caller's memory", fault.Addr())
	}
	return ck.GeneralError.Errorf("internal error: %v\n%s", cause, debug.Stack())
}
