package mechanisms

import "github.com/warphsm/warphsm/ck"

// An Operation is one running digest, signature, verification, encryption or decryption. A
// single-part call is Final or Verify with the whole input.
//
// Output goes straight into out, which may be the same memory as in. When out is too short, Update
// and Final return the length they need with ck.BufferTooSmall, and leave the operation as it was.
// After any other error, and after Final or Verify, only End may follow. No method keeps a
// reference to its arguments. One goroutine uses an operation at a time.
type Operation interface {
	// Size returns a length of out that is enough for Update, or for Final, with this input. It
	// changes nothing. It is exact except for DER and for padding that is still encrypted.
	Size(in []byte, final bool) (int, error)
	// Update takes more input and returns the bytes written, which only ciphers do.
	Update(out, in []byte) (int, error)
	// Final takes the last input and writes the rest of the output.
	Final(out, in []byte) (int, error)
	// Verify takes the last input of a verification and checks the signature.
	Verify(in, signature []byte) error
	// End wipes the operation and frees it for another caller. Call it exactly once.
	End()
}

// Run carries out a whole operation into a new slice, for callers with no buffer of their own.
func (m *Mechanism) Run(use Use, key *Key, param, in []byte) ([]byte, error) {
	op, err := m.Start(use, key, param)
	if err != nil {
		return nil, err
	}
	defer op.End()
	return Finish(op, nil, in)
}

// Finish gives an operation its last input, and returns a new slice that has a prefix and then the output.
func Finish(op Operation, prefix, in []byte) ([]byte, error) {
	size, err := op.Size(in, true)
	if err != nil {
		return nil, err
	}
	out := make([]byte, len(prefix)+size)
	if size, err = op.Final(out[copy(out, prefix):], in); err != nil {
		return nil, err
	}
	return out[:len(prefix)+size], nil
}

// Producer is embedded in operations that end with Final.
type Producer struct{}

func (Producer) Verify(_, _ []byte) error {
	return ck.OperationNotInitialized.Errorf("the operation is not a verification")
}

// checker is embedded in operations that end with Verify.
type checker struct{}

func (checker) Size([]byte, bool) (int, error) { return 0, nil }

func (checker) Final(_, _ []byte) (int, error) {
	return 0, ck.OperationNotInitialized.Errorf("a verification has no output")
}
