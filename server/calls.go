package server

import (
	"errors"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// serve makes the token call that a request stands for. The token checks it as it would a local one.
func (r *request) serve(reply *wire.Reply) (err error) {
	st := r.stream
	defer st.server.survive(&err)
	defer clear(r.Data)
	if st.ctx.Err() != nil {
		return ck.FunctionCanceled
	}
	switch r.Call.(type) {
	case *wire.Request_Hello:
		if r.GetHello().WholeHandles {
			st.client.wholeHandles.Store(true)
		}
		reply.Welcome = st.welcome()
		return nil
	case *wire.Request_Slots:
		reply.Numbers, err = st.tenant.tokens.Slots()
		return err
	case *wire.Request_CloseView:
		return st.client.closeView(r.View)
	}
	v, err := st.client.view(r.View, r.Slot)
	if err != nil {
		return err
	}
	if step := r.GetStep(); step != nil {
		return r.step(v, step, reply)
	}
	defer v.settle() // a logout, a login and many other calls destroy session objects
	return r.serveView(v, reply)
}

func (st *stream) welcome() *wire.Welcome {
	welcome := &wire.Welcome{
		RequestLimit: uint64(st.client.requestLimit), Join: []byte(st.client.secret),
		Problem: strings.ToValidUTF8(status.Convert(st.server.Health()).Message(), "?"),
	}
	if party := st.server.own.Last(); party != nil {
		welcome.CertificateEnds = party.Ends().Unix()
	}
	return welcome
}

func (r *request) serveView(v *view, reply *wire.Reply) error {
	switch call := r.Call.(type) {
	case *wire.Request_Info:
		info, err := v.Info()
		reply.Info = &wire.Info{
			Label: []byte(info.Label), Serial: info.Serial, Flags: uint64(info.Flags), Objects: info.Objects, Wrapping: string(info.Wrapping),
		}
		return err
	case *wire.Request_Init:
		soPIN, label := call.Init.SoPin, string(call.Init.Label)
		return r.withPIN("init", ck.UserSO, func() error { return r.stream.tenant.initToken(v, soPIN, label) }, soPIN)
	case *wire.Request_InitPin:
		return r.withPIN("init-pin", ck.UserNormal, func() error { return v.InitPIN(call.InitPin.Pin) }, call.InitPin.Pin)
	case *wire.Request_SetPin:
		oldPIN, newPIN := call.SetPin.Pin, call.SetPin.NewPin
		user, _ := v.User()
		return v.withTicket(reply, r.withPIN("set-pin", user, func() error { return v.SetPIN(oldPIN, newPIN) }, oldPIN, newPIN))
	case *wire.Request_Login:
		return v.withTicket(reply, r.withPIN("login", ck.User(call.Login.User), func() error { return v.login(call.Login) }, call.Login.Pin))
	case *wire.Request_SetWrapping:
		return v.SetWrapping(token.Wrapping(call.SetWrapping))
	case *wire.Request_Logout:
		return v.Logout()
	case *wire.Request_User:
		if user, loggedIn := v.User(); loggedIn {
			reply.Numbers = []uint64{uint64(user)}
		}
		return nil
	case *wire.Request_EndSession:
		return v.EndSession(call.EndSession.Id)
	}
	return r.serveObject(v, reply)
}

// withPIN is the server's, and wipes the call's PINs.
func (r *request) withPIN(name string, user ck.User, call func() error, pins ...[]byte) error {
	st := r.stream
	err := st.server.withPIN(st.tenant, st.conn.who(), r.Slot, name, user, call)
	for _, pin := range pins {
		clear(pin)
	}
	return err
}

func (v *view) login(login *wire.PIN) error {
	if login.Resume {
		return v.Resume(ck.User(login.User), login.Pin, login.Ticket)
	}
	return v.Login(ck.User(login.User), login.Pin)
}

// withTicket adds the login's ticket to the reply of a call that has succeeded.
func (v *view) withTicket(reply *wire.Reply, err error) error {
	if err == nil {
		reply.Ticket = v.Ticket()
		reply.Incarnation, _ = v.Incarnation() // the login stands, and without the name its client only forgets less
	}
	return err
}

// maxCapsule is longer than the ciphertext of any KEM.
const maxCapsule = 2 << 10

func (r *request) serveObject(v *view, reply *wire.Reply) (err error) {
	o := r.Object()
	session, mechanism, template := o.GetSession().Session(), o.GetMechanism().Call(), wire.Template(o.GetTemplate())
	handle, key := ck.Handle(o.GetHandle()), ck.Handle(o.GetKey())
	private := wire.Template(o.GetPrivateTemplate())
	defer wipe(template, private)

	var handles []ck.Handle
	makeOne := func(create func() (ck.Handle, error)) {
		handles, err = v.grow(session, r.size, func() ([]ck.Handle, error) {
			made, err := create()
			return []ck.Handle{made}, err
		})
	}
	switch r.Call.(type) {
	case *wire.Request_Create:
		makeOne(func() (ck.Handle, error) { return v.Create(session, template) })
	case *wire.Request_Copy:
		makeOne(func() (ck.Handle, error) { return v.Copy(session, handle, template) })
	case *wire.Request_Recreate:
		makeOne(func() (ck.Handle, error) { return v.recreate(r.GetRecreate()) })
	case *wire.Request_GenerateKey:
		makeOne(func() (ck.Handle, error) { return v.GenerateKey(session, mechanism, template) })
	case *wire.Request_Unwrap:
		makeOne(func() (ck.Handle, error) { return v.Unwrap(session, mechanism, key, r.Data, template) })
	case *wire.Request_Derive:
		makeOne(func() (ck.Handle, error) { return v.Derive(session, mechanism, key, template) })
	case *wire.Request_Encapsulate:
		var n int
		out := make([]byte, min(o.GetRoom(), maxCapsule))
		makeOne(func() (made ck.Handle, err error) {
			n, made, err = v.Encapsulate(session, mechanism, key, out, template)
			return made, err
		})
		if ck.Code(err) == ck.BufferTooSmall {
			reply.Numbers = []uint64{uint64(n)}
			return err
		}
		reply.Data = out[:n]
	case *wire.Request_Decapsulate:
		makeOne(func() (ck.Handle, error) { return v.Decapsulate(session, mechanism, key, r.Data, template) })
	case *wire.Request_GenerateKeyPair:
		handles, err = v.grow(session, r.size, func() ([]ck.Handle, error) {
			publicKey, privateKey, err := v.GenerateKeyPair(session, mechanism, template, private)
			return []ck.Handle{publicKey, privateKey}, err
		})
	case *wire.Request_SetAttributes:
		_, err = v.grow(session, r.size, func() ([]ck.Handle, error) { return nil, v.SetAttributes(session, handle, template) })
	case *wire.Request_Destroy:
		err = v.Destroy(session, handle)
	case *wire.Request_Attributes:
		var values []token.Value
		values, err = v.Attributes(handle, wire.Map(template, func(a ck.Attr) ck.Attribute { return a.Type }))
		reply.Attributes = wire.Map(values, wire.NewAttribute)
	case *wire.Request_Find:
		handles, err = v.Find(template)
	case *wire.Request_Resolve:
		handle, err = v.Resolve(handle)
		handles = []ck.Handle{handle}
	case *wire.Request_Wrap:
		reply.Data, err = v.Wrap(mechanism, key, handle)
	default:
		err = ck.FunctionNotSupported.Errorf("the server does not know this call")
	}
	if err == nil && (o.GetWantsRecipe() || r.GetRecreate() != nil) {
		v.addRecipe(reply, append(handles, handle)[0], r.GetCreate() != nil)
	}
	if !r.stream.client.wholeHandles.Load() {
		handles = wire.Map(handles, token.Number)
	}
	if reply.Numbers = wire.Numbers[uint64](handles); errors.Is(err, token.ErrStorage) {
		r.stream.tenant.meters.refuse(refusedStorage)
	}
	return err
}

func wipe(templates ...ck.Template) {
	for _, template := range templates {
		for _, attr := range template {
			clear(attr.Value)
		}
	}
}
