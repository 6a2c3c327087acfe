// Package migrate copies another token onto a WarpHSM token: all that is in a folder of SoftHSM, or
// what any PKCS#11 library lets out.
package migrate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/token"
)

// A Source is the token that is copied. Nothing stored on it is changed.
type Source interface {
	// Login takes the user's PIN, and returns the number of objects.
	Login(pin []byte) (int, error)
	Close()
	// lend wipes the object after use. Its error ends the migration.
	lend(i int, use func(*object)) error
}

// An object has the attributes that its source shows.
type object struct {
	ck.Template
	// err says why it could not be read whole.
	err error
	// create, if set, makes a key whose secret is not among the attributes.
	create func(m *Migration, template ck.Template) (ck.Handle, error)
}

type candidate struct{ label, serial string }

// choose returns the token with a label or a serial number, or without either the only token.
func choose(tokens []candidate, name string) (int, error) {
	var known []string
	var matches []int
	for i, t := range tokens {
		if known = append(known, fmt.Sprintf("%q (serial number %q)", t.label, t.serial)); name == "" || name == t.label || name == t.serial {
			matches = append(matches, i)
		}
	}
	if len(tokens) == 0 {
		return 0, errors.New("it has no token")
	} else if len(matches) != 1 {
		return 0, fmt.Errorf("choose one of its tokens with --from-token: %s", strings.Join(known, ", "))
	}
	return matches[0], nil
}

func errWrongPIN(label string) error {
	return fmt.Errorf("the PIN of the source token %q is wrong", label)
}

// A Migration copies objects from a source to a target, on both of which the user is logged in.
type Migration struct {
	source  Source
	target  token.Token
	session token.Session
	// earlier counts the target's objects from before this run that no source object has matched. A
	// source may hold several that look alike.
	earlier map[fingerprint]int
}

// New prepares a migration. Its session objects end with the session.
func New(source Source, target token.Token, session token.Session) (*Migration, error) {
	m := &Migration{source: source, target: target, session: session, earlier: map[fingerprint]int{}}
	handles, err := target.Find(ck.Template{ck.Token.Bool(true)})
	if err != nil {
		return nil, err
	}
	for _, handle := range handles {
		attributes, err := m.read(handle, append(identity, ck.Value)...)
		if err != nil {
			return nil, err
		}
		if m.earlier[fingerprintOf(attributes)]++; hasSecret(attributes) {
			clear(attributes.Bytes(ck.Value))
		}
	}
	return m, nil
}

// identity, with the value of an object that has no secret, tells objects apart.
var identity = []ck.Attribute{
	ck.ClassAttr, ck.Label, ck.ID, ck.Application, ck.KeyTypeAttr, ck.PublicKeyInfo, ck.ECPoint, ck.ValueLen, ck.CheckValue,
}

type fingerprint [sha256.Size]byte

func fingerprintOf(object ck.Template) fingerprint {
	var values ck.Template
	for _, attribute := range identity {
		if isKey(object) || attribute != ck.CheckValue {
			values = append(values, attribute.Bytes(object.Bytes(attribute)))
		}
	}
	if !hasSecret(object) {
		values = append(values, ck.Value.Bytes(object.Bytes(ck.Value)))
	}
	return sha256.Sum256(values.Flatten())
}

// read returns those of the attributes that an object of the target shows.
func (m *Migration) read(handle ck.Handle, attributes ...ck.Attribute) (template ck.Template, err error) {
	values, err := m.target.Attributes(handle, attributes)
	for _, value := range values {
		if value.Refusal == 0 {
			template = append(template, value.Attr)
		}
	}
	return template, err
}

var naming = []ck.Attribute{
	ck.ClassAttr, ck.Label, ck.ID, ck.KeyTypeAttr, ck.ECParams, ck.SM9ID, ck.SM9HID,
	ck.Extractable, ck.Sign, ck.Verify, ck.Encrypt, ck.Decrypt, ck.Wrap, ck.Unwrap, ck.Derive,
}

// An Outcome says what became of an object.
type Outcome struct {
	// Attributes name the object, and hold no secret.
	Attributes ck.Template
	// Present says that the target had it already, as after an earlier run.
	Present bool
	// Err says why it was not copied, and Notes what to know of one that was.
	Err   error
	Notes []string
}

// Copy copies one of the source's objects, which are counted from 0. Its error ends the migration.
func (m *Migration) Copy(i int) (outcome Outcome, err error) {
	err = m.source.lend(i, func(o *object) {
		for _, a := range only(o.Template, naming) {
			outcome.Attributes = append(outcome.Attributes, a.Type.Bytes(bytes.Clone(a.Value)))
		}
		if outcome.Err = cmp.Or(o.err, checkKind(o.Template)); outcome.Err == nil {
			outcome.Err = m.copy(o, &outcome)
		}
	})
	return outcome, err
}

func (m *Migration) copy(o *object, outcome *Outcome) (err error) {
	template := only(o.Template, carriedBy(o.Template))
	seen := template
	if isKey(template) {
		if seen, err = m.try(o, outcome); err != nil {
			return err
		}
	}
	if o.Bool(ck.Trusted) {
		outcome.Notes = append(outcome.Notes, "only the SO can mark it CKA_TRUSTED again")
	}
	if mark := fingerprintOf(seen); m.earlier[mark] > 0 {
		m.earlier[mark]--
		outcome.Present = true
		return nil
	}
	_, err = m.create(o, template)
	return err
}

func (m *Migration) create(o *object, template ck.Template) (ck.Handle, error) {
	if o.create != nil {
		return o.create(m, template)
	}
	return m.target.Create(m.session, template)
}
