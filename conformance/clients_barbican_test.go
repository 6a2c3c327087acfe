package conformance

import (
	"bytes"
	"slices"
	"testing"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// A barbican makes the calls of OpenStack Barbican's PKCS#11 plugin, with its templates and the sizes of its buffers.
type barbican struct {
	*harness.Session
	home *harness.Home
}

// generate makes a master key if it has a label, and otherwise a project's key.
func (b barbican) generate(label string, keyType ck.KeyType, m ck.Mechanism, encrypt, sign, wrap bool) ck.Handle {
	master := label != ""
	template := ck.Template{
		ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType), ck.Ulong(ck.ValueLen, 32), ck.Token.Bool(master),
		ck.Private.Bool(true), ck.Sensitive.Bool(true), ck.Encrypt.Bool(encrypt), ck.Decrypt.Bool(encrypt), ck.Sign.Bool(sign),
		ck.Verify.Bool(sign), ck.Wrap.Bool(wrap), ck.Unwrap.Bool(wrap), ck.Extractable.Bool(!master),
	}
	if master {
		template.Set(ck.Label.Text(label))
	}
	key, err := b.Client.GenerateKey(m, template...)
	b.home.Check(err)
	return key
}

func (b barbican) find(keyType ck.KeyType, label string) ck.Handle {
	found, err := b.Client.Find(ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType), ck.Label.Text(label))
	if err != nil || len(found) != 1 {
		b.home.T.Fatal(label, found, err)
	}
	return found[0]
}

func (b barbican) random(size int) []byte {
	value, err := b.GenerateRandom(b.Handle, size)
	b.home.Check(err)
	return value
}

// crypt gives the output just the room that Barbican does, and does not ask for its length.
func (b barbican) crypt(encrypt bool, m *pkcs11.Mechanism, key ck.Handle, in []byte, room int) []byte {
	begin, name := b.DecryptInit, "C_Decrypt"
	if encrypt {
		begin, name = b.EncryptInit, "C_Encrypt"
	}
	b.home.Check(begin(b.Handle, []*pkcs11.Mechanism{m}, pkcs11.ObjectHandle(key)))
	out := make([]byte, room)
	b.home.Check(b.Client.Call(name, in, &out[0], &room))
	return out[:room]
}

func TestBarbicansCalls(t *testing.T) {
	for _, settings := range []struct {
		name                   string
		wrapping, hmacGenerate ck.Mechanism
		ivSize                 int
		hmacType               ck.KeyType
	}{
		{"defaults", ck.AESCBCPad, ck.AESKeyGen, 16, ck.KeyAES},
		{"as for SoftHSM", ck.AESKeyWrapPad, ck.GenericSecretKeyGen, 0, ck.KeyGenericSecret},
		{"KWP", ck.AESKeyWrapKWP, ck.GenericSecretKeyGen, 4, ck.KeyGenericSecret},
	} {
		t.Run(settings.name, func(t *testing.T) {
			h := harness.Cheap(t)
			h.Env = append(h.Env, "WARPHSM_SO_PIN="+harness.SOPIN)
			b := barbican{h.Login(), h}
			b.home.Check(b.SeedRandom(b.Handle, sample[:32]))
			b.generate("mkek", ck.KeyAES, ck.AESKeyGen, true, false, true)
			b.generate("hmac", settings.hmacType, settings.hmacGenerate, false, true, false)

			// A project's first secret.
			project, wrap := b.generate("", ck.KeyAES, ck.AESKeyGen, true, false, false), ck.Call{Mechanism: settings.wrapping}
			if settings.ivSize > 0 {
				wrap.Param = b.random(settings.ivSize)
			}
			if _, err := b.Client.Output("C_WrapKey", nil, wrap, b.find(ck.KeyAES, "mkek"), project); ck.Code(err) != ck.KeyNotWrappable {
				t.Fatal("under the strict policy:", err)
			}
			h.Warphsm(words("token policy --wrapping standard")...)
			wrapped, err := b.Client.Output("C_WrapKey", nil, wrap, b.find(ck.KeyAES, "mkek"), project)
			h.Check(err)
			hmac, record := ck.Call{Mechanism: ck.SHA256HMAC}, slices.Concat(wrap.Param, wrapped)
			tag, err := b.Client.Sign(hmac, b.find(settings.hmacType, "hmac"), make([]byte, 32), record)
			h.Check(err)
			gcm := pkcs11.NewGCMParams(b.random(12), nil, 128)
			defer gcm.Free()
			modes := []*pkcs11.Mechanism{pkcs11.NewMechanism(pkcs11.CKM_AES_CBC, b.random(16)), pkcs11.NewMechanism(pkcs11.CKM_AES_GCM, gcm)}
			sealed := [][]byte{b.crypt(true, modes[0], project, sample, len(sample)), b.crypt(true, modes[1], project, sample, len(sample)+16)}

			// After a restart, it unwraps the project's key.
			h.Check(b.Finalize())
			b.Session = h.Login()
			h.Check(b.Client.Verify(hmac, b.find(settings.hmacType, "hmac"), record, tag))
			h.Check(b.Client.Call("C_UnwrapKey", wrap, b.find(ck.KeyAES, "mkek"), wrapped, ck.Template{
				ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyAES), ck.Token.Bool(false), ck.Private.Bool(true),
				ck.Sensitive.Bool(true), ck.Encrypt.Bool(true), ck.Decrypt.Bool(true), ck.Extractable.Bool(true),
			}, &project))
			for i, mode := range modes {
				if opened := b.crypt(false, mode, project, sealed[i], len(sealed[i])); !bytes.Equal(opened, sample) {
					t.Errorf("mechanism %#x gives another secret", mode.Mechanism)
				}
			}
			h.Check(b.Client.Destroy(project))
		})
	}
}
