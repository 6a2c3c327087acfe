package server

import (
	"cmp"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// A lightToken is a light client's view of a token, under its tenant's quotas. It passes on only the
// neutral calls, so it stops being a token.Token when that gains a call which it does not charge for.
type lightToken struct {
	token.Neutral
	view    *view
	client  *lightClient
	journal *tokenJournal
}

func (t *lightToken) withPIN(name string, user ck.User, call func() error) error {
	c := t.client
	defer t.view.settle()
	return c.server.withPIN(c.tenant, c.who, t.view.slot, name, user, call)
}

func (t *lightToken) Init(soPIN []byte, label string) error {
	return t.withPIN("init", ck.UserSO, func() error { return t.client.tenant.initToken(t.view, soPIN, label) })
}

func (t *lightToken) InitPIN(pin []byte) error {
	return t.withPIN("init-pin", ck.UserNormal, func() error { return t.view.InitPIN(pin) })
}

func (t *lightToken) SetPIN(oldPIN, newPIN []byte) error {
	user, _ := t.view.User()
	return t.keepLogin(newPIN, t.withPIN("set-pin", user, func() error { return t.view.SetPIN(oldPIN, newPIN) }))
}

func (t *lightToken) Login(user ck.User, pin []byte) error {
	err := t.withPIN("login", user, func() error { return t.view.Login(user, pin) })
	if user == ck.UserCheckPIN {
		return err
	}
	return t.keepLogin(pin, err)
}

func (t *lightToken) keepLogin(pin []byte, err error) error {
	if err == nil {
		t.journal.noteLogin(t.view, pin)
	}
	return err
}

func (t *lightToken) Logout() error {
	defer t.view.settle()
	defer t.client.Trim(true)
	defer t.journal.noteLogin(t.view, nil)
	return t.view.Logout()
}

func (t *lightToken) EndSession(id uint64) error {
	defer t.view.settle()
	t.client.EndSession(id)
	if t.journal.endSession(id) {
		t.client.Give(stateOverhead)
	}
	return t.view.EndSession(id)
}

func (t *lightToken) Close() error { return t.view.close() }

func (t *lightToken) Destroy(s token.Session, object ck.Handle) error {
	defer t.view.settle()
	err := t.view.Destroy(s, object)
	if err == nil {
		t.journal.forgetObject(object)
	}
	return err
}

func (t *lightToken) Resolve(number ck.Handle) (ck.Handle, error) {
	if whole := t.journal.whole(number); whole != 0 {
		return whole, nil
	}
	whole, err := t.view.Resolve(number)
	t.journal.noteHandles(whole)
	return whole, err
}

func (t *lightToken) Find(template ck.Template) ([]ck.Handle, error) {
	found, err := t.view.Find(template)
	t.journal.noteHandles(found...)
	return found, err
}

func (t *lightToken) Attributes(object ck.Handle, types []ck.Attribute) ([]token.Value, error) {
	return t.view.Attributes(object, types)
}

// grow runs a call that makes or changes objects. What describes them must fit a request, as over gRPC.
func (t *lightToken) grow(s token.Session, size int, call func(token.Session) ([]ck.Handle, error)) ([]ck.Handle, error) {
	tenant := t.client.tenant
	if limit := int(tenant.quota.Load().RequestKiB) << 10; size > limit {
		tenant.meters.refuse(refusedSize)
		return nil, ck.DataLenRange.Errorf("the object has %d bytes, and the limit for tenant %s is %d", size, tenant.name, limit)
	}
	s.Handle = t.journal.nextHandle()
	made, err := t.view.grow(s, size, func() ([]ck.Handle, error) { return call(s) })
	if err != nil {
		return nil, err
	}
	t.journal.noteHandles(made...)
	return made, nil
}

func sizeOf(template ck.Template) (size int) {
	for _, attr := range template {
		size += len(attr.Value)
	}
	return size
}

func (t *lightToken) makeOne(s token.Session, size int, create func(token.Session) (ck.Handle, error)) (ck.Handle, error) {
	made, err := t.grow(s, size, func(s token.Session) ([]ck.Handle, error) {
		handle, err := create(s)
		return []ck.Handle{handle}, err
	})
	return append(made, 0)[0], err
}

// keepRecipe lets the next server make a session object again, if it is one that can have a recipe.
func (t *lightToken) keepRecipe(session uint64, object, original ck.Handle) {
	var reply wire.Reply
	t.view.addRecipe(&reply, object, original == 0)
	t.journal.noteObject(t.view, &wire.Recreate{
		Session: wire.NewSession(token.Session{ID: session, Handle: object}),
		Recipe:  reply.Recipe, Incarnation: reply.Incarnation, Original: uint64(original),
	})
}

func (t *lightToken) Create(s token.Session, template ck.Template) (ck.Handle, error) {
	made, err := t.makeOne(s, sizeOf(template), func(s token.Session) (ck.Handle, error) { return t.view.Create(s, template) })
	if err == nil {
		t.keepRecipe(s.ID, made, 0)
	}
	return made, err
}

func (t *lightToken) Copy(s token.Session, object ck.Handle, changes ck.Template) (ck.Handle, error) {
	made, err := t.makeOne(s, sizeOf(changes), func(s token.Session) (ck.Handle, error) { return t.view.Copy(s, object, changes) })
	if err == nil && token.OnToken(object) {
		t.keepRecipe(s.ID, made, object)
	}
	return made, err
}

func (t *lightToken) SetAttributes(s token.Session, object ck.Handle, changes ck.Template) error {
	_, err := t.grow(s, sizeOf(changes), func(s token.Session) ([]ck.Handle, error) { return nil, t.view.SetAttributes(s, object, changes) })
	if o, kept := t.journal.object(object); err == nil && kept {
		t.keepRecipe(o.session, object, o.original)
	}
	return err
}

func (t *lightToken) GenerateKey(s token.Session, c ck.Call, template ck.Template) (ck.Handle, error) {
	return t.makeOne(s, sizeOf(template), func(s token.Session) (ck.Handle, error) { return t.view.GenerateKey(s, c, template) })
}

func (t *lightToken) GenerateKeyPair(s token.Session, c ck.Call, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	made, err := t.grow(s, sizeOf(public)+sizeOf(private), func(s token.Session) ([]ck.Handle, error) {
		publicKey, privateKey, err := t.view.GenerateKeyPair(s, c, public, private)
		return []ck.Handle{publicKey, privateKey}, err
	})
	if err != nil {
		return 0, 0, err
	}
	return made[0], made[1], nil
}

func (t *lightToken) Wrap(c ck.Call, wrapping, key ck.Handle) ([]byte, error) {
	return t.view.Wrap(c, wrapping, key)
}

func (t *lightToken) Unwrap(s token.Session, c ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error) {
	return t.makeOne(s, len(wrapped)+sizeOf(template), func(s token.Session) (ck.Handle, error) {
		return t.view.Unwrap(s, c, unwrapping, wrapped, template)
	})
}

func (t *lightToken) Derive(s token.Session, c ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error) {
	return t.makeOne(s, len(c.Param)+sizeOf(template), func(s token.Session) (ck.Handle, error) { return t.view.Derive(s, c, base, template) })
}

func (t *lightToken) Encapsulate(s token.Session, c ck.Call, public ck.Handle, out []byte, template ck.Template) (n int, key ck.Handle, err error) {
	key, err = t.makeOne(s, sizeOf(template), func(s token.Session) (key ck.Handle, err error) {
		n, key, err = t.view.Encapsulate(s, c, public, out, template)
		return key, err
	})
	return n, key, err
}

func (t *lightToken) Decapsulate(s token.Session, c ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error) {
	return t.makeOne(s, sizeOf(template), func(s token.Session) (ck.Handle, error) {
		return t.view.Decapsulate(s, c, private, ciphertext, template)
	})
}

// RunBatch leaves zeros for a failed item, since a large output may lie where an earlier one did.
func (t *lightToken) RunBatch(call *token.Batch) error {
	if err := t.view.RunBatch(call); err != nil {
		return err
	}
	t.client.tenant.meters.items.Add(float64(call.Items))
	for i, failures := 0, scheduler.Failures(call.Status); failures > 0 && i < call.Items; i++ {
		for c := 0; call.Status[i] != batch.OK && c < len(call.Out); c++ {
			clear(call.Out[c].At(i))
		}
	}
	return nil
}

func (t *lightToken) NewOperation() token.Operation {
	return &lightOperation{operation: &operation{localOperation: t.view.NewOperation().(localOperation), account: t.view.account}, token: t}
}

// A lightOperation is charged from its first use, and for the input that it keeps. Its session's lock orders its calls.
type lightOperation struct {
	*operation
	token *lightToken
	paid  bool
}

func (op *lightOperation) Begin(use mechanisms.Use, c ck.Call, key ck.Handle) error {
	if op.paid = op.paid || op.account.Take(stateOverhead); !op.paid {
		return op.account.tenant.noMemory()
	}
	err := op.operation.Begin(use, c, key)
	return cmp.Or(op.settle(), err)
}

func (op *lightOperation) Update(out, in []byte) (int, error) {
	n, err := op.operation.Update(out, in)
	return n, cmp.Or(op.settle(), err)
}

func (op *lightOperation) Authenticate(pin []byte) error {
	return op.token.withPIN("authenticate", ck.UserNormal, func() error { return op.operation.Authenticate(pin) })
}

func (op *lightOperation) End() {
	op.operation.End()
	_ = op.settle() // it holds nothing now
}

func (op *lightOperation) Close() {
	if op.paid {
		op.close()
	} else {
		op.operation.Close()
	}
}
