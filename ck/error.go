package ck

import (
	"errors"
	"fmt"
)

// An Error is a CK_RV other than CKR_OK. Returning one bare allocates nothing.
type Error uint64

func (e Error) Error() string { return name(errorNames, e, "CKR") }

// Errorf returns an error that has e as its code and a sentence as its cause. The client gets the
// code and the log gets the sentence, so the sentence must hold no secret. The format may use %w.
func (e Error) Errorf(format string, args ...any) error {
	return &caused{e, fmt.Errorf(format, args...)}
}

type caused struct {
	code  Error
	cause error
}

func (c *caused) Error() string   { return c.cause.Error() + " (" + c.code.Error() + ")" }
func (c *caused) Unwrap() []error { return []error{c.code, c.cause} }

// Code returns the outermost code in err: 0 for nil, and GeneralError if it has none.
func Code(err error) Error {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[Error](err); ok {
		return code
	}
	return GeneralError
}

// Cause returns err's sentence without the code, for a transport that carries the two apart.
func Cause(err error) string {
	if c, ok := err.(*caused); ok { //nolint:errorlint // a wrapper's own words must stay
		return c.cause.Error()
	}
	return err.Error()
}
