package server

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

var inSession = ck.Token.Bool(false)

// made returns the object that a call has made.
func (u user) made(handle ck.Handle, err error) ck.Handle {
	u.t.Helper()
	check(u.t, err)
	return handle
}

func (u user) copy(original ck.Handle, changes ...ck.Attr) ck.Handle {
	u.t.Helper()
	return u.made(u.Copy(readWrite, original, append(changes, inSession)))
}

func (u user) copyPair(key keyPair, changes ...ck.Attr) keyPair {
	u.t.Helper()
	key.private = u.copy(key.private, changes...)
	return key
}

// describe returns an object's attributes, but for the one that each new object has of its own.
func (u user) describe(handle ck.Handle) ck.Template {
	u.t.Helper()
	return slices.DeleteFunc(u.attributes(handle), func(a ck.Attr) bool { return a.Type == ck.UniqueID })
}

func (u user) wantSame(handle ck.Handle, want ck.Template) {
	u.t.Helper()
	if got := u.describe(handle); !bytes.Equal(got.Flatten(), want.Flatten()) {
		u.t.Errorf("object %d is\n%v, and was\n%v", handle, got, want)
	}
}

func (u user) wantGone(handles ...ck.Handle) {
	u.t.Helper()
	for _, handle := range handles {
		wantError(u.t, failure(u.Attributes(handle, nil)), ck.ObjectHandleInvalid, "")
	}
}

func (u user) secretKey(attrs ...ck.Attr) ck.Handle {
	u.t.Helper()
	return u.made(u.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, append(attrs, ck.Token.Bool(true))))
}

func (u user) certificate(session token.Session, attrs ...ck.Attr) ck.Handle {
	u.t.Helper()
	return u.made(u.Create(session, append(attrs, ck.Ulong(ck.ClassAttr, ck.ClassCertificate),
		ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509), ck.Subject.Text("0\x00"), ck.Value.Text("0\x00"))))
}

func TestEveryCallFindsASessionCopyAfterARestart(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key := alice.generate("key")
	readable := alice.secretKey(ck.Sensitive.Bool(false), ck.Extractable.Bool(true))
	wrapper := alice.secretKey(ck.Wrap.Bool(true), ck.Unwrap.Bool(true))
	_, master, _ := alice.sm9Keys(ck.SM9SignMasterKeyPairGen)
	wrapping := ck.Call{Mechanism: ck.SM4KeyWrapKWP}
	wrapped, err := alice.Wrap(wrapping, wrapper, readable)
	check(t, err)
	pair, secret, wraps, derives := alice.copyPair(key, ck.Label.Text("copy")), alice.copy(readable), alice.copy(wrapper), alice.copy(master)
	for name, call := range map[string]func() error{
		"sign":  func() error { return alice.sign(pair) },
		"batch": func() error { return alice.signBatch(pair, 3) },
		"read":  func() error { return failure(alice.Attributes(secret, []ck.Attribute{ck.Value})) },
		"set":   func() error { return alice.SetAttributes(readWrite, secret, ck.Template{ck.ID.Text("1")}) },
		"copy":  func() error { return failure(alice.Copy(readWrite, secret, nil)) },
		"wrap":  func() error { return failure(alice.Wrap(wrapping, wraps, secret)) },
		"derive": func() error {
			return failure(alice.Derive(readWrite, ck.Call{Mechanism: ck.SM9Extract, Param: sm9Identity}, derives, nil))
		},
		"unwrap": func() error {
			kind := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM4)}
			return failure(alice.Unwrap(readWrite, wrapping, wraps, wrapped, kind))
		},
		"digest": func() error {
			op := alice.NewOperation()
			return errors.Join(op.Begin(mechanisms.Digest, ck.Call{Mechanism: ck.SM3}, 0), op.DigestKey(secret))
		},
		"generate under it": func() error {
			operation, err := catalog.All.BatchNamed("sm2-generate-sm4-kwp")
			call := (&goods{operation: operation}).call(0, 1)
			call.Wrapping = wraps
			return errors.Join(err, alice.RunBatch(call))
		},
		"find": func() error {
			if found := alice.find(ck.Label.Text("copy")); !slices.Equal(found, []ck.Handle{pair.private}) {
				return fmt.Errorf("found %v", found)
			}
			return nil
		},
	} {
		server = site.restart(server)
		if err := call(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	site.restart(server)
	check(t, alice.Destroy(readWrite, secret))
	alice.wantGone(secret)
}

func TestACopyComesBackAsItWasOrStricter(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	original := alice.secretKey(ck.Sensitive.Bool(false), ck.Extractable.Bool(true), ck.Decrypt.Bool(false), ck.Private.Bool(false))
	hardened := alice.secretKey(ck.Sensitive.Bool(false), ck.Extractable.Bool(true))
	changed, loose := alice.copy(original, ck.Private.Bool(true)), alice.copy(hardened)
	check(t, alice.SetAttributes(readWrite, changed, ck.Template{ck.Sensitive.Bool(true), ck.Encrypt.Bool(false)}))
	second := alice.copy(changed, ck.Modifiable.Bool(false))
	check(t, alice.SetAttributes(readWrite, changed, ck.Template{ck.Extractable.Bool(false), ck.Copyable.Bool(false)}))
	check(t, alice.SetAttributes(readWrite, original, ck.Template{ck.Decrypt.Bool(true), ck.Label.Text("renamed")}))
	check(t, alice.SetAttributes(readWrite, hardened, ck.Template{ck.Sensitive.Bool(true)}))
	want := map[ck.Handle]ck.Template{changed: alice.describe(changed), second: alice.describe(second), loose: alice.describe(loose)}
	stricter := want[loose]
	stricter.Set(ck.Sensitive.Bool(true))
	for range 2 {
		server = site.restart(server)
		for handle, attrs := range want {
			alice.wantSame(handle, attrs)
		}
	}
}

func TestImportedPublicKeysAndCertificatesComeBack(t *testing.T) {
	site, server, owner := serveAlice(t, Config{})
	visitor := site.visit("alice", server.address)
	want := map[ck.Handle]ck.Template{visitor.certificate(readWrite, ck.Label.Text("certificate")): nil}
	p256 := ck.ECParams.Text("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")
	for mechanism, template := range map[ck.Mechanism]ck.Template{
		ck.SM2KeyPairGen: nil, ck.ECKeyPairGen: {p256}, ck.ECEdwardsKeyPairGen: {ck.ECParams.Text("\x06\x03\x2b\x65\x70")},
		ck.RSAPKCSKeyPairGen: {ck.Ulong(ck.ModulusBits, 2048)}, ck.SM9SignMasterKeyPairGen: nil, ck.SM9EncMasterKeyPairGen: nil,
	} {
		public, _ := owner.generatePair(mechanism, template, nil)
		needed := []ck.Attribute{ck.ClassAttr, ck.KeyTypeAttr, ck.ECParams, ck.ECPoint, ck.Modulus, ck.PublicExponent, ck.Value}
		imported, err := visitor.Create(readWrite, slices.DeleteFunc(owner.describe(public), func(a ck.Attr) bool { return !slices.Contains(needed, a.Type) }))
		check(t, errors.Join(err, visitor.SetAttributes(readWrite, imported, ck.Template{ck.Encrypt.Bool(false)})))
		want[imported], want[visitor.copy(imported, ck.Modifiable.Bool(false))] = nil, nil
	}
	for handle := range want {
		want[handle] = visitor.describe(handle)
	}
	site.restart(server)
	if found := visitor.find(); len(found) != len(want) {
		t.Errorf("%d of %d objects are back", len(found), len(want))
	}
	for handle, attrs := range want {
		visitor.wantSame(handle, attrs)
	}
}

func TestARecipeHoldsNoSecret(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	raw, value := site.stub("alice", server.address), randomBytes(16)
	raw.must(t, loginRequest())
	readable := sm4Key(value, ck.Sensitive.Bool(false), ck.Extractable.Bool(true))
	data := ck.Template{ck.Value.Bytes(value), ck.Ulong(ck.ClassAttr, ck.ClassData)}
	for i, template := range []ck.Template{readable, data} {
		original := alice.made(alice.Create(readWrite, append(template, ck.Token.Bool(true))))
		imported := raw.must(t, &wire.Request{Call: &wire.Request_Create{Create: &wire.Object{Template: wire.NewTemplate(template), WantsRecipe: true}}})
		copied := raw.must(t, &wire.Request{Call: &wire.Request_Copy{Copy: &wire.Object{
			Handle: uint64(original), Template: wire.NewTemplate(ck.Template{inSession}), WantsRecipe: true,
		}}})
		if imported.Recipe != nil || bytes.Contains(copied.Recipe, value) || (copied.Recipe != nil) != (i == 0) {
			t.Errorf("the recipes are %x and %x", imported.Recipe, copied.Recipe)
		}
	}
}

func TestWhatHasEndedDoesNotComeBack(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key, doomed, open := alice.generate("key"), alice.generate("doomed"), alice.secretKey(ck.Private.Bool(false))
	closing, destroyed := token.Session{ID: 2}, alice.copy(key.private)
	ofSession, orphan := alice.certificate(closing), alice.copy(doomed.private)
	generated, err := alice.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, nil)
	copyOfGenerated := alice.copy(generated)
	check(t, errors.Join(err, alice.Destroy(readWrite, destroyed), alice.Destroy(readWrite, doomed.private)))
	private, public, certificate := alice.copy(key.private), alice.copy(open), alice.certificate(readWrite)
	server = site.restart(server)
	check(t, alice.EndSession(closing.ID))
	alice.wantGone(destroyed, ofSession, orphan, generated, copyOfGenerated)

	check(t, alice.Logout())
	alice.wantGone(private, public) // the second waits for a login, without which it cannot be copied
	check(t, alice.Login(ck.UserNormal, userPIN))
	alice.wantGone(private)
	alice.describe(public)

	// The login ends because the PIN has changed, and then the incarnation.
	private, newPIN := alice.copy(key.private), []byte("a new PIN")
	check(t, site.login("alice", server.address).SetPIN(userPIN, newPIN))
	server = site.restart(server)
	check(t, alice.Login(ck.UserNormal, newPIN))
	alice.wantGone(private)
	alice.describe(certificate)
	check(t, site.visit("alice", server.address).Init(soPIN, "anew"))
	site.restart(server)
	alice.wantGone(certificate, public)
}

func TestThousandsOfCopiesComeBackOnlyWhenUsed(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key, copies := alice.generate("key"), make([]ck.Handle, 2000)
	for i := range copies {
		copies[i] = alice.copy(key.private, ck.Label.Text(fmt.Sprint("copy ", i)))
	}
	server = site.restart(server)
	key.private = copies[7]
	if check(t, alice.sign(key)); len(alice.find(ck.Label.Text("copy 8"))) != 1 || server.memory.used.Load() != 0 {
		t.Errorf("for two copies the server holds %d bytes beyond the allowance", server.memory.used.Load())
	}
	call := signCall(t, len(copies), copies...)
	for i := range copies {
		call.KeyIndex = append(call.KeyIndex, uint32(i))
	}
	if check(t, alice.RunBatch(call)); !key.verifies(call.In[0].At(1999), call.Out[0].At(1999)) {
		t.Error(errWrongSignature)
	}
}

func TestNoRestartUndoesAChangeThatHasReturned(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key := alice.copyPair(alice.generate("key"))
	var done atomic.Bool
	var rounds atomic.Int64
	inParallel(t, 5, func(i int) (err error) {
		for restarts := 0; i == 0 && !done.Load(); restarts++ {
			goal := rounds.Load() + 3
			await(t, "changes", func() bool { return rounds.Load() > goal || done.Load() })
			server = site.restart(server)
			done.CompareAndSwap(false, restarts == 10)
		}
		defer done.Store(true)
		for i == 1 && err == nil && !done.Load() {
			label := fmt.Sprint(rounds.Add(1))
			if err = alice.SetAttributes(readWrite, key.private, ck.Template{ck.Label.Text(label)}); err == nil && len(alice.find(ck.Label.Text(label))) != 1 {
				err = errors.New("the copy has an earlier label")
			}
		}
		for i > 1 && err == nil && !done.Load() {
			err = alice.sign(key)
		}
		return err
	})
}

func TestAnOperationWithAShortInputMovesToTheNextServer(t *testing.T) {
	site, server, alice := serveAlice(t, Config{Quota: Quota{RequestKiB: 64}})
	value, message := randomBytes(16), randomBytes(60<<10)
	secret := alice.made(alice.Create(readWrite, sm4Key(value, ck.Token.Bool(true))))
	key := alice.copyPair(alice.generate("key"), ck.AlwaysAuthenticate.Bool(true))
	digest, sign, cipher := alice.NewOperation(), alice.NewOperation(), alice.NewOperation()
	update := func(op token.Operation, in []byte) error { _, err := op.Update(make([]byte, len(in)), in); return err }
	check(t, errors.Join(
		digest.Begin(mechanisms.Digest, ck.Call{Mechanism: ck.SHA256}, 0), update(digest, message[:5]), update(digest, message[5:]),
		digest.DigestKey(alice.copy(secret)),
		sign.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2SM3}, key.private), sign.Authenticate(userPIN), update(sign, message[:99]),
		cipher.Begin(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM4ECB}, secret), update(cipher, message[:32]),
	))
	server = site.restart(server)
	check(t, errors.Join(update(digest, []byte("end")), update(sign, message[99:200])))
	wantError(t, update(cipher, message[:32]), ck.DeviceError, "in the middle of the operation")
	site.restart(server)

	sum, signature := make([]byte, 32), make([]byte, 64)
	_, err := digest.Final(sum, nil)
	if check(t, err); [32]byte(sum) != sha256.Sum256(slices.Concat(message, value, []byte("end"))) {
		t.Error("the digest is wrong")
	}
	check(t, failure(sign.Final(signature, nil)))
	signed, err := sm2.CalculateSM2Hash(key.point, message[:200], nil)
	if check(t, err); !key.verifies(signed, signature) {
		t.Error(errWrongSignature)
	}
}

func TestARestoredDigestMovesToTheNextServer(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	call, sum := ck.Call{Mechanism: ck.SHA256}, make([]byte, 32)
	first, second := alice.NewOperation(), alice.NewOperation()
	check(t, errors.Join(first.Begin(mechanisms.Digest, call, 0), second.Begin(mechanisms.Digest, call, 0)))
	check(t, failure(first.Update(nil, []byte("before "))))
	state, err := first.Save()
	check(t, errors.Join(err, second.Restore(state)))
	site.restart(server)
	for _, op := range []token.Operation{first, second} {
		_, err = op.Final(sum, []byte("after"))
		if check(t, err); [32]byte(sum) != sha256.Sum256([]byte("before after")) {
			t.Error("the digest is wrong")
		}
	}
}
