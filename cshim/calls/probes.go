package calls

import (
	"errors"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

// answers lists the codes that answer a question, or say that a call had nothing left to do. Sound
// clients get them all the time.
var answers = map[string][]ck.Error{
	"C_Initialize":        {ck.CryptokiAlreadyInitialized},
	"C_GetMechanismInfo":  {ck.MechanismInvalid},
	"C_Login":             {ck.UserAlreadyLoggedIn},
	"C_LoginUser":         {ck.UserAlreadyLoggedIn},
	"C_Logout":            {ck.UserNotLoggedIn},
	"C_GetAttributeValue": {ck.AttributeTypeInvalid, ck.AttributeSensitive},
	"C_GetOperationState": {ck.OperationNotInitialized, ck.StateUnsaveable},
	"C_FindObjectsFinal":  {ck.OperationNotInitialized},
}

// IsProbe reports whether an error is no failure, and so stays out of the log.
func IsProbe(function string, err error) bool {
	code := ck.Code(err)
	switch code {
	case ck.BufferTooSmall, ck.NoEvent, ck.FunctionNotParallel:
		return true
	}
	return slices.Contains(answers[function], code) || errors.Is(err, module.ErrBlank)
}
