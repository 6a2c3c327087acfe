package token

import (
	"bytes"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// The limits on a template, and so on an object.
const (
	maxAttributes = 256
	maxObjectSize = 8 << 20
)

// A draft is a private copy of a caller's template, on its way to becoming an object.
type draft struct {
	ck.Template
	copied []byte
	room   *[ck.UsualAttributes]ck.Attr
}

var idleRooms = sync.Pool{New: func() any { return new([ck.UsualAttributes]ck.Attr) }}

// newDraft copies a template without its repeats. Wipe it, once.
func newDraft(template ck.Template) (*draft, error) {
	size, err := measure(template)
	if err != nil {
		return nil, err
	}
	room := idleRooms.Get().(*[ck.UsualAttributes]ck.Attr)
	d := &draft{room[:0], make([]byte, 0, size), room}
	if len(template) == 0 {
		return d, nil
	}
	if err := erase.Error(func() error { return d.copy(template) }); err != nil {
		d.wipe()
		return nil, err
	}
	return d, nil
}

func (d *draft) copy(template ck.Template) error {
	for _, attr := range template {
		d.copied = append(d.copied, attr.Value...)
		if err := d.insist(attr.Type.Bytes(slices.Clip(d.copied[len(d.copied)-len(attr.Value):]))); err != nil {
			return err
		}
	}
	return nil
}

func measure(template ck.Template) (size int, err error) {
	if len(template) > maxAttributes {
		return 0, ck.ArgumentsBad.Errorf("a template has at most %d attributes, not %d", maxAttributes, len(template))
	}
	for _, attr := range template {
		size += len(attr.Value)
	}
	if size > maxObjectSize {
		return 0, ck.AttributeValueInvalid.Errorf("an object has at most %d bytes, not %d", maxObjectSize, size)
	}
	return size, nil
}

func (d *draft) wipe() {
	catalog.All.Wipe(d.Template)
	clear(d.copied)
	clear(d.room[:])
	idleRooms.Put(d.room)
	*d = draft{}
}

// insist sets attributes, and refuses a template that says otherwise.
func (d *draft) insist(attrs ...ck.Attr) error {
	for _, attr := range attrs {
		if old, given := d.Get(attr.Type); given && !bytes.Equal(old, attr.Value) {
			return ck.TemplateInconsistent.Errorf("%v is given twice, or against what the token demands of this key", attr.Type)
		}
		d.Set(attr)
	}
	return nil
}

// suggest sets an attribute that the template leaves open.
func (d *draft) suggest(attr ck.Attr) {
	if _, given := d.Get(attr.Type); !given {
		d.Set(attr)
	}
}

// An origin says where a new key's material comes from.
type origin struct {
	action    string
	mechanism ck.Mechanism
	generated bool
	// past is what the key that it was derived from lets it claim.
	past past
	// commit, if set, runs once the key has passed every check, and before it is stored.
	commit func() error
}

type past struct{ alwaysSensitive, neverExtractable bool }

// finish checks a new object against its rules, and fills in all that the template leaves open.
func (a access) finish(d *draft, from origin) error {
	if err := a.completeWithPassword(d); err != nil {
		return err
	}
	if err := d.settleCheckValue(from.action == importAction); err != nil {
		return err
	}
	d.Set(newUniqueID())
	if class, _ := d.Kind(); isKey(class) {
		d.noteOrigin(class, from)
		d.markIfDerivesOnly()
	}
	return nil
}

// complete is finish, without the attributes that the token computes.
func (a access) complete(d *draft) error {
	rules, err := rulesFor(d.Template)
	if err != nil {
		return err
	}
	for i, attr := range d.Template {
		r, err := rules.admit(&d.Template[i])
		if err != nil {
			return err
		}
		if r.has(computed) || r.has(byOfficer) && d.Bool(attr.Type) && !a.login.is(keystore.Officer) {
			return ck.AttributeReadOnly.Errorf("%v is not the caller's to set", attr.Type)
		}
	}
	class, _ := d.Kind()
	if isKey(class) {
		d.suggest(ck.Derive.Bool(derivesByDefault(d.Template)))
	}
	if kind, _ := d.Ulong(ck.CertificateTypeAttr); class == ck.ClassCertificate && kind == ck.CertificateX509 {
		d.suggest(ck.Ulong(ck.NameHashAlgorithm, ck.SHA1))
	}
	// Data may be a secret, so it is private wherever it can be.
	d.suggest(ck.Private.Bool(class.HasSecret() || class == ck.ClassData && a.login.is(keystore.User)))
	return d.fillDefaults(rules)
}

func newUniqueID() ck.Attr { return ck.UniqueID.Text(rand.Text()) }

func (d *draft) fillDefaults(rules ruleSet) error {
	for _, r := range rules {
		if r.has(implied) || !r.has(required) && r.shape != boolean && r.shape != number {
			continue
		}
		switch _, given := d.Get(r.attribute); {
		case given:
		case r.has(required):
			return ck.TemplateIncomplete.Errorf("the template lacks %v", r.attribute)
		case r.shape == boolean:
			d.Template = append(d.Template, r.attribute.Bool(r.has(defaultTrue)))
		case r.shape == number:
			d.Set(ck.Ulong(r.attribute, 0))
		}
	}
	return nil
}

func (d *draft) noteOrigin(class ck.Class, from origin) {
	d.Set(ck.Local.Bool(from.generated), ck.Ulong(ck.KeyGenMechanism, ck.Unavailable))
	if from.generated {
		d.Set(ck.Ulong(ck.KeyGenMechanism, from.mechanism))
	}
	if class.HasSecret() {
		d.Set(
			ck.AlwaysSensitive.Bool(d.Bool(ck.Sensitive) && (from.generated || from.past.alwaysSensitive)),
			ck.NeverExtractable.Bool(!d.Bool(ck.Extractable) && (from.generated || from.past.neverExtractable)),
		)
	}
}

// admit returns the rule for an attribute whose value has the right shape. It makes every true 1.
func (rules ruleSet) admit(attr *ck.Attr) (rule, error) {
	r, ok := rules.find(attr.Type)
	if !ok {
		return r, ck.AttributeTypeInvalid.Errorf("this kind of object has no %v", attr.Type)
	}
	if !r.shape.fits(attr.Value) {
		return r, ck.AttributeValueInvalid.Errorf("%v cannot have this value of %d bytes", attr.Type, len(attr.Value))
	}
	if r.shape == boolean {
		*attr = attr.Type.Bool(attr.Value[0] != 0)
	}
	return r, nil
}

func (s shape) fits(value []byte) bool {
	switch s {
	case boolean:
		return len(value) == 1
	case number:
		return len(value) == 8
	case date:
		return len(value) == 0 || len(value) == 8
	case mechanismList:
		return len(value)%8 == 0
	case nested:
		inner, err := ck.ParseTemplate(value)
		return err == nil && len(inner) <= maxAttributes
	default:
		return true
	}
}

// edit returns an object's attributes with the changes of C_SetAttributeValue or C_CopyObject.
func (a access) edit(attrs, changes ck.Template, copying bool) (ck.Template, error) {
	rules, err := rulesFor(attrs)
	if err != nil {
		return nil, err
	}
	var may traits
	if attrs.Bool(ck.Modifiable) {
		may = editable
		if a.login.is(keystore.Officer) {
			may |= editableByOfficer
		}
	}
	if copying {
		may |= onCopy
	}
	edited := slices.Clone(attrs)
	for _, attr := range changes {
		r, err := rules.admit(&attr)
		if err != nil {
			return nil, err
		}
		if err := a.checkChange(attrs, r, attr, may); err != nil {
			return nil, err
		}
		edited.Set(attr)
	}
	_, err = measure(edited)
	return edited, err
}

func (a access) checkChange(attrs ck.Template, r rule, attr ck.Attr, may traits) error {
	if !r.has(may) {
		// Clients repeat the class and the type in the template of a copy.
		if old, _ := attrs.Get(attr.Type); may&onCopy != 0 && !r.has(material|computed) && bytes.Equal(old, attr.Value) {
			return nil
		}
		return ck.AttributeReadOnly.Errorf("%v cannot be changed", attr.Type)
	}
	if r.shape != boolean {
		return nil
	}
	class, keyType := attrs.Kind()
	switch was, now := allows(attrs, attr.Type), attr.Value[0] != 0; {
	case was == now:
	case now && (r.has(onlyToFalse) || attr.Type == ck.Derive && isOneTime(class, keyType)), !now && r.has(onlyToTrue):
		return ck.AttributeReadOnly.Errorf("%v cannot become %v", attr.Type, now)
	case now && r.has(byOfficer) && !a.login.is(keystore.Officer):
		return ck.AttributeReadOnly.Errorf("only the SO can make %v true", attr.Type)
	case now && r.has(dataUse) && class.HasSecret() && familyOf(attrs) != nil:
		return ck.AttributeReadOnly.Errorf("a key that was made only to wrap and unwrap cannot get %v", attr.Type)
	}
	return nil
}

// matches reports whether attrs has every value in the template.
func (rules ruleSet) matches(attrs, template ck.Template) bool {
	for _, wanted := range template {
		if value, ok := rules.value(attrs, wanted.Type); !ok || !bytes.Equal(value, wanted.Value) {
			return false
		}
	}
	return true
}

// nestedIn returns the template in an attribute that the rules have checked.
func nestedIn(attrs ck.Template, attribute ck.Attribute) ck.Template {
	inner, _ := ck.ParseTemplate(bytes.Clone(attrs.Bytes(attribute))) // a draft wipes what it is given
	return inner
}
