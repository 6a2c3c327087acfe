package client

import (
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// The calls with output write it over out if out's capacity is enough, and otherwise allocate. They
// take batch twins like any other mechanism.

// Sign signs data.
func (s *Session) Sign(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.single("C_Sign", out, data, call, key)
}

// Digest hashes data.
func (s *Session) Digest(call ck.Call, out, data []byte) ([]byte, error) {
	return s.single("C_Digest", out, data, call)
}

// Encrypt encrypts data.
func (s *Session) Encrypt(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.single("C_Encrypt", out, data, call, key)
}

// Decrypt decrypts data.
func (s *Session) Decrypt(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.single("C_Decrypt", out, data, call, key)
}

// Verify checks a signature. A wrong one is ck.SignatureInvalid.
func (s *Session) Verify(call ck.Call, key ck.Handle, data, signature []byte) error {
	if err := s.Call("C_VerifyInit", call, key); err != nil {
		return err
	}
	return s.Call("C_Verify", data, signature)
}

func (s *Session) single(name string, out, data []byte, start ...any) ([]byte, error) {
	if err := s.Call(name+"Init", start...); err != nil {
		return nil, err
	}
	return s.Output(name, out, data)
}

// Output is Call for a function whose last two arguments are a buffer and its length, such as
// C_SignFinal.
func (s *Session) Output(name string, out []byte, arguments ...any) ([]byte, error) {
	for {
		length := cap(out)
		err := s.Call(name, append(arguments, unsafe.SliceData(out), &length)...)
		switch {
		case err == nil && out != nil:
			return out[:length], nil
		case err != nil && ck.Code(err) != ck.BufferTooSmall:
			return nil, err
		}
		out = make([]byte, length)
	}
}
