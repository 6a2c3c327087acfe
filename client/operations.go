package client

// typedef unsigned long word;
// typedef struct { void *init, *run; } pair;
// typedef struct { word rv, begun, length; } outcome;
//
// // both makes an operation's two calls in one crossing into C. An output's length goes by address,
// // and a signature's by value.
// static outcome both(pair f, word session, word type, char *param, word param_size, word key,
// 		char *in, word in_size, char *last, word last_size, _Bool output) {
// 	word mechanism[] = {type, (word)param, param_size};
// 	outcome o = {((word (*)(word, word *, word))f.init)(session, mechanism, key), 0, last_size};
// 	if ((o.begun = o.rv == 0))
// 		o.rv = ((word (*)(word, char *, word, char *, word))f.run)(session, in, in_size, last, output ? (word)&o.length : last_size);
// 	return o;
// }
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// A single is an operation in one part.
type single int

const (
	sign single = iota
	digest
	encrypt
	decrypt
	verify
)

var singleNames = [...]string{sign: "C_Sign", digest: "C_Digest", encrypt: "C_Encrypt", decrypt: "C_Decrypt", verify: "C_Verify"}

type singleFunctions [len(singleNames)]C.pair

func (l *Library) findSingles() error {
	for i, name := range singleNames {
		f := C.pair{l.function(name + "Init"), l.function(name)}
		if f.init == nil || f.run == nil {
			return fmt.Errorf("it has no %s", name)
		}
		l.singles[i] = f
	}
	return nil
}

// The calls with output write it over out if out's capacity is enough, and otherwise allocate. They
// take batch twins like any other mechanism.

// Sign signs data.
func (s *Session) Sign(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.produce(sign, call, key, out, data)
}

// Digest hashes data.
func (s *Session) Digest(call ck.Call, out, data []byte) ([]byte, error) {
	return s.produce(digest, call, 0, out, data)
}

// Encrypt encrypts data.
func (s *Session) Encrypt(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.produce(encrypt, call, key, out, data)
}

// Decrypt decrypts data.
func (s *Session) Decrypt(call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	return s.produce(decrypt, call, key, out, data)
}

// Verify checks a signature. A wrong one is ck.SignatureInvalid.
func (s *Session) Verify(call ck.Call, key ck.Handle, data, signature []byte) error {
	_, err := s.both(verify, call, key, data, signature)
	return err
}

func (s *Session) produce(what single, call ck.Call, key ck.Handle, out, data []byte) ([]byte, error) {
	length, err := s.both(what, call, key, data, out[:cap(out)])
	switch {
	case err == nil && out != nil:
		return out[:length], nil
	case err != nil && ck.Code(err) != ck.BufferTooSmall:
		return nil, err
	}
	return s.Output(singleNames[what], make([]byte, length), data)
}

func (s *Session) both(what single, call ck.Call, key ck.Handle, in, last []byte) (length int, err error) {
	o := C.both(s.Library.singles[what], C.word(s.Handle), C.word(call.Mechanism), chars(call.Param), C.word(len(call.Param)),
		C.word(key), chars(in), C.word(len(in)), chars(last), C.word(len(last)), what != verify)
	if o.begun == 0 {
		err = failure(singleNames[what]+"Init", o.rv)
	} else if o.rv != 0 {
		err = failure(singleNames[what], o.rv)
	}
	return int(o.length), err
}

func chars(b []byte) *C.char { return (*C.char)(first(b)) }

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
