package mechanisms

import (
	"encoding"

	"github.com/warphsm/warphsm/ck"
)

// MarshalBinary returns the state of the hash, which holds the last bytes of its input.
func (d *Digesting) MarshalBinary() ([]byte, error) {
	if state, ok := d.state.(encoding.BinaryMarshaler); ok {
		return state.MarshalBinary()
	}
	return nil, ck.StateUnsaveable.Errorf("%v cannot save its state", d.function.ID)
}

var errOtherState = ck.SavedStateInvalid.Errorf("the state is not one of this hash")

// UnmarshalBinary goes on from what MarshalBinary gave.
func (d *Digesting) UnmarshalBinary(saved []byte) (err error) {
	err = errOtherState
	state, ok := d.state.(encoding.BinaryUnmarshaler)
	if !ok || state.UnmarshalBinary(saved) != nil {
		return err
	}
	// SHA-3 reads the state of a sponge that has given output, and then panics at input.
	defer func() { _ = recover() }()
	d.state.Write(nil)
	return nil
}
