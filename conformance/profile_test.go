package conformance

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func TestVendorProfiles(t *testing.T) {
	const theirSM4Key, theirSM3, theirSM2SM3, theirCBCPad, theirMAC = 0x80000002, 0x80000005, 0x80008100, 0x8000010C, 0x8000010A
	for name, vendor := range map[string]struct{ sign, oursForMessages ck.Mechanism }{
		"tass": {0x80008000, ck.SM2SM3DER},
		"koal": {0x80008104, ck.SM2SM3},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			h.Check(os.WriteFile(filepath.Join(h.Dir, "warphsm.toml"), []byte("[profiles]\ntest = '"+name+"'"), 0o600))
			session := h.Login()
			s, check := session.Client, func(out []byte, err error) []byte { h.Check(err); return out }

			public, private, err := s.GenerateKeyPair(ck.SM2KeyPairGen, nil, nil)
			h.Check(err)
			signature := check(s.Sign(ck.Call{Mechanism: theirSM2SM3}, private, nil, sample))
			h.Check(s.Verify(ck.Call{Mechanism: vendor.oursForMessages}, public, sample, signature))
			digest := check(s.Digest(ck.Call{Mechanism: theirSM3}, nil, sample))
			signature = check(s.Sign(ck.Call{Mechanism: vendor.sign}, private, nil, digest))
			if isRaw := len(signature) == 64; isRaw != (name == "koal") {
				t.Errorf("a signature on a digest has %d bytes", len(signature))
			}

			keyType := ck.Ulong(ck.KeyTypeAttr, theirSM4Key)
			key, err := s.GenerateKey(ck.SM4KeyGen, keyType)
			h.Check(err)
			if found, err := s.Find(keyType); len(found) != 1 || !bytes.Equal(check(s.Attribute(key, ck.KeyTypeAttr)), keyType.Value) {
				t.Errorf("the SM4 key does not have the vendor's type: %v, %v", found, err)
			}
			sealed := check(s.Encrypt(ck.Call{Mechanism: theirCBCPad, Param: sample[:16]}, key, nil, sample))
			if !bytes.Equal(check(s.Decrypt(ck.Call{Mechanism: ck.SM4CBCPad, Param: sample[:16]}, key, nil, sealed)), sample) {
				t.Error("the vendor's CBC-PAD is not ours")
			}
			if _, err := s.Encrypt(ck.Call{Mechanism: theirMAC, Param: sample[:16]}, key, nil, sample); ck.Code(err) != ck.MechanismInvalid {
				t.Errorf("the vendor's MAC runs as our CTR: %v", err)
			}

			list, err := session.GetMechanismList(session.Slot)
			h.Check(err)
			listed := func(id uint) bool {
				return slices.ContainsFunc(list, func(m *pkcs11.Mechanism) bool { return m.Mechanism == id })
			}
			_, err = session.GetMechanismInfo(session.Slot, []*pkcs11.Mechanism{{Mechanism: theirSM3}})
			if err != nil || !listed(theirSM3) || listed(theirMAC) {
				t.Errorf("the list of mechanisms does not follow the profile: %v", err)
			}
		})
	}
}
