package token

import (
	"slices"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// Threads on a view, on its sibling and in another process work while the first view logs out and in.
func TestLogoutsAmidCalls(t *testing.T) {
	c := newToken(t)
	c.ok(c.Logout())
	before, _ := keystore.LockedMemory()
	views := []client{c.user(), c.sibling().user(), connect(t, c.folder).user()}
	loggedOut := []ck.Error{ck.UserNotLoggedIn, ck.KeyHandleInvalid, ck.ObjectHandleInvalid, ck.OperationNotInitialized}
	sharedPublic, sharedPrivate := c.pair(onToken)
	var group sync.WaitGroup
	for thread := range 9 {
		group.Go(func() {
			view, session := views[thread%3], Session{ID: uint64(thread), ReadWrite: true}
			for round := range 8 {
				where := ck.Template{ck.Token.Bool(round%2 == 0)}
				public, private, err := view.GenerateKeyPair(session, ck.Call{Mechanism: ck.SM2KeyPairGen}, where, where)
				for _, err := range []error{
					err, view.signAndVerify(public, private), view.SetAttributes(session, sharedPrivate, nil),
					view.signAndVerify(sharedPublic, sharedPrivate), failure(view.Find(nil)),
					view.Destroy(session, private), view.EndSession(session.ID),
				} {
					if err != nil && (view != c || !slices.Contains(loggedOut, ck.Code(err))) {
						t.Error(err)
					}
				}
			}
		})
	}
	for range 10 {
		c.ok(c.Logout())
		c.user().trail()
	}
	group.Wait()
	for _, view := range views {
		c.ok(view.slot.local.Close())
	}
	if after, _ := keystore.LockedMemory(); after != before {
		t.Errorf("%d bytes stay locked", after-before)
	}
}
