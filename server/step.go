package server

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

const (
	// outputSlack is more than nearly any output adds to its input.
	outputSlack = 1 << 10
	// maxSizeInput is the longest input whose output's size a client may ask for.
	maxSizeInput = 1 << 36
)

// A localOperation is what the operations of a token.View offer a server.
type localOperation interface {
	token.Operation
	Held() int
	TwinBatch() *mechanisms.BatchOperation
}

// An operation is one of a client's, with the memory that it is charged for.
type operation struct {
	localOperation
	account *account

	mu      sync.Mutex
	charged int
}

func (v *view) operation(number uint32) (*operation, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	op := v.operations[number]
	if op == nil {
		if !v.account.Take(stateOverhead) {
			return nil, v.account.tenant.noMemory()
		}
		if v.operations == nil {
			v.operations = map[uint32]*operation{}
		}
		op = &operation{localOperation: v.NewOperation().(localOperation), account: v.account}
		v.operations[number] = op
	}
	return op, nil
}

func (op *operation) close() {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.Close()
	op.account.Give(op.charged + stateOverhead)
	op.charged = 0
}

func (r *request) step(v *view, step *wire.Step, reply *wire.Reply) error {
	op, err := v.operation(step.Operation)
	if err != nil {
		return err
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	if step.Begin != nil {
		err = op.begin(step.Begin)
	}
	if twin := op.TwinBatch(); twin != nil && step.Begin.GetPreferBatches() {
		op.End()
		reply.Numbers = []uint64{uint64(twin.ID)}
	} else if err == nil {
		err = r.act(op, step, reply)
		reply.Running = goesOn(step.Action, err)
	}
	if refusal := op.settle(); refusal != nil {
		reply.Running, err = false, refusal
	}
	return err
}

// goesOn restates from token.Operation when an operation outlives a step.
func goesOn(action wire.Step_Action, err error) bool {
	switch ck.Code(err) {
	case 0:
		return action != wire.Step_FINAL && action != wire.Step_VERIFY && action != wire.Step_END
	case ck.BufferTooSmall, ck.UserNotLoggedIn:
		return true
	case ck.KeyHandleInvalid:
		return action == wire.Step_DIGEST_KEY
	case ck.OperationNotInitialized:
		return false
	}
	return action == wire.Step_AUTHENTICATE || action == wire.Step_SAVE
}

func (op *operation) begin(begin *wire.Begin) error {
	if begin.Use < 0 || begin.Use > wire.Begin_DECRYPT {
		op.End()
		return ck.ArgumentsBad.Errorf("no operation has the use %d", begin.Use)
	}
	return op.Begin(mechanisms.Use(begin.Use), begin.Mechanism.Call(), ck.Handle(begin.Key))
}

// settle charges for the input that the operation has kept, and ends it if that is too much.
func (op *operation) settle() error {
	held := op.Held()
	if held == op.charged || op.account.Take(held-op.charged) {
		op.charged = held
		return nil
	}
	op.End()
	op.account.Give(op.charged)
	op.charged = 0
	return op.account.tenant.noMemory()
}

func (r *request) act(op *operation, step *wire.Step, reply *wire.Reply) error {
	switch step.Action {
	case wire.Step_NONE:
		return nil
	case wire.Step_SIZE_UPDATE, wire.Step_SIZE_FINAL:
		size, err := op.size(r.Data, step.Length, step.Action == wire.Step_SIZE_FINAL)
		reply.Numbers = []uint64{uint64(size)}
		return err
	case wire.Step_UPDATE:
		return r.produce(op.Update, step.Room, reply)
	case wire.Step_FINAL:
		return r.produce(op.Final, step.Room, reply)
	case wire.Step_VERIFY:
		return op.Verify(r.Data, step.Signature)
	case wire.Step_DIGEST_KEY:
		return op.DigestKey(ck.Handle(step.Key))
	case wire.Step_AUTHENTICATE:
		return r.withPIN("authenticate", ck.UserNormal, func() error { return op.Authenticate(r.Data) })
	case wire.Step_SAVE:
		state, err := op.Save()
		reply.Data = state
		return err
	case wire.Step_RESTORE:
		return op.Restore(r.Data)
	case wire.Step_END:
		op.End()
		return nil
	}
	return ck.FunctionNotSupported.Errorf("the server does not know the action %d", step.Action)
}

// size measures the output for an input of which the client may have sent only the start. Pages that
// are mapped and never written stand for the rest, and take no memory.
func (op *operation) size(start []byte, length uint64, final bool) (int, error) {
	if length <= uint64(len(start)) {
		return op.Size(start, final)
	}
	if length > maxSizeInput || final && op.charged > 0 {
		return 0, ck.DataLenRange.Errorf("an input of %d bytes is too long for one call to a server", length)
	}
	in, err := unix.Mmap(-1, 0, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return 0, op.account.tenant.noMemory()
	}
	copy(in, start)
	size, err := op.Size(in, final)
	return size, errors.Join(err, unix.Munmap(in))
}

// produce runs Update or Final. It does not believe in the client's room until the output needs it.
func (r *request) produce(call func(out, in []byte) (int, error), room uint64, reply *wire.Reply) error {
	out := make([]byte, min(room, uint64(len(r.Data)+outputSlack)))
	n, err := call(out, r.Data)
	if ck.Code(err) == ck.BufferTooSmall && uint64(n) <= room {
		if !r.stream.Take(n) {
			return r.stream.tenant.noMemory()
		}
		defer r.stream.Give(n)
		out = make([]byte, n)
		n, err = call(out, r.Data)
	}
	if err != nil {
		reply.Numbers = []uint64{uint64(n)}
		return err
	}
	reply.Data = out[:n]
	return nil
}
