package mechanisms

import (
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// A scheme signs digests. Hashing, parts and output lengths are the same for all, and are here.
type scheme interface {
	// size returns the length of the longest signature.
	size(key *Key) int
	// sign writes a signature into out, which has size bytes, and returns its length.
	sign(key *Key, out, digest []byte) (int, error)
	verify(key *Key, digest, signature []byte) error
}

// maxUnhashed bounds the input of a mechanism that does not hash. The longest is that of RSA.
const maxUnhashed = maxRSABits / 8

// signing is a running signature or verification. It is pooled so that a call allocates nothing.
type signing struct {
	key    *Key
	scheme scheme
	hash   *digesting // nil if the input is already a digest
	parts  gatherer
}

var idleSigning = sync.Pool{New: func() any { return new(signing) }}

// startSigning begins to sign or verify a message under h, or a digest if h is nil.
func startSigning(key *Key, s scheme, h *hashFunction) *signing {
	op, _ := idleSigning.Get().(*signing)
	op.key, op.scheme, op.parts = key, s, gatherer{limit: maxUnhashed, tooLong: ck.DataLenRange}
	if h != nil {
		op.hash = h.start()
	}
	return op
}

// signatureMechanism describes a mechanism with no parameter that signs and verifies.
func signatureMechanism(id ck.Mechanism, keyType ck.KeyType, s scheme, h *hashFunction) *Mechanism {
	start := func(key *Key, _ []byte) (Operation, error) { return startSigning(key, s, h), nil }
	return &Mechanism{ID: id, Keys: []ck.KeyType{keyType}, Sign: start, Verify: start}
}

func (s *signing) Size(_ []byte, final bool) (int, error) {
	return finalSize(s.scheme.size(s.key), final), nil
}

func (s *signing) Update(out, in []byte) (int, error) {
	if s.hash != nil {
		return s.hash.Update(out, in)
	}
	return s.parts.Update(out, in)
}

func (s *signing) digest(in []byte) ([]byte, error) {
	if s.hash != nil {
		return s.hash.sum(in), nil
	}
	return s.parts.whole(in)
}

func (s *signing) Final(out, in []byte) (int, error) {
	size := s.scheme.size(s.key)
	if len(out) < size {
		return size, ck.BufferTooSmall
	}
	if s.hash == nil && batch.Overlap(out, in) {
		if _, err := s.parts.Update(nil, in); err != nil {
			return 0, err
		}
		in = nil
	}
	digest, err := s.digest(in)
	if err != nil {
		return 0, err
	}
	return s.scheme.sign(s.key, out[:size], digest)
}

func (s *signing) Verify(in, signature []byte) error {
	digest, err := s.digest(in)
	if err != nil {
		return err
	}
	return s.scheme.verify(s.key, digest, signature)
}

func (s *signing) Held() int { return s.parts.Held() }

func (s *signing) End() {
	if s.hash != nil {
		s.hash.End()
	}
	s.parts.End()
	*s = signing{}
	idleSigning.Put(s)
}

// checkDigestSize refuses a digest that does not have the one possible length.
func checkDigestSize(digest []byte, size int) error {
	if len(digest) != size {
		return ck.DataLenRange.Errorf("the digest has %d bytes, and must have %d", len(digest), size)
	}
	return nil
}
