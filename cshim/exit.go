package main

import "C"

import "github.com/warphsm/warphsm/token"

//export goFlush
func goFlush() { token.Flush() }
