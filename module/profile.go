package module

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/token"
)

// lookUpProfiles turns the settings' names of profiles into the profiles, by token label.
func lookUpProfiles(names map[string]string) (map[string]vendorProfile, error) {
	byLabel := map[string]vendorProfile{}
	for label, name := range names {
		p, ok := profiles[name]
		if !ok {
			return nil, ck.GeneralError.Errorf("the settings of token %q: there is no vendor profile %q; there are %v", label, name, slices.Sorted(maps.Keys(profiles)))
		}
		byLabel[label] = p
	}
	return byLabel, nil
}

// profiledProvider shows some tokens under other vendors' numbers. What is stored, and what a
// server sees, keeps ours.
type profiledProvider struct {
	token.Provider
	byLabel map[string]vendorProfile
}

func (p profiledProvider) Open(slot uint64) (token.Token, error) {
	view, err := p.Provider.Open(slot)
	if err != nil || len(p.byLabel) == 0 {
		return view, err
	}
	// A token that cannot be read has no label, and says why on its next call.
	info, _ := view.Info()
	if profile, ok := p.byLabel[info.Label]; ok {
		return &profiled{view, view, profile}, nil
	}
	return view, nil
}

// profiled is a token under a profile. It passes on only the calls that name no mechanism and no key
// type, so it stops being a token.Token when that gains a call which it does not translate.
type profiled struct {
	token.Neutral
	ours    token.Token
	profile vendorProfile
}

// profileOf returns a token's profile, which for most is the zero one.
func profileOf(view token.Token) vendorProfile {
	if p, ok := view.(*profiled); ok {
		return p.profile
	}
	return vendorProfile{}
}

// translate rewrites an attribute that holds key types or mechanisms, into new memory.
func translate(a ck.Attr, keyType func(ck.KeyType) ck.KeyType, mechanism func(ck.Mechanism) ck.Mechanism) ck.Attr {
	switch a.Type {
	case ck.KeyTypeAttr:
		a.Value = renumber(a.Value, keyType)
	case ck.KeyGenMechanism, ck.AllowedMechanisms:
		a.Value = renumber(a.Value, mechanism)
	}
	return a
}

func renumber[T ~uint64](numbers []byte, change func(T) T) []byte {
	numbers = slices.Clone(numbers)
	for rest := numbers; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, uint64(change(T(binary.LittleEndian.Uint64(rest)))))
	}
	return numbers
}

func (p *profiled) template(theirs ck.Template) ck.Template {
	ours := make(ck.Template, len(theirs))
	for i, a := range theirs {
		ours[i] = translate(a, p.profile.KeyTypes.Ours, p.profile.Mechanisms.Ours)
	}
	return ours
}

func (p *profiled) call(c ck.Call) ck.Call {
	c.Mechanism = p.profile.Mechanisms.Ours(c.Mechanism)
	return c
}

func (p *profiled) Attributes(object ck.Handle, types []ck.Attribute) ([]token.Value, error) {
	values, err := p.ours.Attributes(object, types)
	values = slices.Clone(values)
	for i, v := range values {
		values[i].Attr = translate(v.Attr, p.profile.KeyTypes.Theirs, p.profile.Mechanisms.Theirs)
	}
	return values, err
}

func (p *profiled) Create(s token.Session, template ck.Template) (ck.Handle, error) {
	return p.ours.Create(s, p.template(template))
}

func (p *profiled) Copy(s token.Session, object ck.Handle, changes ck.Template) (ck.Handle, error) {
	return p.ours.Copy(s, object, p.template(changes))
}

func (p *profiled) SetAttributes(s token.Session, object ck.Handle, changes ck.Template) error {
	return p.ours.SetAttributes(s, object, p.template(changes))
}

func (p *profiled) Find(template ck.Template) ([]ck.Handle, error) {
	return p.ours.Find(p.template(template))
}

func (p *profiled) GenerateKey(s token.Session, c ck.Call, template ck.Template) (ck.Handle, error) {
	return p.ours.GenerateKey(s, p.call(c), p.template(template))
}

func (p *profiled) GenerateKeyPair(s token.Session, c ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	return p.ours.GenerateKeyPair(s, p.call(c), p.template(public), p.template(private))
}

func (p *profiled) Wrap(c ck.Call, wrapping, key ck.Handle) ([]byte, error) {
	return p.ours.Wrap(p.call(c), wrapping, key)
}

func (p *profiled) Unwrap(s token.Session, c ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error) {
	return p.ours.Unwrap(s, p.call(c), unwrapping, wrapped, p.template(template))
}

func (p *profiled) Derive(s token.Session, c ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error) {
	return p.ours.Derive(s, p.call(c), base, p.template(template))
}

func (p *profiled) Encapsulate(s token.Session, c ck.Call, public ck.Handle, out []byte, template ck.Template) (int, ck.Handle, error) {
	return p.ours.Encapsulate(s, p.call(c), public, out, p.template(template))
}

func (p *profiled) Decapsulate(s token.Session, c ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error) {
	return p.ours.Decapsulate(s, p.call(c), private, ciphertext, p.template(template))
}

func (p *profiled) NewOperation() token.Operation {
	return profiledOperation{p.ours.NewOperation(), p}
}

// RunBatch has nothing to translate: a batch is named by the vendor interface's own operations.
func (p *profiled) RunBatch(call *token.Batch) error { return p.ours.RunBatch(call) }

type profiledOperation struct {
	token.Operation
	view *profiled
}

func (o profiledOperation) Begin(use mechanisms.Use, c ck.Call, key ck.Handle) error {
	return o.Operation.Begin(use, o.view.call(c), key)
}
