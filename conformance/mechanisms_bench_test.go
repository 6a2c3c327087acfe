package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// BenchmarkMechanisms times each mechanism through the library, in turns with a peer: SoftHSM
// through the same calls, or a Go library inside this process. Run it with -benchtime 200ms.
func BenchmarkMechanisms(b *testing.B) {
	h := harness.New(b)
	ours, soft := callerAt(h), &caller{Session: h.SoftHSM(), Home: h}
	data := seededBytes(16 << 20)
	for _, row := range slices.Concat(symmetricRaces(), libraryRaces(), portableCurveRaces(), asymmetricRaces(), keyRaces()) {
		for _, size := range row.sizes {
			b.Run(fmt.Sprintf("%s/%d", row.name, size), func(b *testing.B) {
				h.T = b
				in, out := data[:size], make([]byte, size+1024)
				if row.library != nil {
					harness.Race(b, 1, row.token(ours, in, out), row.library(in, out))
				} else {
					harness.Race(b, 1, row.token(ours, in, out), row.token(soft, in, out))
				}
			})
		}
	}
}

// A lap prepares one side's work on an input, and returns the part to time.
type lap func(r *caller, in, out []byte) func()

type mechanismRace struct {
	name    string
	sizes   []int
	token   lap
	library func(in, out []byte) func() // nil where the peer is SoftHSM
}

var (
	anySize  = []int{16, 1 << 10, 16 << 20}
	oneSize  = []int{16}
	benchKey = []byte("0123456789abcdef0123456789abcdef")
	benchIV  = make([]byte, 16)
)

// A keyMaker returns the key that encrypts or verifies, and the one that decrypts or signs.
type keyMaker func(r *caller) (public, private ck.Handle)

func secretOf(keyType ck.KeyType, size int, uses ...ck.Attribute) keyMaker {
	return func(r *caller) (public, private ck.Handle) {
		var template ck.Template
		for _, use := range uses {
			template.Set(use.Bool(true))
		}
		key := r.importSecret(keyType, benchKey[:size], template...)
		return key, key
	}
}

func pairOf(generate ck.Mechanism, template ...ck.Attr) keyMaker {
	return func(r *caller) (public, private ck.Handle) {
		return r.generate(generate, template, ck.Derive.Bool(true))
	}
}

func digests(m ck.Mechanism) lap {
	return func(r *caller, in, out []byte) func() {
		return func() { r.got(r.Digest(ck.Call{Mechanism: m}, out, in)) }
	}
}

func signs(m ck.Mechanism, param []byte, keys keyMaker) lap {
	return func(r *caller, in, out []byte) func() {
		_, key := keys(r)
		return func() { r.got(r.Sign(ck.Call{Mechanism: m, Param: param}, key, out, in)) }
	}
}

func verifies(m ck.Mechanism, keys keyMaker, param ...byte) lap {
	return func(r *caller, in, _ []byte) func() {
		public, private := keys(r)
		call := ck.Call{Mechanism: m, Param: param}
		signature := r.got(r.Sign(call, private, nil, in))
		return func() { r.Check(r.Verify(call, public, in, signature)) }
	}
}

func encrypts(m ck.Mechanism, param []byte, keys keyMaker) lap {
	return func(r *caller, in, out []byte) func() {
		key, _ := keys(r)
		return func() { r.got(r.Encrypt(ck.Call{Mechanism: m, Param: param}, key, out, in)) }
	}
}

func decrypts(m ck.Mechanism, param []byte, keys keyMaker) lap {
	return func(r *caller, in, out []byte) func() {
		public, private := keys(r)
		call := ck.Call{Mechanism: m, Param: param}
		sealed := r.got(r.Encrypt(call, public, nil, in))
		return func() { r.got(r.Decrypt(call, private, out, sealed)) }
	}
}
