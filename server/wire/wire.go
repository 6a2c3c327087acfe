// Package wire is what the server and its client have in common: the protocol of warphsm.proto, and
// its forms of the token's types.
package wire

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --plugin=protoc-gen-go-grpc=$(go tool -n protoc-gen-go-grpc) --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. warphsm.proto"
//go:generate sed -i /^..[[:space:]-]*protoc[[:space:]]*v[0-9]/d warphsm.pb.go warphsm_grpc.pb.go

import (
	"cmp"
	"strings"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/token"
)

// Settings of the transport at both ends.
const (
	// Window is HTTP/2's flow-control window. It lets one connection fill a fast network.
	Window = 4 << 20
	// WriteBuffer is how much a connection writes at a time: one full TLS record.
	WriteBuffer = 16 << 10
	// PingEvery is how long a client bears silence before it asks whether its server lives. gRPC
	// allows no less.
	PingEvery = 10 * time.Second
)

// NewMechanism returns the wire form of call.
func NewMechanism(call ck.Call) *Mechanism {
	return &Mechanism{Type: uint64(call.Mechanism), Parameter: call.Param}
}

// Call undoes NewMechanism.
func (m *Mechanism) Call() ck.Call {
	return ck.Call{Mechanism: ck.Mechanism(m.GetType()), Param: m.GetParameter()}
}

// NewSession returns the wire form of s.
func NewSession(s token.Session) *Session {
	return &Session{Id: s.ID, ReadWrite: s.ReadWrite, Request: s.Request[:], Handle: uint32(s.Handle)}
}

// Session undoes NewSession.
func (s *Session) Session() token.Session {
	session := token.Session{ID: s.GetId(), ReadWrite: s.GetReadWrite(), Handle: ck.Handle(s.GetHandle())}
	copy(session.Request[:], s.GetRequest())
	return session
}

// NewTemplate returns the wire form of template.
func NewTemplate(template ck.Template) []*Attribute {
	return Map(template, func(a ck.Attr) *Attribute { return NewAttribute(token.Value{Attr: a}) })
}

// Template undoes NewTemplate.
func Template(attributes []*Attribute) ck.Template {
	return Map(attributes, func(a *Attribute) ck.Attr { return a.TokenValue().Attr })
}

// NewAttribute returns the wire form of value.
func NewAttribute(value token.Value) *Attribute {
	return &Attribute{Type: uint64(value.Type), Value: value.Value, Refusal: uint64(value.Refusal)}
}

// TokenValue undoes NewAttribute.
func (a *Attribute) TokenValue() token.Value {
	return token.Value{Attr: ck.Attribute(a.GetType()).Bytes(a.GetValue()), Refusal: ck.Error(a.GetRefusal())}
}

// Numbers converts between handles and their wire form.
func Numbers[To, From ~uint64](from []From) []To {
	return Map(from, func(n From) To { return To(n) })
}

// Map converts each element of a list.
func Map[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(from[i])
	}
	return to
}

// maxCause keeps a refusal short, even one that quotes the request.
const maxCause = 512

// SetError puts err, which may be nil, into the reply.
func (r *Reply) SetError(err error) {
	r.Code = uint64(ck.Code(err))
	if _, bare := err.(ck.Error); err != nil && !bare { //nolint:errorlint // a wrapper has words to send
		cause := ck.Cause(err)
		r.Cause = strings.ToValidUTF8(cause[:min(len(cause), maxCause)], "?")
	}
}

// Err undoes SetError.
func (r *Reply) Err() error {
	switch code := ck.Error(r.GetCode()); {
	case code == 0:
		return nil
	case r.GetCause() == "":
		return code
	default:
		return code.Errorf("%s", r.GetCause())
	}
}

// Object returns the arguments of whichever call on objects the request is, or nil.
func (r *Request) Object() *Object {
	return cmp.Or(r.GetCreate(), r.GetCopy(), r.GetSetAttributes(), r.GetDestroy(), r.GetAttributes(), r.GetFind(),
		r.GetGenerateKey(), r.GetGenerateKeyPair(), r.GetWrap(), r.GetUnwrap(), r.GetDerive(), r.GetResolve(),
		r.GetEncapsulate(), r.GetDecapsulate())
}
