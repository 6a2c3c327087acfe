package mechanisms

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// maxMessage is the longest input of a mechanism that must hold all of it at once.
const maxMessage = 1 << 30

// A gatherer keeps the parts of an input that can only be processed whole. A single-part call
// passes through without a copy.
type gatherer struct {
	parts   []byte
	limit   int
	tooLong ck.Error
}

func (g *gatherer) admit(in []byte) error {
	if len(in) > g.limit-len(g.parts) {
		return g.tooLong.Errorf("the input is longer than the %d bytes that this mechanism takes", g.limit)
	}
	return nil
}

func (g *gatherer) Update(_, in []byte) (int, error) {
	if err := g.admit(in); err != nil {
		return 0, err
	}
	g.parts = append(g.parts, in...)
	return 0, nil
}

// whole returns the parts and the last input as one, and leaves the gatherer as it was.
func (g *gatherer) whole(in []byte) ([]byte, error) {
	if err := g.admit(in); err != nil || len(g.parts) == 0 {
		return in, err
	}
	all := append(g.parts, in...) //nolint:gocritic // the parts must not grow
	g.parts = all[:len(g.parts)]
	return all, nil
}

// Held returns the bytes of input that are kept, so that a server can bound them.
func (g *gatherer) Held() int { return cap(g.parts) }

func (g *gatherer) End() { clear(g.parts[:cap(g.parts)]) }

// A message is an operation that turns its whole input into its whole output.
type message struct {
	producer
	gatherer
	// size bounds the output for an input, or refuses the input.
	size func(in []byte) (int, error)
	// run writes the output, to as many bytes as size asked for, and returns its length. Unless
	// inPlace is set, out and in do not overlap.
	run     func(out, in []byte) (int, error)
	inPlace bool
	// loose says that the output may be shorter than size, so a shorter buffer is worth a try.
	loose bool
}

// newMessage returns an operation for at most limit bytes of input; more is the error tooLong.
func newMessage(limit int, tooLong ck.Error, size func(in []byte) (int, error), run func(out, in []byte) (int, error)) *message {
	return &message{gatherer: gatherer{limit: limit, tooLong: tooLong}, size: size, run: run}
}

// fixedSize is the size function of an output that has one length.
func fixedSize(n int) func([]byte) (int, error) {
	return func([]byte) (int, error) { return n, nil }
}

func (m *message) Size(in []byte, final bool) (int, error) {
	if !final {
		return 0, nil
	}
	all, err := m.whole(in)
	if err != nil {
		return 0, err
	}
	return m.size(all)
}

func (m *message) Final(out, in []byte) (int, error) {
	all, err := m.whole(in)
	if err != nil {
		return 0, err
	}
	size, err := m.size(all)
	switch {
	case err != nil:
		return 0, err
	case len(out) < size && m.loose:
		return m.runAside(out, all, size)
	case len(out) < size:
		return size, ck.BufferTooSmall
	case batch.Overlap(out[:size], all) && (!m.inPlace || &out[0] != &all[0]):
		all = bytes.Clone(all)
		defer clear(all)
	}
	return m.run(out[:size], all)
}

func (m *message) runAside(out, in []byte, size int) (int, error) {
	aside := make([]byte, size)
	defer clear(aside)
	n, err := m.run(aside, in)
	if err != nil {
		return 0, err
	}
	return deliver(out, aside[:n])
}

// A messageVerifier checks a signature on its whole input.
type messageVerifier struct {
	checker
	gatherer
	verify func(in, signature []byte) error
}

func newMessageVerifier(limit int, verify func(in, signature []byte) error) *messageVerifier {
	return &messageVerifier{gatherer: gatherer{limit: limit, tooLong: ck.DataLenRange}, verify: verify}
}

func (v *messageVerifier) Verify(in, signature []byte) error {
	all, err := v.whole(in)
	if err != nil {
		return err
	}
	return v.verify(all, signature)
}

// checkSignatureSize refuses a signature that does not have the one possible length.
func checkSignatureSize(signature []byte, size int) error {
	if len(signature) != size {
		return ck.SignatureLenRange.Errorf("the signature has %d bytes, and must have %d", len(signature), size)
	}
	return nil
}

// verdict turns the outcome of a verification into its error.
func verdict(valid bool) error {
	if !valid {
		return ck.SignatureInvalid
	}
	return nil
}
