package mechanisms

import (
	"crypto"
	"crypto/sha1" //nolint:gosec // existing clients still ask for it
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"sync"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
)

// A hashFunction is a digest algorithm, with the numbers by which parameters name it.
type hashFunction struct {
	id       ck.Mechanism
	new      func() hash.Hash
	size     int
	standard crypto.Hash // 0 for SM3
	mgf, kdf uint64
	idle     sync.Pool // of *digesting
}

var (
	hashSHA1   = &hashFunction{id: ck.SHA1, new: sha1.New, size: 20, standard: crypto.SHA1, mgf: ck.MGF1SHA1, kdf: ck.KDFSHA1}
	hashSHA224 = &hashFunction{id: ck.SHA224, new: sha256.New224, size: 28, standard: crypto.SHA224, mgf: ck.MGF1SHA224, kdf: ck.KDFSHA224}
	hashSHA256 = &hashFunction{id: ck.SHA256, new: sha256.New, size: 32, standard: crypto.SHA256, mgf: ck.MGF1SHA256, kdf: ck.KDFSHA256}
	hashSHA384 = &hashFunction{id: ck.SHA384, new: sha512.New384, size: 48, standard: crypto.SHA384, mgf: ck.MGF1SHA384, kdf: ck.KDFSHA384}
	hashSHA512 = &hashFunction{id: ck.SHA512, new: sha512.New, size: 64, standard: crypto.SHA512, mgf: ck.MGF1SHA512, kdf: ck.KDFSHA512}
	hashSM3    = &hashFunction{id: ck.SM3, new: sm3.New, size: 32}

	standardHashes = []*hashFunction{hashSHA1, hashSHA224, hashSHA256, hashSHA384, hashSHA512}
	allHashes      = append([]*hashFunction{hashSM3}, standardHashes...)
)

func init() {
	for _, h := range allHashes {
		register(&Mechanism{ID: h.id, Digest: func(*Key, []byte) (Operation, error) { return h.start(), nil }})
	}
}

// findHash returns the hash that a parameter names.
func findHash(among []*hashFunction, named func(*hashFunction) bool) (*hashFunction, error) {
	for _, h := range among {
		if named(h) {
			return h, nil
		}
	}
	return nil, ck.MechanismParamInvalid.Errorf("the parameter names a hash that this mechanism does not offer")
}

// digesting is a running hash.
type digesting struct {
	producer
	function *hashFunction
	state    hash.Hash
	result   [sha512.Size]byte
}

func (h *hashFunction) start() *digesting {
	if d, ok := h.idle.Get().(*digesting); ok {
		return d
	}
	return &digesting{function: h, state: h.new()}
}

func (d *digesting) Size(_ []byte, final bool) (int, error) {
	return finalSize(d.function.size, final), nil
}

func (d *digesting) Update(_, in []byte) (int, error) {
	d.state.Write(in)
	return 0, nil
}

func (d *digesting) Final(out, in []byte) (int, error) {
	if len(out) < d.function.size {
		return d.function.size, ck.BufferTooSmall
	}
	return copy(out, d.sum(in)), nil
}

// sum takes the last input and returns the digest, which is valid until End.
func (d *digesting) sum(in []byte) []byte {
	d.state.Write(in)
	return d.state.Sum(d.result[:0])
}

var zeroBlock [sha512.BlockSize]byte

func (d *digesting) End() {
	// Reset keeps the last partial block, which after C_DigestKey is a key.
	d.state.Reset()
	d.state.Write(zeroBlock[:d.state.BlockSize()-1])
	d.state.Reset()
	clear(d.result[:])
	d.function.idle.Put(d)
}

// finalSize is the Size of an operation that writes nothing before its end.
func finalSize(size int, final bool) int {
	if !final {
		return 0
	}
	return size
}
