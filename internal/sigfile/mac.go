package sigfile

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

// MACs lists the schemes of secret keys. Messages is also the name by which a user chooses one.
var MACs = []*Scheme{
	mac(keyfile.SM4, "sm4-cmac", ck.SM4CMAC, 16), mac(keyfile.SM4, "sm4-cbc-mac", ck.SM4CBCMAC, 16), mac(keyfile.AES, "aes-cmac", ck.AESCMAC, 16),
	mac(keyfile.HMAC, "sm3-hmac", ck.SM3HMAC, 32), mac(keyfile.HMAC, "sha256-hmac", ck.SHA256HMAC, 32),
}

func mac(kind *keyfile.Kind, name string, mechanism ck.Mechanism, size int) *Scheme {
	return &Scheme{Mechanism: mechanism, Layout: Layout{Size: size}, Messages: name, macKey: kind}
}

// MACOf returns a kind's MAC of that name, or with no name its first. It is nil if there is none.
func MACOf(kind *keyfile.Kind, name string) *Scheme {
	for _, scheme := range MACs {
		suits := scheme.macKey == kind || kind.Type == ck.KeySHA256HMAC && scheme.Mechanism == ck.SHA256HMAC
		if suits && (name == "" || name == scheme.Messages) {
			return scheme
		}
	}
	return nil
}

// Noun is what the scheme's results are called.
func (s *Scheme) Noun() string {
	if s.macKey != nil {
		return "MAC"
	}
	return "signature"
}
