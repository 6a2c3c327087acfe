// Package ck holds the vocabulary of PKCS#11: its numbers, its return codes as Go errors, and flat
// forms of its structures that can cross a process or a network.
//
// The constants here are the one source of include/warphsm.h and docs/abi.md. Each has a comment
// that starts with its C name.
package ck

//go:generate go -C .. run ./internal/abigen

// A Handle is a CK_OBJECT_HANDLE. No object has the handle 0.
type Handle uint64

// Unavailable is CK_UNAVAILABLE_INFORMATION.
const Unavailable = ^uint64(0)

// A Call is a CK_MECHANISM. Param is nil where the caller passed NULL, and empty but not nil where
// it passed a pointer and the length 0: the two name different SM2 signer IDs. Where the C
// parameter is a structure of PKCS#11, Param is its flat form (see Flatten).
type Call struct {
	Mechanism Mechanism
	Param     []byte
}
