package remote

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/wire"
)

const (
	// maxReplay is the most input that an operation keeps. A TLS handshake has less.
	maxReplay = 64 << 10
	// maxPastSteps bounds the keys that are digested, which take no input.
	maxPastSteps = 64
)

// A replay is what an operation has had so far, for another server to catch up on. It gives up at
// maxReplay, and once the operation has had output.
type replay struct {
	input  []byte
	steps  []pastStep
	broken bool
}

// A pastStep is an UPDATE or a RESTORE with the next length bytes of the input, a DIGEST_KEY or an AUTHENTICATE.
type pastStep struct {
	action wire.Step_Action
	length int
	key    uint64
	pin    *keystore.Lease
}

// add records a step that has succeeded, and left the operation running.
func (r *replay) add(step *wire.Step, in []byte, output int) {
	past, last := pastStep{action: step.Action, key: step.Key}, len(r.steps)-1
	switch {
	case r.broken:
		return
	case output > 0 || len(r.input)+len(in) > maxReplay || len(r.steps) == maxPastSteps:
		r.reset()
		r.broken = true
		return
	case step.Action == wire.Step_AUTHENTICATE:
		past.pin = lockPIN(in)
		r.broken = past.pin == nil
	case step.Action == wire.Step_RESTORE:
		r.input, past.length = append(r.input, in...), len(in)
	case step.Action == wire.Step_UPDATE:
		if r.input = append(r.input, in...); last >= 0 && r.steps[last].action == wire.Step_UPDATE {
			r.steps[last].length += len(in)
			return
		}
		past.length = len(in)
	}
	r.steps = append(r.steps, past)
}

func (r *replay) empty() bool { return len(r.steps) == 0 && !r.broken }

func (r *replay) reset() {
	for _, past := range r.steps {
		wipePIN(past.pin)
	}
	clear(r.input)
	r.input, r.steps, r.broken = r.input[:0], r.steps[:0], false
}

// catchUp starts the operation on l, and gives it what it has had elsewhere.
func (op *operation) catchUp(l *link) error {
	if op.past.broken {
		return ck.DeviceError.Errorf("the server was lost in the middle of the operation")
	}
	send := func(step *wire.Step, in []byte) error {
		if err := op.view.provide(l, []ck.Handle{ck.Handle(step.Key)}); err != nil {
			return err
		}
		step.Operation = op.number
		return op.view.exchange(l, &message{request: &wire.Request{Call: &wire.Request_Step{Step: step}}, data: in})
	}
	input, err := op.past.input, send(&wire.Step{Begin: op.begin}, nil)
	for _, past := range op.past.steps {
		parts := [][]byte{nil}
		if past.pin != nil {
			parts[0] = past.pin.Bytes
		} else if past.length > 0 {
			parts, input = slices.Collect(slices.Chunk(input[:past.length], smallestPart)), input[past.length:]
		}
		for i := 0; i < len(parts) && err == nil; i++ {
			err = send(&wire.Step{Action: past.action, Key: past.key}, parts[i])
		}
	}
	if err == nil {
		op.on = l
	}
	return err
}
