package harness

import (
	"strings"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/client"
)

// A process has one instance of the library, so a test that calls a method in this file cannot be
// parallel, and calls only one of them.

// Load loads the library into this process, aimed at the home, and leaves it uninitialised.
func (h *Home) Load() *client.Library {
	h.T.Helper()
	for _, variable := range h.Env {
		name, value, _ := strings.Cut(variable, "=")
		h.T.Setenv(name, value)
	}
	library, err := client.Load(h.Library)
	h.Check(err)
	h.T.Cleanup(func() { library.Close() })
	return library
}

// Client returns a session in which the user is logged in. Its Call reaches every function.
func (h *Home) Client() *client.Session {
	h.T.Helper()
	library := h.Load()
	h.Check(library.Call("C_Initialize", nil))
	session, err := library.Login(Label, PIN)
	h.Check(err)
	return session
}

// A Session is a read-write session of miekg/pkcs11 in which the user is logged in.
type Session struct {
	*pkcs11.Ctx
	Slot   uint
	Handle pkcs11.SessionHandle
	// Client is the same session, for the calls that miekg/pkcs11 does not have.
	Client *client.Session
}

// Login returns a session of miekg/pkcs11.
func (h *Home) Login() *Session {
	h.T.Helper()
	session := h.Client()
	context := pkcs11.New(h.Library)
	h.T.Cleanup(context.Destroy)
	return &Session{context, uint(session.Slot), pkcs11.SessionHandle(session.Handle), session}
}
