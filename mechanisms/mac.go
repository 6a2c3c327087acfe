package mechanisms

import (
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"io"

	"github.com/warphsm/warphsm/ck"
)

// Tagging is all of a running MAC but its End. It calls the state's Sum at most once.
type Tagging struct {
	State interface {
		io.Writer
		Sum(b []byte) []byte
	}
	// Length is that of the tag, which is the start of the sum.
	Length int
	Result [sha512.Size]byte
}

func (t *Tagging) Size(_ []byte, final bool) (int, error) { return FinalSize(t.Length, final), nil }

func (t *Tagging) Update(_, in []byte) (int, error) {
	_, _ = t.State.Write(in)
	return 0, nil
}

func (t *Tagging) tag(in []byte) []byte {
	_, _ = t.State.Write(in)
	return t.State.Sum(t.Result[:0])[:t.Length]
}

func (t *Tagging) Final(out, in []byte) (int, error) {
	if len(out) < t.Length {
		return t.Length, ck.BufferTooSmall
	}
	return copy(out, t.tag(in)), nil
}

func (t *Tagging) Verify(in, tag []byte) error {
	if err := CheckSignatureSize(tag, t.Length); err != nil {
		return err
	}
	return Verdict(subtle.ConstantTimeCompare(t.tag(in), tag) == 1)
}

// TagLength reads CK_MAC_GENERAL_PARAMS from the start of a parameter.
func TagLength(param []byte, least, most int) (length int, rest []byte, err error) {
	if len(param) >= 8 {
		if asked := binary.LittleEndian.Uint64(param); asked >= uint64(least) && asked <= uint64(most) {
			return int(asked), param[8:], nil
		}
	}
	return 0, nil, ck.MechanismParamInvalid.Errorf("the tag must have %s bytes", Span(least, most))
}
