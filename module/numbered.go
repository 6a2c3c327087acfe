package module

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/token"
)

// numberedProvider shows every token through a handleTable.
type numberedProvider struct{ token.Provider }

func (p numberedProvider) Open(slot uint64) (token.Token, error) {
	view, err := p.Provider.Open(slot)
	if err != nil {
		return nil, err
	}
	return &numbered{view: view}, nil
}

// numbered is a token whose handles are those of the application. It embeds nothing, so that a new
// method cannot pass a handle on unchanged.
type numbered struct {
	view    token.Token
	handles handleTable
}

func (n *numbered) in(number ck.Handle) ck.Handle { return n.handles.whole(number, n.view) }

func (n *numbered) out(whole ck.Handle, err error) (ck.Handle, error) {
	return n.handles.number(whole), err
}

func (n *numbered) Info() (token.Info, error)               { return n.view.Info() }
func (n *numbered) Init(soPIN []byte, label string) error   { return n.view.Init(soPIN, label) }
func (n *numbered) InitPIN(pin []byte) error                { return n.view.InitPIN(pin) }
func (n *numbered) SetPIN(oldPIN, newPIN []byte) error      { return n.view.SetPIN(oldPIN, newPIN) }
func (n *numbered) SetWrapping(policy token.Wrapping) error { return n.view.SetWrapping(policy) }
func (n *numbered) Login(user ck.User, pin []byte) error    { return n.view.Login(user, pin) }
func (n *numbered) Logout() error                           { return n.view.Logout() }
func (n *numbered) User() (ck.User, bool)                   { return n.view.User() }
func (n *numbered) EndSession(id uint64) error              { return n.view.EndSession(id) }
func (n *numbered) Close() error                            { return n.view.Close() }

func (n *numbered) Resolve(number ck.Handle) (ck.Handle, error) {
	return n.out(n.view.Resolve(n.in(number)))
}

func (n *numbered) Create(s token.Session, template ck.Template) (ck.Handle, error) {
	return n.out(n.view.Create(s, template))
}

func (n *numbered) Copy(s token.Session, object ck.Handle, changes ck.Template) (ck.Handle, error) {
	return n.out(n.view.Copy(s, n.in(object), changes))
}

func (n *numbered) SetAttributes(s token.Session, object ck.Handle, changes ck.Template) error {
	return n.view.SetAttributes(s, n.in(object), changes)
}

func (n *numbered) Destroy(s token.Session, object ck.Handle) error {
	err := n.view.Destroy(s, n.in(object))
	if err == nil {
		n.handles.forget(object)
	}
	return err
}

func (n *numbered) Attributes(object ck.Handle, types []ck.Attribute) ([]token.Value, error) {
	return n.view.Attributes(n.in(object), types)
}

func (n *numbered) Find(template ck.Template) ([]ck.Handle, error) {
	found, err := n.view.Find(template)
	for i, whole := range found {
		found[i] = n.handles.number(whole)
	}
	return found, err
}

func (n *numbered) GenerateKey(s token.Session, c ck.Call, template ck.Template) (ck.Handle, error) {
	return n.out(n.view.GenerateKey(s, c, template))
}

func (n *numbered) GenerateKeyPair(s token.Session, c ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	publicKey, privateKey, err = n.view.GenerateKeyPair(s, c, public, private)
	return n.handles.number(publicKey), n.handles.number(privateKey), err
}

func (n *numbered) Wrap(c ck.Call, wrapping, key ck.Handle) ([]byte, error) {
	return n.view.Wrap(c, n.in(wrapping), n.in(key))
}

func (n *numbered) Unwrap(s token.Session, c ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error) {
	return n.out(n.view.Unwrap(s, c, n.in(unwrapping), wrapped, template))
}

func (n *numbered) Derive(s token.Session, c ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error) {
	return n.out(n.view.Derive(s, c, n.in(base), template))
}

func (n *numbered) Encapsulate(s token.Session, c ck.Call, public ck.Handle, out []byte, template ck.Template) (int, ck.Handle, error) {
	size, key, err := n.view.Encapsulate(s, c, n.in(public), out, template)
	return size, n.handles.number(key), err
}

func (n *numbered) Decapsulate(s token.Session, c ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error) {
	return n.out(n.view.Decapsulate(s, c, n.in(private), ciphertext, template))
}

func (n *numbered) RunBatch(call *token.Batch) error {
	whole := *call
	whole.Keys, whole.Wrapping = make([]ck.Handle, len(call.Keys)), n.in(call.Wrapping)
	for i, key := range call.Keys {
		whole.Keys[i] = n.in(key)
	}
	return n.view.RunBatch(&whole)
}

func (n *numbered) NewOperation() token.Operation { return numberedOperation{n.view.NewOperation(), n} }

type numberedOperation struct {
	token.Operation
	view *numbered
}

func (o numberedOperation) Begin(use mechanisms.Use, c ck.Call, key ck.Handle) error {
	return o.Operation.Begin(use, c, o.view.in(key))
}

func (o numberedOperation) DigestKey(key ck.Handle) error {
	return o.Operation.DigestKey(o.view.in(key))
}
