package token

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// A family is a key that was made only to wrap and unwrap, with its other half and all their copies.
// None of them can ever decrypt.

// familyAttribute has the same random value on every key of a family. No rule names it, so no client
// can see or set it.
const familyAttribute ck.Attribute = 0xFFFFFFFF_00000001

func familyOf(attrs ck.Template) []byte { return attrs.Bytes(familyAttribute) }

// assignRole returns the family of a new key or pair, if it is only for wrapping. A key that asks
// to wrap or unwrap, and names no other use, gets no other use by default.
func assignRole(drafts []*draft) ck.Template {
	inner := drafts[len(drafts)-1]
	class, _ := inner.Kind()
	if !isKey(class) {
		return nil
	}
	// The private half of an imported public key is somewhere else.
	if class != ck.ClassPublicKey {
		wraps := func(d *draft) bool { return d.Bool(ck.Wrap) || d.Bool(ck.Unwrap) }
		asked := func(r rule) bool { return r.has(dataUse) && inner.Bool(r.attribute) }
		if !slices.ContainsFunc(drafts, wraps) || slices.ContainsFunc(classRules[class], asked) {
			return nil
		}
		for _, r := range classRules[class] {
			if r.has(dataUse) {
				inner.suggest(r.attribute.Bool(false))
			}
		}
	}
	return ck.Template{familyAttribute.Text(rand.Text())}
}

// safeguards do not travel with a wrapped key. Once a family has wrapped a key that has one, it is
// marked, and every key that it unwraps gets that safeguard.
var safeguards = []ck.Attribute{ck.Sensitive, ck.WrapWithTrusted}

func safeguardMark(family []byte, safeguard ck.Attribute) []byte {
	return fmt.Appendf(nil, "%s %x", family, uint64(safeguard))
}

// marksOfTrust returns all marks for a trusted key. They are stored before it wraps anything, or a
// restore would take them away and leave the wrapped keys in the caller's hands.
func marksOfTrust(attrs ck.Template) (marks [][]byte) {
	if family := familyOf(attrs); family != nil && attrs.Bool(ck.Trusted) {
		for _, safeguard := range safeguards {
			marks = append(marks, safeguardMark(family, safeguard))
		}
	}
	return marks
}

// A sessionFamily keeps a family's marks in memory until one of its keys goes on the token, so that
// session keys leave nothing there. Its methods take nil for a family that came from the token.
type sessionFamily struct {
	mu     sync.Mutex
	marks  [][]byte
	stored bool
}

// hold reports false if the mark belongs on the token.
func (f *sessionFamily) hold(mark []byte) bool {
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.stored && !f.has(mark) {
		f.marks = append(f.marks, mark)
	}
	return !f.stored
}

func (f *sessionFamily) has(mark []byte) bool {
	return slices.ContainsFunc(f.marks, func(held []byte) bool { return bytes.Equal(held, mark) })
}

// store gives the marks to a write that puts a key of the family on the token.
func (f *sessionFamily) store(write func(marks [][]byte) error) error {
	if f == nil {
		return write(nil)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err := write(f.marks)
	f.stored = f.stored || err == nil || errors.Is(err, keystore.ErrUncertain)
	return err
}

// marked reports whether a wrapping key's family has a mark. One with no family has none.
func (a access) marked(wrapper *object, safeguard ck.Attribute) (bool, error) {
	attrs := wrapper.attributes()
	family := familyOf(attrs)
	if family == nil || attrs.Bool(ck.Trusted) {
		return family != nil, nil
	}
	mark := safeguardMark(family, safeguard)
	if f := wrapper.kin; f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if held := f.has(mark); held || !f.stored {
			return held, nil
		}
	}
	return a.slot.marked(mark)
}

// mark marks a wrapping key's family for the keys that it wraps, which have these attributes. It
// returns the marks that the caller must store before any of them leaves.
func (a access) mark(wrapper *object, attrs ck.Template) (unstored [][]byte) {
	family := familyOf(wrapper.attributes())
	for _, safeguard := range safeguards {
		if family == nil || !attrs.Bool(safeguard) {
			continue
		}
		if mark := safeguardMark(family, safeguard); !wrapper.kin.hold(mark) {
			if stored, _ := a.slot.marked(mark); !stored { // the write meets any failure again
				unstored = append(unstored, mark)
			}
		}
	}
	return unstored
}
