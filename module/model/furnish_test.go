package model

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/emmansun/gmsm/ecdh"
	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
)

// known is what the test put on the tokens, and the caller does not know.
type known struct {
	secrets []*secret
	// userKey is that of alice under the master key, and capsuleKey the secret in a capsule for her.
	userKey             *secret
	capsule, capsuleKey []byte
	// peer is the second step of an SM2 exchange.
	peer []byte
}

var (
	alice     = []byte("alice")
	onToken   = ck.Token.Bool(true)
	guard     = ck.DeriveTemplate.Bytes(ck.Template{ck.Sensitive.Bool(true), ck.Extractable.Bool(false)}.Flatten())
	keyLength = binary.LittleEndian.AppendUint32(nil, 16)
)

func kind(keyType ck.KeyType) ck.Template {
	class := ck.ClassPrivateKey
	if keyType == ck.KeyAES || keyType == ck.KeySM4 || keyType == ck.KeyGenericSecret {
		class = ck.ClassSecretKey
	}
	return ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType)}
}

func (m *model) bytes(n int) []byte {
	value := make([]byte, n)
	for i := range value {
		value[i] = byte(m.Uint32())
	}
	value[0] &= 0x7f // below the order of any group
	return value
}

func (m *model) hide(name string, p protection, keyType ck.KeyType, value []byte) *secret {
	s := &secret{name: name, protection: p, keyType: keyType, value: value}
	m.secrets = append(m.secrets, s)
	return s
}

func (m *model) create(value *secret, attrs ...ck.Attr) *object {
	template := append(append(kind(value.keyType), ck.Value.Bytes(value.value)), attrs...)
	return m.make("create", value, template, func(s *side, t ck.Template) (ck.Handle, error) { return s.Create(session, t) })
}

func (m *model) become(user ck.User) {
	m.both("logout", "", func(s *side) error { return s.Logout() })
	m.both("login", user, func(s *side) error { return s.Login(user, pins[user]) })
}

// furnish makes a key of each protection, as its owner would, and the first backup.
func (m *model) furnish() {
	plant := func(value *secret, attrs ...ck.Attr) {
		if m.create(value, append(attrs, onToken)...) == nil {
			m.fail("the token refuses %s", value.name)
		}
	}
	extractable, onlyTrusted, derives := ck.Extractable.Bool(true), ck.WrapWithTrusted.Bool(true), ck.Derive.Bool(true)
	m.become(ck.UserSO)
	for _, keyType := range []ck.KeyType{ck.KeyAES, ck.KeySM4} {
		plant(m.hide("trusted", fromAll, keyType, m.bytes(16)), ck.Private.Bool(false), ck.Trusted.Bool(true), ck.Wrap.Bool(true), ck.Unwrap.Bool(true))
	}
	m.become(ck.UserNormal)
	plant(m.hide("default", fromAll, ck.KeyAES, m.bytes(16)))
	plant(m.hide("only-trusted", fromAll, ck.KeyAES, m.bytes(16)), extractable, onlyTrusted)
	plant(m.hide("only-trusted-pair", fromAll, ck.KeySM2, m.bytes(32)), extractable, onlyTrusted)
	plant(m.hide("extractable", fromCareful, ck.KeySM4, m.bytes(16)), extractable)
	agreeing := m.hide("agreeing", fromAll, ck.KeySM2, m.bytes(32))
	agreeing.derived = fromAll
	plant(agreeing, derives, guard)

	stream := rand.NewChaCha8([32]byte(m.bytes(32)))
	master, err := sm9.GenerateEncryptMasterKey(stream)
	check(m.t, err)
	user, err := master.GenerateUserKey(alice, 3)
	check(m.t, err)
	key, capsule, err := sm9.WrapKey(stream, master.PublicKey(), alice, 3, 16)
	check(m.t, err)
	m.userKey, m.capsule, m.capsuleKey = m.hide("user-key", fromAll, ck.KeySM9Enc, user.Bytes()), capsule[1:], key
	plant(m.hide("master", fromAll, ck.KeySM9EncMaster, master.Bytes()), onlyTrusted)
	guarded := m.hide("guarded-user-key", fromAll, ck.KeySM9Enc, user.Bytes())
	guarded.derived = fromAll
	plant(guarded, ck.SM9ID.Bytes(alice), ck.SM9MasterPublic.Bytes(master.PublicKey().Bytes()), guard)

	m.peer = []byte{1}
	for range 2 {
		peer, err := ecdh.P256().NewPrivateKey(m.bytes(32))
		check(m.t, err)
		m.peer = append(m.peer, peer.PublicKey().Bytes()...)
	}
	m.peer = append(m.peer, "\x00peer"...)
	m.save()
}
