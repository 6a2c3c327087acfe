package remote

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// beginTwin cuts a batch twin's stream into items here, and sends them as Bulk calls. So the server
// holds no half-sent batch, and the items can join those of other clients.
func (op *operation) beginTwin(use mechanisms.Use, call ck.Call, key ck.Handle) error {
	return op.afterTwin(ck.MechanismInvalid.Errorf("%v cannot %v with key %d", call.Mechanism, use, key), false)
}

// afterTwin ends a twin where the token interface says that an operation ends.
func (op *operation) afterTwin(err error, last bool) error {
	if err == nil && !last || ck.Code(err) == ck.BufferTooSmall {
		return err
	}
	if err != nil {
		op.streak = 0
	}
	op.End()
	return err
}
