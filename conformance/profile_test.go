package conformance

import (
	"bytes"
	"slices"
	"testing"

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
			h := harness.Cheap(t)
			h.Write(h.Dir+"/warphsm.toml", []byte("[profiles]\ntest = '"+name+"'"))
			s := callerAt(h)
			public, private := s.pair(ck.SM2KeyPairGen)
			signature := s.got(s.Sign(ck.Call{Mechanism: theirSM2SM3}, private, nil, sample))
			h.Check(s.Verify(ck.Call{Mechanism: vendor.oursForMessages}, public, sample, signature))
			digest := s.got(s.Digest(ck.Call{Mechanism: theirSM3}, nil, sample))
			signature = s.got(s.Sign(ck.Call{Mechanism: vendor.sign}, private, nil, digest))
			if isRaw := len(signature) == 64; isRaw != (name == "koal") {
				t.Errorf("a signature on a digest has %d bytes", len(signature))
			}

			keyType := ck.Ulong(ck.KeyTypeAttr, theirSM4Key)
			key := s.made(s.GenerateKey(ck.SM4KeyGen, keyType))
			if found, err := s.Find(keyType); len(found) != 1 || !bytes.Equal(s.got(s.Attribute(key, ck.KeyTypeAttr)), keyType.Value) {
				t.Errorf("the SM4 key does not have the vendor's type: %v, %v", found, err)
			}
			sealed := s.got(s.Encrypt(ck.Call{Mechanism: theirCBCPad, Param: sample[:16]}, key, nil, sample))
			s.gives("our CBC-PAD after the vendor's", sample)(s.Decrypt(ck.Call{Mechanism: ck.SM4CBCPad, Param: sample[:16]}, key, nil, sealed))
			expectCode(t, "the vendor's MAC as our CTR", errorOf(s.Encrypt(ck.Call{Mechanism: theirMAC, Param: sample[:16]}, key, nil, sample)), ck.MechanismInvalid)

			s.expectOf(0, "C_GetMechanismInfo", s.Slot, theirSM3, new([3]uint64))
			if list := s.mechanisms(); !slices.Contains(list, theirSM3) || slices.Contains(list, theirMAC) {
				t.Errorf("the list of mechanisms does not follow the profile: %v", list)
			}
		})
	}
}
