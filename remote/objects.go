package remote

import (
	"cmp"
	"crypto/rand"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// newObject starts the arguments of a call that makes objects. Its request number lets the call be
// repeated on another server, and still make them once.
func (v *view) newObject(s token.Session, call ck.Call, key ck.Handle, template ck.Template) *wire.Object {
	if s.Request == [len(s.Request)]byte{} {
		rand.Read(s.Request[:])
	}
	// There is room for a pair. After 2^29 objects the count comes round to handles that may be waiting.
	for s.Handle = 0; s.Handle == 0 || v.recipes.find(s.Handle) != nil || v.recipes.find(s.Handle+2) != nil; {
		s.Handle = ck.Handle(v.lastHandle.Add(4)&token.MaxNumber | 1)
	}
	return &wire.Object{Session: wire.NewSession(s), Mechanism: wire.NewMechanism(call), Key: uint64(key), Template: wire.NewTemplate(template)}
}

// create sends a request that makes one object. The original is for the recipe, if it asks for one.
func (v *view) create(request *wire.Request, data []byte, original ck.Handle) (ck.Handle, error) {
	made, err := v.createBy(&message{request: request, data: data}, original)
	return made[0], err
}

// createBy is create for any message, which may make two objects.
func (v *view) createBy(m *message, original ck.Handle) (handles [2]ck.Handle, err error) {
	o := m.request.Object()
	err = v.attempt(func(l *link) error {
		logouts := v.recipes.logouts.Load()
		if err := v.exchange(l, m); err != nil {
			return err
		}
		copy(handles[:], wire.Numbers[ck.Handle](m.reply.Numbers))
		v.recipes.add(&recipe{handle: handles[0], session: o.Session.Id, original: original}, l, m.reply, logouts)
		return nil
	}, ck.Handle(o.Handle), ck.Handle(o.Key))
	return handles, err
}

func (v *view) Create(s token.Session, template ck.Template) (ck.Handle, error) {
	o := v.newObject(s, ck.Call{}, 0, template)
	o.WantsRecipe = true
	return v.create(&wire.Request{Call: &wire.Request_Create{Create: o}}, nil, 0)
}

func (v *view) Copy(s token.Session, object ck.Handle, changes ck.Template) (ck.Handle, error) {
	o, original := v.newObject(s, ck.Call{}, 0, changes), object
	// A number alone may name another key later.
	o.Handle, o.WantsRecipe = uint64(object), token.OnToken(object) && object != token.Number(object)
	if parent := v.recipes.find(object); parent != nil {
		original, o.WantsRecipe = parent.original, true
	}
	return v.create(&wire.Request{Call: &wire.Request_Copy{Copy: o}}, nil, original)
}

func (v *view) GenerateKey(s token.Session, call ck.Call, template ck.Template) (ck.Handle, error) {
	return v.create(&wire.Request{Call: &wire.Request_GenerateKey{GenerateKey: v.newObject(s, call, 0, template)}}, nil, 0)
}

func (v *view) GenerateKeyPair(s token.Session, call ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	o := v.newObject(s, call, 0, public)
	o.PrivateTemplate = wire.NewTemplate(private)
	made, err := v.createBy(&message{request: &wire.Request{Call: &wire.Request_GenerateKeyPair{GenerateKeyPair: o}}}, 0)
	return made[0], made[1], err
}

func (v *view) Unwrap(s token.Session, call ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error) {
	o := v.newObject(s, call, unwrapping, template)
	return v.create(&wire.Request{Call: &wire.Request_Unwrap{Unwrap: o}}, wrapped, 0)
}

func (v *view) Derive(s token.Session, call ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error) {
	o := v.newObject(s, call, base, template)
	return v.create(&wire.Request{Call: &wire.Request_Derive{Derive: o}}, nil, 0)
}

func (v *view) Encapsulate(s token.Session, call ck.Call, public ck.Handle, out []byte, template ck.Template) (n int, key ck.Handle, err error) {
	o := v.newObject(s, call, public, template)
	o.Room = uint64(len(out))
	m := message{request: &wire.Request{Call: &wire.Request_Encapsulate{Encapsulate: o}}, read: func(data wire.Pieces) error {
		if n = data.Len(); n > len(out) {
			return errBadAnswer
		}
		data.Fill(out)
		return nil
	}}
	made, err := v.createBy(&m, 0)
	if numbers := m.reply.GetNumbers(); ck.Code(err) == ck.BufferTooSmall && len(numbers) > 0 {
		n = int(numbers[0])
	}
	return n, made[0], err
}

func (v *view) Decapsulate(s token.Session, call ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error) {
	o := v.newObject(s, call, private, template)
	return v.create(&wire.Request{Call: &wire.Request_Decapsulate{Decapsulate: o}}, ciphertext, 0)
}

func (v *view) Wrap(call ck.Call, wrapping, key ck.Handle) (wrapped []byte, err error) {
	o := &wire.Object{Mechanism: wire.NewMechanism(call), Key: uint64(wrapping), Handle: uint64(key)}
	m := message{request: &wire.Request{Call: &wire.Request_Wrap{Wrap: o}}, read: func(data wire.Pieces) error {
		wrapped = make([]byte, data.Len())
		data.Fill(wrapped)
		return nil
	}}
	err = v.attempt(func(l *link) error { return v.exchange(l, &m) }, wrapping, key)
	return wrapped, err
}

func (v *view) SetAttributes(s token.Session, object ck.Handle, changes ck.Template) error {
	o := &wire.Object{Session: wire.NewSession(s), Handle: uint64(object), Template: wire.NewTemplate(changes)}
	o.WantsRecipe = v.recipes.find(object) != nil
	m := message{request: &wire.Request{Call: &wire.Request_SetAttributes{SetAttributes: o}}}
	return v.attempt(func(l *link) error {
		return v.alter(l, object, &m, func(r *recipe) { v.recipes.update(r, m.reply) })
	})
}

// alter sends a request that changes an object, and if that succeeds, makes its recipe follow.
func (v *view) alter(l *link, object ck.Handle, m *message, follow func(*recipe)) error {
	r := v.recipes.find(object)
	if r == nil {
		return v.exchange(l, m)
	}
	return v.withRecipe(l, r, func() error {
		err := v.exchange(l, m)
		if err == nil {
			follow(r)
		} else if ck.Code(err) == ck.ObjectHandleInvalid {
			v.recipes.drop(r) // the caller takes it for gone
		}
		return err
	})
}

func (v *view) Destroy(s token.Session, object ck.Handle) error {
	o := &wire.Object{Session: wire.NewSession(s), Handle: uint64(object)}
	m, repeat := message{request: &wire.Request{Call: &wire.Request_Destroy{Destroy: o}}}, false
	return v.attempt(func(l *link) error {
		err := v.alter(l, object, &m, v.recipes.drop)
		if repeat && ck.Code(err) == ck.ObjectHandleInvalid {
			return nil // the first try did it
		}
		repeat = true
		return err
	})
}

func (v *view) Attributes(object ck.Handle, types []ck.Attribute) ([]token.Value, error) {
	template := wire.Map(types, func(a ck.Attribute) *wire.Attribute { return &wire.Attribute{Type: uint64(a)} })
	reply, err := v.call(&wire.Request{Call: &wire.Request_Attributes{Attributes: &wire.Object{Handle: uint64(object), Template: template}}}, object)
	if err != nil {
		return nil, err
	}
	if len(types) > 0 && len(reply.Attributes) != len(types) {
		return nil, errBadAnswer
	}
	return wire.Map(reply.Attributes, (*wire.Attribute).TokenValue), nil
}

func (v *view) Resolve(number ck.Handle) (ck.Handle, error) {
	reply, err := v.call(&wire.Request{Call: &wire.Request_Resolve{Resolve: &wire.Object{Handle: uint64(number)}}}, number)
	if err != nil || len(reply.Numbers) != 1 {
		return 0, cmp.Or(err, errBadAnswer)
	}
	return ck.Handle(reply.Numbers[0]), nil
}

func (v *view) Find(template ck.Template) ([]ck.Handle, error) {
	m := message{request: &wire.Request{Call: &wire.Request_Find{Find: &wire.Object{Template: wire.NewTemplate(template)}}}}
	err := v.attempt(func(l *link) error {
		if err := v.provide(l, v.recipes.missing(l, template)); err != nil {
			return err
		}
		return v.exchange(l, &m)
	})
	return wire.Numbers[ck.Handle](m.reply.GetNumbers()), err
}

var errBadAnswer = ck.DeviceError.Errorf("the server's answer does not fit the request")
