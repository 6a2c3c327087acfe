package remote

import (
	"bytes"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// An operation is a token.Operation that runs on the server, or for a batch twin, through RunBatch.
type operation struct {
	view   *view
	number uint32

	running bool
	past    replay
	// on is the link on which the server has begun it, if any.
	on   *link
	twin mechanisms.Operation

	begin *wire.Begin
}

func (v *view) NewOperation() token.Operation {
	v.mu.Lock()
	defer v.mu.Unlock()
	op := &operation{view: v}
	if last := len(v.spare) - 1; last >= 0 {
		op.number, v.spare = v.spare[last], v.spare[:last]
	} else {
		v.lastOperation++
		op.number = v.lastOperation
	}
	return op
}

func (op *operation) Begin(use mechanisms.Use, call ck.Call, key ck.Handle) error {
	op.End()
	call.Param = bytes.Clone(call.Param)
	op.begin, op.running = &wire.Begin{Use: wire.Begin_Use(use), Mechanism: wire.NewMechanism(call), Key: uint64(key), PreferBatches: true}, true
	twinBatch, err := op.step(&wire.Step{}, nil, nil)
	if err != nil || op.running {
		return err
	}
	return op.beginTwin(uint32(twinBatch), call.Param, key)
}

// step sends one step, behind the operation's start if this server has not had that. It returns the
// length of the output, or the number that the server gave instead.
func (op *operation) step(step *wire.Step, in, out []byte) (n int, err error) {
	if !op.running {
		return 0, ck.OperationNotInitialized
	}
	step.Operation, step.Room = op.number, uint64(len(out))
	m := message{request: &wire.Request{Call: &wire.Request_Step{Step: step}}, data: in, read: func(data wire.Pieces) error {
		all := data
		defer all.Wipe()
		if data.Len() > len(out) {
			return errBadAnswer
		}
		n = data.Len()
		data.Fill(out)
		return nil
	}}
	err = op.view.attempt(func(l *link) error {
		step.Begin, m.reply = nil, nil
		if op.on != l && op.past.empty() {
			step.Begin = op.begin
		} else if op.on != l {
			if err := op.catchUp(l); err != nil {
				return err
			}
		}
		err := op.view.exchange(l, &m)
		if m.reply.GetRunning() {
			op.on = l
		}
		return err
	}, ck.Handle(op.begin.Key), ck.Handle(step.Key))
	if !m.reply.GetRunning() {
		op.running, op.on = false, nil
		op.past.reset()
	} else if err == nil && op.running && step.Action >= wire.Step_UPDATE && step.Action != wire.Step_SAVE {
		op.past.add(step, in, n)
	}
	if numbers := m.reply.GetNumbers(); len(numbers) > 0 {
		n = int(numbers[0])
	}
	return n, err
}

// partSize is how much input travels in one request.
func (op *operation) partSize() int {
	if l := op.view.provider.current.Load(); l != nil {
		return l.partSize()
	}
	return smallestPart
}

func (op *operation) Authenticate(pin []byte) error {
	if op.twin != nil { // its key asks for no PIN, and the server runs no operation
		return op.view.Login(ck.UserCheckPIN, pin)
	}
	_, err := op.step(&wire.Step{Action: wire.Step_AUTHENTICATE}, pin, nil)
	return err
}

func (op *operation) Size(in []byte, final bool) (int, error) {
	if op.twin != nil {
		n, err := op.twin.Size(in, final)
		return n, op.afterTwin(err, false)
	}
	step := &wire.Step{Action: wire.Step_SIZE_UPDATE, Length: uint64(len(in))}
	if final {
		step.Action = wire.Step_SIZE_FINAL
	}
	return op.step(step, in[:min(len(in), op.partSize())], nil)
}

func (op *operation) Update(out, in []byte) (int, error) {
	if op.twin != nil {
		n, err := op.twin.Update(out, in)
		return n, op.afterTwin(err, false)
	}
	return op.produce(wire.Step_UPDATE, out, in)
}

func (op *operation) Final(out, in []byte) (int, error) {
	if op.twin != nil {
		n, err := op.twin.Final(out, in)
		return n, op.afterTwin(err, true)
	}
	return op.produce(wire.Step_FINAL, out, in)
}

// produce sends a long input in parts. It must know beforehand that the output will fit, and it
// holds the output back until the end, because out may be the same memory as in.
func (op *operation) produce(action wire.Step_Action, out, in []byte) (int, error) {
	part := op.partSize()
	if len(in) <= part {
		return op.step(&wire.Step{Action: action}, in, out)
	}
	size, err := op.Size(in, action == wire.Step_FINAL)
	if err != nil {
		return 0, err
	}
	if size > len(out) {
		return size, ck.BufferTooSmall
	}
	staged, written := make([]byte, size), 0
	defer clear(staged)
	for len(in) > 0 {
		step := &wire.Step{Action: wire.Step_UPDATE}
		if len(in) <= part {
			step.Action, part = action, len(in)
		}
		n, err := op.step(step, in[:part], staged[written:])
		if err != nil {
			return 0, err
		}
		in, written = in[part:], written+n
	}
	return copy(out, staged[:written]), nil
}

func (op *operation) Verify(in, signature []byte) error {
	if op.twin != nil {
		return op.afterTwin(op.twin.Verify(in, signature), true)
	}
	if part := op.partSize(); len(in) > part {
		for chunk := range slices.Chunk(in, part) {
			if _, err := op.step(&wire.Step{Action: wire.Step_UPDATE}, chunk, nil); err != nil {
				return err
			}
		}
		in = nil
	}
	_, err := op.step(&wire.Step{Action: wire.Step_VERIFY, Signature: signature}, in, nil)
	return err
}

func (op *operation) DigestKey(key ck.Handle) error {
	if op.twin != nil {
		return op.afterTwin(ck.KeyIndigestible.Errorf("a batch cannot take a key as input"), true)
	}
	_, err := op.step(&wire.Step{Action: wire.Step_DIGEST_KEY, Key: uint64(key)}, nil, nil)
	return err
}

// maxState is longer than the state of any digest.
const maxState = 1 << 10

func (op *operation) Save() ([]byte, error) {
	if op.twin != nil {
		return nil, ck.StateUnsaveable.Errorf("a batch cannot be saved")
	}
	state := make([]byte, maxState)
	n, err := op.step(&wire.Step{Action: wire.Step_SAVE}, nil, state)
	return state[:n], err
}

func (op *operation) Restore(state []byte) error {
	if op.twin != nil {
		return op.afterTwin(ck.SavedStateInvalid.Errorf("a batch cannot be restored"), true)
	}
	_, err := op.step(&wire.Step{Action: wire.Step_RESTORE}, state, nil)
	return err
}

func (op *operation) End() {
	if op.twin != nil {
		op.twin.End()
	}
	if op.on != nil && !op.view.closed.Load() {
		end := &wire.Step{Operation: op.number, Action: wire.Step_END}
		_ = op.view.tidy(op.on, &wire.Request{Call: &wire.Request_Step{Step: end}}) // the next start ends it too
	}
	op.running, op.on, op.twin = false, nil, nil
	op.past.reset()
}

func (op *operation) Close() {
	op.End()
	op.view.mu.Lock()
	defer op.view.mu.Unlock()
	if op.number != 0 {
		op.view.spare, op.number = append(op.view.spare, op.number), 0
	}
}
