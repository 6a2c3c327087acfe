package main

import "C"

// goAdmit does nothing. Coming here is what gives a thread of the host its state in Go's runtime.
//
//export goAdmit
func goAdmit() {}
