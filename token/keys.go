package token

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// withDraft runs a call on a private copy of its template. The call erases its own traces, and only
// around what touches a secret, since erasing makes every allocation slow.
func withDraft(v *View, template ck.Template, call func(access, *draft) (ck.Handle, error)) (ck.Handle, error) {
	d, err := newDraft(template)
	if err != nil {
		return 0, err
	}
	defer d.wipe()
	return within(v, func(a access) (ck.Handle, error) { return call(a, d) })
}

// fromKey is withDraft for a call that makes a key with the help of another, which it pins for a use.
func (v *View) fromKey(s Session, use mechanisms.Use, id ck.Mechanism, handle ck.Handle, template ck.Template,
	call func(access, *draft, *mechanisms.Mechanism, *object, *mechanisms.Key) (ck.Handle, error),
) (ck.Handle, error) {
	m, err := mechanismTo(use, id)
	if err != nil {
		return 0, err
	}
	return withDraft(v, template, func(a access, d *draft) (ck.Handle, error) {
		if err := a.mayHold(s, d.Template); err != nil {
			return 0, err
		}
		o, key, err := a.pinKey(handle, use, m.ID)
		if err != nil {
			return 0, err
		}
		defer key.unpin()
		return call(a, d, m, o, key.Key)
	})
}

// create finishes and stores the drafts of one object, or of a public and a private key.
func (a access) create(s Session, from origin, drafts ...*draft) ([]ck.Handle, error) {
	family := assignRole(drafts)
	objects := make([]ck.Template, len(drafts))
	for i, d := range drafts {
		if err := a.finish(d, from); err != nil {
			return nil, err
		}
		if err := a.mayHold(s, d.Template); err != nil {
			return nil, err
		}
		d.Set(family...)
		objects[i] = d.Template
	}
	if from.commit != nil {
		if err := from.commit(); err != nil {
			return nil, err
		}
	}
	event := a.event(from.action)
	if from.action != importAction {
		event.Detail = from.mechanism.String()
	}
	var born ancestry
	if family != nil {
		born.kin = new(sessionFamily)
	}
	return a.add(s, event, born, objects...)
}

func (a access) createOne(s Session, from origin, d *draft) (ck.Handle, error) {
	handles, err := a.create(s, from, d)
	if err != nil {
		return 0, err
	}
	return handles[0], nil
}

const importAction = "import"

// Create implements Token.
func (v *View) Create(s Session, template ck.Template) (ck.Handle, error) {
	return withDraft(v, template, func(a access, d *draft) (ck.Handle, error) {
		if err := a.mayHold(s, d.Template); err != nil {
			return 0, err
		}
		if _, err := rulesFor(d.Template); err != nil {
			return 0, err
		}
		if class, _ := d.Kind(); isKey(class) {
			if err := erase.Error(func() error { return catalog.All.CompleteKey(&d.Template) }); err != nil {
				return 0, err
			}
		}
		return a.createOne(s, origin{action: importAction}, d)
	})
}

// mechanismFor looks up the mechanism of a call that makes keys, and refuses early what it could
// not store afterwards.
func (a access) mechanismFor(s Session, call ck.Call, drafts ...*draft) (*mechanisms.Mechanism, error) {
	m, err := catalog.All.Mechanism(call.Mechanism)
	for _, d := range drafts {
		if err == nil {
			err = a.mayHold(s, d.Template)
		}
	}
	return m, err
}

// GenerateKey implements Token.
func (v *View) GenerateKey(s Session, call ck.Call, template ck.Template) (ck.Handle, error) {
	return withDraft(v, template, func(a access, d *draft) (ck.Handle, error) {
		m, err := a.mechanismFor(s, call, d)
		if err != nil {
			return 0, err
		}
		if err := m.GenerateKey(call.Param, &d.Template); err != nil {
			return 0, err
		}
		return a.createOne(s, origin{action: "generate", mechanism: m.ID, generated: true}, d)
	})
}

// GenerateKeyPair implements Token.
func (v *View) GenerateKeyPair(s Session, call ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	outer, err := newDraft(public)
	if err != nil {
		return 0, 0, err
	}
	defer outer.wipe()
	privateKey, err = withDraft(v, private, func(a access, inner *draft) (ck.Handle, error) {
		m, err := a.mechanismFor(s, call, outer, inner)
		if err != nil {
			return 0, err
		}
		if err := erase.Error(func() error { return m.GenerateKeyPair(call.Param, &outer.Template, &inner.Template) }); err != nil {
			return 0, err
		}
		handles, err := a.create(s, origin{action: "generate", mechanism: m.ID, generated: true}, outer, inner)
		if err != nil {
			return 0, err
		}
		publicKey = handles[0]
		return handles[1], nil
	})
	return publicKey, privateKey, err
}
