package mechanisms

import (
	"crypto"
	"crypto/sha512"
	"hash"
	"sync"

	"github.com/warphsm/warphsm/ck"
)

// A Hash is a digest algorithm, with the numbers by which parameters name it.
type Hash struct {
	ID       ck.Mechanism
	New      func() hash.Hash
	Size     int
	Standard crypto.Hash // 0 for SM3
	MGF, KDF uint64
	idle     sync.Pool // of *Digesting
}

// Mechanism describes the mechanism that computes the hash.
func (h *Hash) Mechanism(twins ...*Twin) *Mechanism {
	return &Mechanism{ID: h.ID, Twins: twins, Digest: func(*Key, []byte) (Operation, error) { return h.Start(), nil }}
}

// FindHash returns the hash that a parameter names.
func FindHash(among []*Hash, named func(*Hash) bool) (*Hash, error) {
	for _, h := range among {
		if named(h) {
			return h, nil
		}
	}
	return nil, ck.MechanismParamInvalid.Errorf("the parameter names a hash that this mechanism does not offer")
}

// Digesting is a running hash.
type Digesting struct {
	Producer
	function *Hash
	state    hash.Hash
	result   [sha512.Size]byte
}

// Start returns a hash of nothing yet. End it.
func (h *Hash) Start() *Digesting {
	if d, ok := h.idle.Get().(*Digesting); ok {
		return d
	}
	return &Digesting{function: h, state: h.New()}
}

func (d *Digesting) Size(_ []byte, final bool) (int, error) {
	return FinalSize(d.function.Size, final), nil
}

func (d *Digesting) Update(_, in []byte) (int, error) {
	d.state.Write(in)
	return 0, nil
}

func (d *Digesting) Final(out, in []byte) (int, error) {
	if len(out) < d.function.Size {
		return d.function.Size, ck.BufferTooSmall
	}
	return copy(out, d.Sum(in)), nil
}

// Sum takes the last input and returns the digest, which is valid until End.
func (d *Digesting) Sum(in []byte) []byte {
	d.state.Write(in)
	return d.state.Sum(d.result[:0])
}

// zeroBlock is as long as the longest block, that of SHAKE128.
var zeroBlock [168]byte

func (d *Digesting) End() {
	// Reset keeps the last partial block, which after C_DigestKey is a key.
	d.state.Reset()
	d.state.Write(zeroBlock[:d.state.BlockSize()-1])
	d.state.Reset()
	clear(d.result[:])
	d.function.idle.Put(d)
}

// FinalSize is the Size of an operation that writes nothing before its end.
func FinalSize(size int, final bool) int {
	if !final {
		return 0
	}
	return size
}
