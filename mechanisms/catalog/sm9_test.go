package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

// HMAC-SM3 under a transport key is the root of its device secrets, and a derivation may be made of HMACs.
func TestNoHMACTakesATransportKey(t *testing.T) {
	withoutSM3 := []ck.Mechanism{ck.SHA256HMAC, ck.AESECBEncryptData, ck.AESCBCEncryptData, ck.SM4ECBEncryptData, ck.SM4CBCEncryptData}
	for _, m := range catalog.All.Mechanisms() {
		takes := slices.ContainsFunc(m.Keys, func(k ck.KeyType) bool { return slices.Contains(sm9.TransportKeys, k) })
		hashes := strings.Contains(m.ID.String(), "HMAC") || m.Supports(mechanisms.Derive)
		if takes && hashes && !slices.Contains(withoutSM3, m.ID) {
			t.Errorf("%v takes an SM4 or AES key", m.ID)
		}
	}
}
