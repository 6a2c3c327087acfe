package mechanisms

import (
	"bytes"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/stream"
)

// A Twin describes the batch twin of a mechanism for one parameter set. The key chooses among those
// of a mechanism, and so the sizes of items and results follow it.
type Twin struct {
	Framing stream.Framing
	// Make signs or digests: one input, one output of a fixed width. Check verifies: its inputs are
	// the item and the signature. Both take the mechanism's parameter.
	Make, Check *BatchOperation
	// Malformed, if set, is the code for an item that Make finds malformed, as in a single call.
	Malformed ck.Error
	// Condense, if set, hashes messages to the items of the twin Condensed, which takes no
	// parameter. A stream that comes in parts is then held as digests.
	Condense  func(key *Key, param []byte, digests, messages batch.Column, items int)
	Condensed *Twin
}

func (t *Twin) batchFor(use Use) *BatchOperation {
	if use == Verify {
		return t.Check
	}
	return t.Make
}

// twin returns the mechanism m.ID | ck.BatchBits.
func (m *Mechanism) twin() *Mechanism {
	twin := &Mechanism{ID: m.ID.Twin(), Keys: m.Keys, Param: m.Param, Bare: m.Bare, Suits: m.Suits}
	if m.Digest != nil {
		twin.Digest = m.twinStarter(Digest)
	} else {
		twin.Sign, twin.Verify = m.twinStarter(Sign), m.twinStarter(Verify)
	}
	return twin
}

func (m *Mechanism) twinStarter(use Use) Starter {
	return func(key *Key, param []byte) (Operation, error) {
		t, keys := m.Twins[0], []*Key(nil)
		if key != nil {
			i := slices.IndexFunc(m.Twins, func(t *Twin) bool { return t.batchFor(use).checkKey(key) == nil })
			if i < 0 {
				return nil, ck.KeySizeRange.Errorf("%v has no batch twin for a key of this size or curve", m.ID)
			}
			t, keys = m.Twins[i], []*Key{key}
		}
		return t.start(t.batchFor(use), key, param, func(b *BatchOperation, call *Batch) error {
			call.Keys = keys
			return b.Do(call)
		})
	}
}

// start takes a nil key if run has it elsewhere.
func (t *Twin) start(b *BatchOperation, key *Key, param []byte, run func(*BatchOperation, *Batch) error) (Operation, error) {
	if err := checkParam(b.Param, param); err != nil {
		return nil, err
	}
	return &twinOperation{Twin: t, operation: b, key: key, param: bytes.Clone(param), run: run}, nil
}

// BatchOf returns the batch operation that serves a running twin, or nil for any other operation.
func BatchOf(op Operation) *BatchOperation {
	if twin, ok := op.(*twinOperation); ok {
		return twin.operation
	}
	return nil
}

// StartTwin begins the twin that b serves, for a key that is elsewhere. It hands its calls to run.
func (b *BatchOperation) StartTwin(param []byte, run func(*BatchOperation, *Batch) error) (Operation, error) {
	for i := 0; b.Mechanism != nil && i < len(b.Mechanism.Twins); i++ {
		if t := b.Mechanism.Twins[i]; t.batchFor(b.Use) == b {
			return t.start(b, nil, b.Mechanism.taken(b.Use, param), run)
		}
	}
	return nil, ck.MechanismInvalid.Errorf("%s serves no batch twin", b.Name)
}
