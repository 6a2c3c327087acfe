package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

func TestTokenObjectsAreWrittenOnlyAfterALogin(t *testing.T) {
	o := newOwner(t)
	data := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData), notPrivate, ck.Label.Text("note")}
	note, kek := o.made(o.Create(append(data, stored)...)), o.trusted(wrapsOnly...)
	o.Check(o.Call("C_Logout"))
	before := o.Store()

	passing, wrapper := o.made(o.Create(data...)), o.aes(append(wrapsOnly, notPrivate)...)
	wrapped := o.got(o.wrap(kwp, wrapper, o.aes(notPrivate, ck.Extractable.Bool(true))))
	_, _, pairErr := o.GenerateKeyPair(ck.SM2KeyPairGen, ck.Template{stored}, ck.Template{notPrivate})
	for _, err := range []error{
		errorOf(o.Create(append(data, stored)...)), pairErr,
		errorOf(o.GenerateKey(ck.SM4KeyGen, stored, notPrivate)),
		o.unwrapAES(kwp, wrapper, wrapped, stored, notPrivate),
		o.Call("C_CopyObject", passing, ck.Template{stored}, new(ck.Handle)),
		o.Call("C_SetAttributeValue", note, ck.Template{ck.Label.Text("other")}),
		o.Destroy(note), o.Destroy(kek),
	} {
		o.refused(ck.UserNotLoggedIn, err)
	}
	o.Check(o.Session.Run(&client.Batch{Operation: "sm2-generate", Items: 2, Wrapping: wrapper}))
	if !bytes.Equal(before, o.Store()) {
		t.Error("a public session has written to the token")
	}

	// The marks of a session's wrapping key follow it onto the token.
	o.become(ck.UserNormal)
	var kept ck.Handle
	o.Check(o.Call("C_CopyObject", wrapper, ck.Template{stored}, &kept))
	o.refused(ck.TemplateInconsistent, o.unwrapAES(kwp, kept, wrapped, readableKey...))
}

func TestAHandleAndALoginEndWithTheirToken(t *testing.T) {
	o := newOwner(t)
	sign := func(key ck.Handle) error { return errorOf(o.Sign(signDigest, key, nil, aDigest)) }
	o.command("keygen", "lasting")
	o.command("backup", "backup")
	o.command("keygen", "test-key")
	lasting, kept := o.made(o.FindKey(ck.ClassPrivateKey, "lasting")), o.made(o.FindKey(ck.ClassPrivateKey, "test-key"))
	passing := o.aes(notPrivate)
	o.Check(sign(kept))

	o.command("token", "delete", harness.Label, "--yes")
	o.command("restore", "backup")
	o.command("keygen", "root-ca")
	o.refused(ck.KeyHandleInvalid, sign(kept))
	o.refused(ck.KeyHandleInvalid, sign(lasting))
	o.refused(ck.ObjectHandleInvalid, errorOf(o.Attribute(passing, ck.Label)))

	o.Check(o.Call("C_Login", ck.UserNormal, []byte(harness.PIN)))
	root := o.made(o.FindKey(ck.ClassPrivateKey, "root-ca"))
	o.refused(ck.KeyHandleInvalid, sign(kept))
	o.refused(ck.ObjectHandleInvalid, o.Destroy(kept))
	o.refused(ck.KeyHandleInvalid, o.Session.Run(&client.Batch{Operation: "sm2-sign", Items: 1, Keys: []ck.Handle{kept}, In: []client.Column{client.Shared(make([]byte, 32))}}))
	if root == kept || root >= 1<<31 || sign(root) != nil || sign(lasting) != nil {
		t.Errorf("the new key has the handle %d, and the lost one %d", root, kept)
	}
}

func TestNoWrongPINsEndAToken(t *testing.T) {
	o := newOwner(t)
	o.refused(ck.PINIncorrect, o.Call("C_Login", ck.UserCheckPIN, []byte("wrong")))
	o.Check(o.Call("C_Login", ck.UserCheckPIN, []byte(harness.PIN)))
	key := o.aes(stored)
	o.Check(o.Call("C_Logout"))
	for range 10 {
		o.refused(ck.PINIncorrect, o.Call("C_Login", ck.UserNormal, []byte("wrong")))
	}
	o.refused(ck.PINLocked, o.Call("C_Login", ck.UserCheckPIN, []byte(harness.PIN)))
	for range 11 {
		o.refused(ck.PINIncorrect, o.Call("C_Login", ck.UserSO, []byte("wrong")))
	}
	o.become(ck.UserSO)
	o.Check(o.Call("C_InitPIN", []byte(harness.PIN)))
	o.become(ck.UserNormal)
	o.Check(errorOf(o.Encrypt(ck.Call{Mechanism: ck.AESECB}, key, nil, make([]byte, 16))))
}

func TestARightPINIsNeverCounted(t *testing.T) {
	home := harness.Cheap(t, "GODEBUG=fips140=only", "WARPHSM_PIN="+harness.PIN) // which refuses the keystore's cipher
	for range 11 {
		if output, err := home.Try(harness.Built(t, "warphsm"), "list"); err == nil || !strings.Contains(output, "FIPS") {
			t.Fatalf("%v: %s", err, output)
		}
	}
	home.Env = append(home.Env, "GODEBUG=")
	if wrong := (&caller{Home: home}).trail("wrong-pin"); len(wrong) > 0 {
		t.Errorf("%d right PINs were counted", len(wrong))
	}
}

func TestASecondTokenCannotTakeALabel(t *testing.T) {
	o := newOwner(t)
	var listed []struct{ Serial string }
	o.Check(json.Unmarshal([]byte(o.command("token", "list", "--json")), &listed))
	for _, label := range []string{harness.Label, strings.ToUpper(listed[0].Serial)} {
		o.refused(ck.ArgumentsBad, errorOf(o.Session.Library.InitToken(label, "any-pin", "any-pin")))
	}
	o.Check(errorOf(o.Session.Library.InitToken("other", "any-pin", "any-pin")))
}

func TestWrappingKeysTakeOnlyAuthenticatedMechanisms(t *testing.T) {
	o := newOwner(t)
	policy := func(name string) { o.Warphsm("token", "policy", "--wrapping", name) }
	key, guarded := o.aes(stored, extractable), o.aes(stored, extractable, ck.WrapWithTrusted.Bool(true))
	kek, general := o.aes(append(wrapsOnly, stored)...), o.aes(append(wrapsOnly, stored, ck.Encrypt.Bool(true))...)
	trusted, trustedGeneral := o.trusted(wrapsOnly...), o.trusted(ck.Wrap.Bool(true), ck.Encrypt.Bool(true))
	var untrusted ck.Handle
	o.Check(o.Call("C_CopyObject", trusted, ck.Template{ck.Trusted.Bool(false)}, &untrusted))

	o.refused(ck.MechanismInvalid, errorOf(o.wrap(cbcPad, kek, key)))
	o.refused(ck.MechanismInvalid, o.unwrapAES(cbcPad, kek, make([]byte, 32)))
	o.refused(ck.KeyNotWrappable, errorOf(o.wrap(kwp, general, key)))
	if hints := bytes.Count(o.Read("log"), []byte("token policy --wrapping standard")); hints != 3 {
		t.Errorf("%d of 3 refusals name the policy:\n%s", hints, o.Read("log"))
	}
	listing := o.aes(append(wrapsOnly, allowing(ck.AESCBCPad))...)
	wrapped, err := o.wrap(cbcPad, listing, key)
	o.Check(errors.Join(err, o.unwrapAES(cbcPad, listing, wrapped)))

	policy("standard")
	for _, wrapper := range []ck.Handle{kek, general} {
		wrapped, err = o.wrap(cbcPad, wrapper, key)
		o.Check(errors.Join(err, o.unwrapAES(cbcPad, wrapper, wrapped, readableKey...)))
		o.refused(ck.KeyNotWrappable, errorOf(o.wrap(kwp, wrapper, guarded)))
	}
	o.refused(ck.KeyNotWrappable, errorOf(o.wrap(kwp, trustedGeneral, guarded)))
	o.refused(ck.MechanismInvalid, errorOf(o.wrap(cbcPad, trusted, guarded)))
	wrapped = o.got(o.wrap(kwp, trusted, guarded))
	for _, unwrapper := range []ck.Handle{trusted, untrusted} {
		o.refused(ck.MechanismInvalid, o.unwrapAES(cbcPad, unwrapper, make([]byte, 32)))
		o.refused(ck.TemplateInconsistent, o.unwrapAES(kwp, unwrapper, wrapped, readableKey...))
		o.refused(ck.TemplateInconsistent, o.unwrapAES(kwp, unwrapper, wrapped, ck.WrapWithTrusted.Bool(false)))
	}

	policy("strict")
	o.refused(ck.MechanismInvalid, errorOf(o.wrap(cbcPad, kek, key)))
	o.refused(ck.AttributeReadOnly, o.Call("C_SetAttributeValue", trusted, ck.Template{allowing(ck.AESCBCPad)}))
	o.become(ck.UserSO)
	o.Check(o.Call("C_SetAttributeValue", trusted, ck.Template{allowing(ck.AESCBCPad)}))
	o.become(ck.UserNormal)
	o.Check(errorOf(o.wrap(cbcPad, trusted, guarded)))
}

func TestGeneratedPairsLeaveAsWrappedKeysDo(t *testing.T) {
	o := newOwner(t)
	generate := func(name string, wrapper ck.Handle) (*client.Batch, error) {
		b := &client.Batch{Operation: name, Items: 100, Wrapping: wrapper}
		return b, o.Session.Run(b)
	}
	onlyAES := o.aes(append(wrapsOnly, o.nested(ck.WrapTemplate, ck.Ulong(ck.KeyTypeAttr, ck.KeyAES)))...)
	for wrapper, want := range map[ck.Handle]ck.Error{
		o.aes(ck.Wrap.Bool(true), ck.Decrypt.Bool(true)):        ck.KeyNotWrappable,
		o.aes(append(wrapsOnly, allowing(ck.AESKeyWrap))...):    ck.MechanismInvalid,
		o.aes(append(wrapsOnly, allowing(ck.AESKeyWrapKWP))...): 0,
		onlyAES: ck.KeyNotWrappable,
	} {
		o.refused(want, errorOf(generate("sm2-generate", wrapper)))
	}
	kek := o.made(o.GenerateKey(ck.SM4KeyGen, append(wrapsOnly, stored, ck.Label.Text("kek"))...))
	o.refused(ck.MechanismInvalid, errorOf(generate("sm2-generate-sm4", kek)))
	b, err := generate("sm2-generate-sm4-kwp", kek)
	o.Check(err)
	if logged := o.trail("wrap"); len(logged) != 1 || logged[0].Label != "kek" || !strings.HasPrefix(logged[0].Detail, "100 new keys") {
		t.Errorf("the trail has %+v", logged)
	}
	call := ck.Call{Mechanism: ck.SM4KeyWrapKWP}
	o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(call, kek, b.Out[1].At(99), ck.ClassPrivateKey, ck.KeySM2, readableKey...)))
	last := o.made(o.unwrap(call, kek, b.Out[1].At(99), ck.ClassPrivateKey, ck.KeySM2))
	if !bytes.HasSuffix(o.get(last, ck.ECPoint), b.Out[0].At(99)) {
		t.Error("the last wrapped key is not that of the last public key")
	}
}

func TestADeriveTemplateBindsBatchesAndExchanges(t *testing.T) {
	o := newOwner(t)
	length, bob := ck.Ulong(ck.ValueLen, 16), []byte("bob")
	readable, sixteen := append(ck.Template{length}, readableKey...), []byte{16, 0, 0, 0}
	master := o.SM9Master(o.Session, ck.KeySM9EncMaster, bytes.Repeat([]byte{1}, 32))
	user := master.User(bob, o.guarding())
	kem := ck.Call{Mechanism: ck.SM9KEM, Param: o.get(o.made(o.Derive(ck.Call{Mechanism: ck.SM9KEM, Param: bob}, master.Public, length)), ck.ExchangeMessage)}
	o.refused(ck.TemplateInconsistent, errorOf(o.Derive(kem, user, readable...)))
	o.refused(ck.TemplateInconsistent, errorOf(o.Derive(kem, user, ck.Ulong(ck.ValueLen, 1))))
	o.made(o.Derive(kem, user, length))
	run := func(name string, key ck.Handle, param []byte, in ...[]byte) (*client.Batch, error) {
		b := &client.Batch{Operation: name, Items: 1, Keys: []ck.Handle{key}, Param: param}
		for _, value := range in {
			b.In = append(b.In, client.Shared(value))
		}
		return b, o.Session.Run(b)
	}
	o.refused(ck.TemplateInconsistent, errorOf(run("sm9-decapsulate", user, sixteen, kem.Param)))
	o.Check(errorOf(run("sm9-decapsulate", master.User(bob, allowing(ck.SM9KEM)), sixteen, kem.Param)))
	started, err := run("sm9-exchange-start", user, nil, bob)
	o.Check(err)
	message := started.Out[0].At(0)
	o.refused(ck.TemplateInconsistent, errorOf(run("sm9-exchange-finish", user, append(sixteen, 1), bob, started.Out[1].At(0), message, nil)))

	peer, _ := o.pair(ck.SM2KeyPairGen)
	_, own := o.pair(ck.SM2KeyPairGen, o.guarding(), ck.Derive.Bool(true))
	point := o.get(peer, ck.ECPoint)[2:]
	for _, exchange := range []struct {
		base          ck.Handle
		first, second ck.Call
	}{
		{user, ck.Call{Mechanism: ck.SM9Exchange, Param: bob}, ck.Call{Mechanism: ck.SM9Exchange, Param: append([]byte{1}, message...)}},
		{own, ck.Call{Mechanism: ck.SM2Exchange}, ck.Call{Mechanism: ck.SM2Exchange, Param: slices.Concat([]byte{1}, point, point, []byte{0}, bob)}},
	} {
		for _, place := range []bool{false, true} {
			once := o.made(o.Derive(exchange.first, exchange.base, ck.Token.Bool(place), ck.Copyable.Bool(true)))
			o.refused(ck.ActionProhibited, o.Call("C_CopyObject", once, ck.Template{ck.Label.Text("twin")}, new(ck.Handle)))
			o.refused(ck.TemplateInconsistent, errorOf(o.Derive(exchange.second, once, readable...)))
			o.made(o.Derive(exchange.second, once, length))
			o.refused(ck.KeyFunctionNotPermitted, errorOf(o.Derive(exchange.second, once, length)))
			o.refused(ck.AttributeReadOnly, o.Call("C_SetAttributeValue", once, ck.Template{ck.Derive.Bool(true)}))
			o.Check(o.Destroy(once))
		}
	}
}

func TestSM9UserKeysTellTheTruthAndAreOnRecord(t *testing.T) {
	for _, delivery := range []string{"sm9-deliver-sign", "sm9-deliver-device-sign"} {
		t.Run(delivery, func(t *testing.T) { userKeysAreOnRecord(t, delivery) })
	}
}

func userKeysAreOnRecord(t *testing.T, delivery string) {
	o := newOwner(t)
	extract := func(master ck.Handle, identity string, attrs ...ck.Attr) ck.Handle {
		return o.made(o.Derive(ck.Call{Mechanism: ck.SM9Extract, Param: []byte(identity)}, master, attrs...))
	}
	deliver := func(master, transport ck.Handle, identities ...[]byte) error {
		return o.Session.Run(&client.Batch{
			Operation: delivery, Items: len(identities), Keys: []ck.Handle{master}, Wrapping: transport,
			In: []client.Column{client.Of(identities...)},
		})
	}
	_, closed := o.pair(ck.SM9SignMasterKeyPairGen)
	_, master := o.pair(ck.SM9SignMasterKeyPairGen, stored, ck.Label.Text("centre"))
	if o.is(extract(closed, "alice"), ck.NeverExtractable) {
		t.Error("a key that its master would export says that it never was extractable")
	}
	_, closed = o.pair(ck.SM9SignMasterKeyPairGen, o.guarding())
	if key := extract(closed, "alice"); !o.is(key, ck.NeverExtractable) || !o.is(key, ck.AlwaysSensitive) {
		t.Error("a key that can never leave does not say so")
	}

	transport := o.aes(append(wrapsOnly, stored)...)
	extract(master, "alice", ck.Extractable.Bool(true))
	o.Check(deliver(master, transport, []byte("bob"), []byte{0xff, 0}))
	var named []string
	for _, e := range o.trail("extract") {
		named = append(named, e.Issued.Identities...)
	}
	if want := []string{"alice", "bob", "hex:ff00"}; !slices.Equal(named, want) {
		t.Errorf("while the keys are out, the trail names %q", named)
	}

	o.Check(o.Call("C_SetAttributeValue", master, ck.Template{ck.WrapWithTrusted.Bool(true)}))
	o.refused(ck.KeyNotWrappable, deliver(master, transport, []byte("carol")))
	o.refused(ck.KeyNotWrappable, errorOf(o.wrap(kwp, transport, extract(master, "carol", ck.Extractable.Bool(true)))))
	o.Check(deliver(master, o.trusted(wrapsOnly...), []byte("carol")))
}

func TestAKeyDerivesOnlyIfItIsMadeTo(t *testing.T) {
	o := newOwner(t)
	for _, row := range []struct {
		generate ck.Mechanism
		attrs    ck.Template
		derives  bool
	}{
		{ck.ECKeyPairGen, ck.Template{ck.Sign.Bool(true)}, false},
		{ck.ECKeyPairGen, ck.Template{stored}, false},
		{ck.ECKeyPairGen, ck.Template{stored, ck.Derive.Bool(true)}, true},
		{ck.ECKeyPairGen, nil, true}, // as SunPKCS11 asks for one of ECDH
		{ck.SM2KeyPairGen, nil, false},
		{ck.SM9EncMasterKeyPairGen, ck.Template{stored}, true},
	} {
		if _, private := o.pair(row.generate, row.attrs...); o.is(private, ck.Derive) != row.derives {
			t.Errorf("%v with %v: CKA_DERIVE is not %v", row.generate, row.attrs, row.derives)
		}
	}
}

func TestEveryUseCountsAndFailuresApart(t *testing.T) {
	o := newOwner(t)
	named := func(label string) ck.Template { return ck.Template{stored, ck.Label.Text(label)} }
	cancelled, digested := o.aes(named("cancelled")...), o.aes(named("digested")...)
	mac := o.made(o.GenerateKey(ck.GenericSecretKeyGen, append(named("mac"), ck.Ulong(ck.ValueLen, 32))...))
	kek := o.aes(append(named("kek"), wrapsOnly...)...)
	public, first := o.pair(ck.SM2KeyPairGen, named("first")...)
	_, second := o.pair(ck.SM2KeyPairGen, named("second")...)
	hmac, block := ck.Call{Mechanism: ck.SHA256HMAC}, make([]byte, 32)

	o.Check(o.Call("C_DecryptInit", ck.Call{Mechanism: ck.AESECB}, cancelled))
	o.Check(errors.Join(errorOf(o.Output("C_DecryptUpdate", nil, block)), o.Call("C_DecryptInit", nil, 0)))
	o.Check(errors.Join(o.Call("C_DigestInit", ck.Call{Mechanism: ck.SHA256}), o.Call("C_DigestKey", digested)))
	tag, err := o.Sign(hmac, mac, nil, block)
	o.Check(errors.Join(err, o.Verify(hmac, mac, block, tag)))
	o.refused(ck.SignatureInvalid, o.Verify(hmac, mac, block, block))
	o.refused(ck.WrappedKeyInvalid, o.unwrapAES(kwp, kek, block))
	o.Check(o.Session.Run(&client.Batch{Operation: "sm2-generate", Items: 5, Wrapping: kek}))
	ciphertext := o.got(o.Encrypt(ck.Call{Mechanism: ck.SM2Encrypt}, public, nil, block))
	o.refused(ck.EncryptedDataInvalid, errorOf(o.Decrypt(ck.Call{Mechanism: ck.SM2Encrypt}, second, nil, ciphertext)))
	o.Check(o.Session.Run(&client.Batch{
		Operation: "sm2-decrypt", Items: 3, Keys: []ck.Handle{first, second}, KeyIndex: []uint32{0, 1, 0}, In: []client.Column{client.Shared(ciphertext)},
	}))
	o.Check(errorOf(o.Sign(ck.Call{Mechanism: ck.SM2.Twin()}, first, nil, make([]byte, 4*32))))
	o.Check(o.Call("C_Logout"))

	counts := map[string][3]int{}
	for _, e := range o.trail("use") {
		counts[e.Label] = [3]int{e.Signatures, e.OtherUses, e.Failures}
	}
	want := map[string][3]int{"cancelled": {0, 1, 0}, "digested": {0, 1, 0}, "mac": {1, 1, 1}, "kek": {0, 5, 1}, "first": {4, 2, 0}, "second": {0, 0, 2}}
	if !maps.Equal(counts, want) {
		t.Errorf("got signatures, other uses and failures of %v, want %v", counts, want)
	}
}

// PowerDNS sets only the number in a CK_MECHANISM.
func TestTheParameterOfAMechanismThatTakesNoneIsNeverRead(t *testing.T) {
	o := newOwner(t)
	_, signer := o.pair(ck.SM2KeyPairGen)
	user := o.SM9Master(o.Session, ck.KeySM9SignMaster, bytes.Repeat([]byte{1}, 32)).User([]byte("alice"))
	unreadable := uint64(uintptr(unsafe.Pointer(&o.halfMapped(os.Getpagesize())[os.Getpagesize()])))
	for _, rubbish := range [][2]uint64{{0x10, 64}, {0, 64}, {unreadable, 64}, {unreadable, 1 << 60}} {
		with := func(id ck.Mechanism) *[3]uint64 { return &[3]uint64{uint64(id), rubbish[0], rubbish[1]} }
		o.Check(errors.Join(o.Call("C_DigestInit", with(ck.SHA1)), errorOf(o.Output("C_Digest", nil, sample))))
		for id, key := range map[ck.Mechanism]ck.Handle{ck.SM2: signer, ck.SM2.Twin(): signer, ck.SM9Sign: user} {
			o.Check(errors.Join(o.Call("C_SignInit", with(id), key), errorOf(o.Output("C_Sign", nil, make([]byte, 32)))))
		}
		o.Check(o.Call("C_GenerateKey", with(ck.SM4KeyGen), ck.Template{notPrivate}, new(ck.Handle)))
		if o.Call("C_SignInit", with(ck.SM2SM3), signer) == nil {
			t.Errorf("the signer ID at %x was accepted", rubbish)
		}
	}
}
