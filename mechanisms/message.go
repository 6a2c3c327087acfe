package mechanisms

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// MaxMessage is the longest input of a mechanism that must hold all of it at once.
const MaxMessage = 1 << 30

// A Gatherer keeps the parts of an input that can only be processed whole. A single-part call
// passes through without a copy.
type Gatherer struct {
	Parts   []byte
	limit   int
	tooLong ck.Error
}

// Limit sets the most bytes of input.
func (g *Gatherer) Limit(limit int) { g.limit = limit }

// Admit refuses input that would pass the limit.
func (g *Gatherer) Admit(in []byte) error {
	if len(in) > g.limit-len(g.Parts) {
		return g.tooLong.Errorf("the input is longer than the %d bytes that this mechanism takes", g.limit)
	}
	return nil
}

func (g *Gatherer) Update(_, in []byte) (int, error) {
	if err := g.Admit(in); err != nil {
		return 0, err
	}
	g.Parts = append(g.Parts, in...)
	return 0, nil
}

// whole returns the parts and the last input as one, and leaves the gatherer as it was.
func (g *Gatherer) whole(in []byte) ([]byte, error) {
	if err := g.Admit(in); err != nil || len(g.Parts) == 0 {
		return in, err
	}
	all := append(g.Parts, in...) //nolint:gocritic // the parts must not grow
	g.Parts = all[:len(g.Parts)]
	return all, nil
}

// Held returns the bytes of input that are kept, so that a server can bound them.
func (g *Gatherer) Held() int { return cap(g.Parts) }

func (g *Gatherer) End() { clear(g.Parts[:cap(g.Parts)]) }

// A Message is an operation that turns its whole input into its whole output.
type Message struct {
	Producer
	Gatherer
	// size bounds the output for an input, or refuses the input.
	size func(in []byte) (int, error)
	// Run writes the output, to as many bytes as size asked for, and returns its length. Unless
	// InPlace is set, out and in do not overlap.
	Run     func(out, in []byte) (int, error)
	InPlace bool
	// Loose says that the output may be shorter than size, so a shorter buffer is worth a try.
	Loose bool
}

// NewMessage returns an operation for at most limit bytes of input; more is the error tooLong.
func NewMessage(limit int, tooLong ck.Error, size func(in []byte) (int, error), run func(out, in []byte) (int, error)) *Message {
	return &Message{Gatherer: Gatherer{limit: limit, tooLong: tooLong}, size: size, Run: run}
}

// FixedSize is the size function of an output that has one length.
func FixedSize(n int) func([]byte) (int, error) {
	return func([]byte) (int, error) { return n, nil }
}

func (m *Message) Size(in []byte, final bool) (int, error) {
	if !final {
		return 0, nil
	}
	all, err := m.whole(in)
	if err != nil {
		return 0, err
	}
	return m.size(all)
}

func (m *Message) Final(out, in []byte) (int, error) {
	all, err := m.whole(in)
	if err != nil {
		return 0, err
	}
	size, err := m.size(all)
	switch {
	case err != nil:
		return 0, err
	case len(out) < size && m.Loose:
		return m.runAside(out, all, size)
	case len(out) < size:
		return size, ck.BufferTooSmall
	case batch.Overlap(out[:size], all) && (!m.InPlace || &out[0] != &all[0]):
		all = bytes.Clone(all)
		defer clear(all)
	}
	return m.Run(out[:size], all)
}

func (m *Message) runAside(out, in []byte, size int) (int, error) {
	aside := make([]byte, size)
	defer clear(aside)
	n, err := m.Run(aside, in)
	if err != nil {
		return 0, err
	}
	if len(out) < n {
		return n, ck.BufferTooSmall
	}
	return copy(out, aside[:n]), nil
}

// A messageVerifier checks a signature on its whole input.
type messageVerifier struct {
	checker
	Gatherer
	verify func(in, signature []byte) error
}

// NewMessageVerifier returns a verification of at most limit bytes of input.
func NewMessageVerifier(limit int, verify func(in, signature []byte) error) Operation {
	return &messageVerifier{Gatherer: Gatherer{limit: limit, tooLong: ck.DataLenRange}, verify: verify}
}

func (v *messageVerifier) Verify(in, signature []byte) error {
	all, err := v.whole(in)
	if err != nil {
		return err
	}
	return v.verify(all, signature)
}

// CheckSignatureSize refuses a signature that does not have the one possible length.
func CheckSignatureSize(signature []byte, size int) error {
	if len(signature) != size {
		return ck.SignatureLenRange.Errorf("the signature has %d bytes, and must have %d", len(signature), size)
	}
	return nil
}

// Verdict turns the outcome of a verification into its error.
func Verdict(valid bool) error {
	if !valid {
		return ck.SignatureInvalid
	}
	return nil
}
