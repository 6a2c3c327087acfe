package server

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/light"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// Opened implements light.Host.
func (c *lightClient) Opened(slot uint64, flags ck.Flags, session uint64) error {
	t := c.token(slot)
	if t == nil {
		return ck.CryptokiNotInitialized
	}
	incarnation, err := t.view.Incarnation()
	if err != nil {
		return err
	}
	if !c.Take(stateOverhead) {
		return c.tenant.noMemory()
	}
	t.journal.noteSession(session, flags, incarnation)
	return nil
}

// Resume implements light.Host. It makes only calls that the client could make itself. What the token
// refuses is lost, but after trouble that may pass the client keeps its journal, and tries again.
func (c *lightClient) Resume(m *module.Module, lastSession *atomic.Uint64, records []light.Record) error {
	slices.SortStableFunc(records, func(a, b light.Record) int { return cmp.Compare(a.Kind, b.Kind) })
	for _, r := range records {
		last := lastSession.Load()
		err := c.resume(m, lastSession, r)
		lastSession.Store(max(last, lastSession.Load()))
		switch ck.Code(err) {
		case 0:
		case ck.DeviceError, ck.DeviceMemory, ck.HostMemory, ck.FunctionRejected:
			return err
		default:
			c.server.warn("part of a light client's state is lost", "tenant", c.tenant.name, "client", c.who, "error", err)
		}
	}
	return nil
}

var errBadRecord = ck.ArgumentsBad.Errorf("a record of the journal is damaged")

func (c *lightClient) resume(m *module.Module, lastSession *atomic.Uint64, r light.Record) error {
	var head recordHead
	size, err := binary.Decode(r.Value, binary.NativeEndian, &head)
	if err != nil {
		return errBadRecord
	}
	slot, err := m.Slot(head.Slot)
	t, tail := c.token(head.Slot), r.Value[size:]
	if err != nil || t == nil {
		return err
	}
	switch sessions, readWrite := slot.SessionCounts(); {
	case r.Kind == sessionRecord && (head.First == 0 || head.First > light.MaxSession):
		return errBadRecord
	case r.Kind == sessionRecord:
		lastSession.Store(head.First - 1)
		return t.resumeSession(m, slot, ck.Flags(head.Second), string(tail))
	case r.Kind == handlesRecord:
		t.resumeHandles(slot, tail)
	case r.Kind == counterRecord:
		t.journal.skipTo(head.First)
	case sessions == 0:
	case r.Kind == loginRecord && head.Second <= uint64(len(tail)) && (ck.User(head.First) != ck.UserSO || readWrite == sessions):
		user, ticket, pin := ck.User(head.First), string(tail[:head.Second]), tail[head.Second:]
		return t.keepLogin(pin, t.withPIN("login", user, func() error { return t.view.Resume(user, pin, ticket) }))
	case r.Kind == objectRecord:
		return t.resumeObject(m, slot, tail)
	default:
		return errBadRecord
	}
	return nil
}

func (t *lightToken) resumeSession(m *module.Module, slot *module.Slot, flags ck.Flags, incarnation string) error {
	if now, err := t.view.Incarnation(); err != nil || now != incarnation {
		return cmp.Or(err, ck.SessionClosed.Errorf("the token has been replaced"))
	}
	session, err := slot.OpenSession(flags)
	if err != nil {
		return err
	}
	if err = t.client.Opened(slot.ID, flags, session); err != nil {
		_ = m.CloseSession(session) // it has nothing to end
	}
	return err
}

// resumeHandles has the module ask for each number, and so learn its whole handle.
func (t *lightToken) resumeHandles(slot *module.Slot, list []byte) {
	wholes := make([]ck.Handle, min(len(list)/8, maxHandles))
	_, _ = binary.Decode(list, binary.NativeEndian, wholes) // the list is long enough
	t.journal.noteHandles(wholes...)
	for _, whole := range wholes {
		_, _ = slot.Token.Resolve(token.Number(whole)) // an object that is gone stays so
	}
}

func (t *lightToken) resumeObject(m *module.Module, slot *module.Slot, message []byte) error {
	var call wire.Recreate
	if proto.Unmarshal(message, &call) != nil || len(call.Recipe) > maxRecipe {
		return errBadRecord
	}
	wanted := call.Session.Session()
	s, err := m.Lock(wanted.ID)
	if err != nil {
		return err
	}
	defer s.Unlock()
	if s.Slot != slot || token.OnToken(wanted.Handle) {
		return errBadRecord
	}
	call.Session = wire.NewSession(token.Session{ID: s.ID, Handle: wanted.Handle})
	made, err := t.makeOne(s.Session, len(message), func(token.Session) (ck.Handle, error) { return t.view.recreate(&call) })
	if err == nil {
		t.keepRecipe(s.ID, made, ck.Handle(call.Original))
	}
	return err
}
