package harness

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

// An SM9Master is both halves of an SM9 master key in a session.
type SM9Master struct {
	Public, Private ck.Handle
	home            *Home
	session         *client.Session
}

// SM9Master imports a master secret. The attributes go to the private half.
func (h *Home) SM9Master(s *client.Session, keyType ck.KeyType, secret []byte, attributes ...ck.Attr) *SM9Master {
	h.T.Helper()
	m, common := &SM9Master{home: h, session: s}, ck.Template{ck.Ulong(ck.KeyTypeAttr, keyType), ck.Derive.Bool(true)}
	var err error
	m.Private, err = s.Create(slices.Concat(common, attributes, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Value.Bytes(secret)})...)
	h.Check(err)
	for to, from := range map[ck.Attribute]ck.Attribute{ck.Value: ck.SM9MasterPublic, ck.SM9HID: ck.SM9HID} {
		value, err := s.Attribute(m.Private, from)
		h.Check(err)
		common = append(common, to.Bytes(value))
	}
	m.Public, err = s.Create(append(common, ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Verify.Bool(true), ck.Encrypt.Bool(true))...)
	h.Check(err)
	return m
}

// User extracts an identity's key, with every use allowed.
func (m *SM9Master) User(identity []byte, attributes ...ck.Attr) ck.Handle {
	m.home.T.Helper()
	key, err := m.session.Derive(ck.Call{Mechanism: ck.SM9Extract, Param: identity}, m.Private,
		slices.Concat(attributes, ck.Template{ck.Sign.Bool(true), ck.Decrypt.Bool(true), ck.Derive.Bool(true)})...)
	m.home.Check(err)
	return key
}
